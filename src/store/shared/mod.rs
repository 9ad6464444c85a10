//! Keeps our parts of a settings file up to date, beside the parts that its owner wrote.
//!
//! JSON has no room for a notice, so the parts that we wrote are claimed in a list of their own.
//! Only a claimed part is ever replaced or removed. Files are compared by what they say, so a
//! formatter can do with them as it likes.

mod json;
#[cfg(test)]
mod tests;
mod toml;

use std::collections::HashSet;
use std::io::ErrorKind;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Store;
use super::output::{Difference, File, NOTICE, read_text};
use crate::text;

const MAX_BYTES: usize = 16 << 20;

/// A file as it should be, and what is wrong with it now.
type Outdated = (File, Difference);

/// All that one output has in shared files.
pub struct Parts {
    /// The file that claims them.
    pub list: String,
    /// The only files that are ever changed, whatever the list says.
    pub files: Vec<&'static str>,
    pub parts: Vec<Part>,
}

pub struct Part {
    pub file: &'static str,
    pub keys: Vec<String>,
    pub content: Content,
}

pub enum Content {
    /// The whole value under the keys.
    Value(Value),
    /// A value in a table of patterns where the last match wins, so that its place matters too.
    Pattern(Value),
    /// One item of the list under the keys.
    Item(Value),
    /// A table or a list that must be there even if it is empty. It is nobody's.
    Container(Value),
}

/// One line of the list.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Claim {
    file: String,
    keys: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    item: Option<Value>,
}

enum Edit<'a> {
    Set(&'a [String], &'a Value),
    /// Sets a value at the end of its table.
    Append(&'a [String], &'a Value),
    Push(&'a [String], &'a Value),
    Remove(&'a Claim),
}

/// A parsed file that keeps its comments and its layout. `keys` are never empty.
trait Document: ToString {
    fn value(&self) -> Result<Value>;
    /// `None` if something other than a table, or a list, is in the way.
    fn set(&mut self, keys: &[String], value: &Value) -> Option<()>;
    fn push(&mut self, keys: &[String], item: &Value) -> Option<()>;
    fn remove(&mut self, keys: &[String]) -> Option<()>;
    fn remove_item(&mut self, keys: &[String], item: &Value) -> Option<()>;
}

impl Parts {
    /// Each file that would be written.
    pub fn outdated(&self, store: &Store) -> Result<Vec<Outdated>> {
        // Line by line, so that a merge conflict hides no claim.
        let list = read_text(store, &self.list).unwrap_or_default();
        let claimed: Vec<Claim> = list.lines().flat_map(serde_json::from_str).collect();
        let (mut outdated, mut lines) = (Vec::new(), format!("# {NOTICE}\n"));
        for &path in &self.files {
            let parts: Vec<_> = self.parts.iter().filter(|part| part.file == path).collect();
            let claimed: Vec<_> = claimed.iter().filter(|claim| claim.file == path).collect();
            if parts.is_empty() && claimed.is_empty() {
                continue;
            }
            let place = store.root().join(path).display().to_string();
            let (file, claims) = update(store, path, &parts, &claimed).context(place)?;
            outdated.extend(file);
            lines.extend(claims.iter().map(|claim| format!("{}\n", json!(claim))));
        }
        // The list goes last: after a kill, the old one still claims what is to be removed.
        let list = File::data(&self.list, lines);
        outdated.extend(list.difference(store).map(|difference| (list, difference)));
        Ok(outdated)
    }
}

/// The file if it must change, and what is ours in it afterwards.
fn update(
    store: &Store,
    path: &str,
    parts: &[&Part],
    claimed: &[&Claim],
) -> Result<(Option<Outdated>, Vec<Claim>)> {
    let saved = match store.read(path, MAX_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        read => Some(read?),
    };
    let bytes = saved.as_deref().unwrap_or_default();
    let text = super::decode(bytes.to_vec())?;
    let mut document: Box<dyn Document> = match path.ends_with(".toml") {
        true => Box::new(toml::parse(&text)?),
        false => Box::new(json::parse(&text)?),
    };
    let found = document.value()?;
    let claims = claims(&found, parts, claimed)?;
    let wanted: HashSet<_> = parts.iter().filter_map(|part| part.claim()).collect();
    let dropped: Vec<_> = claimed.iter().copied().filter(|old| !wanted.contains(old)).collect();
    let needed = edits(&found, parts, &dropped);
    if needed.is_empty() {
        return Ok((None, claims));
    }
    needed.iter().try_for_each(|edit| edit.apply(&mut *document))?;
    ensure!(
        edits(&document.value()?, parts, &dropped).is_empty(),
        "a key is written twice in it; keep one of the two"
    );

    let mut text = document.to_string();
    if bytes.windows(2).any(|pair| pair == b"\r\n") {
        text = text.replace('\n', "\r\n");
    }
    if bytes.starts_with("\u{feff}".as_bytes()) {
        text.insert(0, '\u{feff}');
    }
    let difference = match saved {
        Some(_) => Difference::Parts(needed.iter().map(Edit::place).collect()),
        None => Difference::Missing,
    };
    Ok((Some((File::data(path, text), difference)), claims))
}

/// Fails if somebody else's value is where one of ours belongs. An item that was in its list
/// before we came stays its owner's.
fn claims(found: &Value, parts: &[&Part], claimed: &[&Claim]) -> Result<Vec<Claim>> {
    let claimed: HashSet<_> = claimed.iter().copied().collect();
    let (mut claims, mut taken) = (Vec::new(), Vec::new());
    for (part, claim) in parts.iter().filter_map(|part| Some((part, part.claim()?))) {
        match &part.content {
            _ if claimed.contains(&claim) || !claim.is_in(found) => claims.push(claim),
            Content::Item(_) => {}
            _ if part.is_in(found) => claims.push(claim),
            _ => taken.push(part.keys.join(".")),
        }
    }
    let (verb, them) = if taken.len() == 1 { ("is", "it") } else { ("are", "them") };
    ensure!(
        taken.is_empty(),
        "{} {verb} taken by something that no export wrote; rename or remove {them}",
        text::quoted(&taken)
    );
    Ok(claims)
}

fn edits<'a>(found: &Value, parts: &[&'a Part], dropped: &[&'a Claim]) -> Vec<Edit<'a>> {
    let left_over = dropped.iter().filter(|claim| claim.is_in(found));
    let mut edits: Vec<_> = left_over.map(|claim| Edit::Remove(claim)).collect();
    let patterns: Vec<_> = parts.iter().copied().filter(|part| part.is_pattern()).collect();
    let must_move = !are_in_force(found, &patterns);
    for part in parts {
        match &part.content {
            Content::Pattern(value) if must_move => edits.push(Edit::Append(&part.keys, value)),
            _ if part.is_in(found) => {}
            Content::Item(item) => edits.push(Edit::Push(&part.keys, item)),
            Content::Value(value) | Content::Pattern(value) | Content::Container(value) => {
                edits.push(Edit::Set(&part.keys, value));
            }
        }
    }
    edits
}

/// Whether our patterns, which share one table, are in their order and before no other wildcard.
fn are_in_force(found: &Value, patterns: &[&Part]) -> bool {
    let Some((_, table)) = patterns.first().and_then(|part| part.keys.split_last()) else {
        return true;
    };
    let ours: Vec<_> = patterns.iter().filter_map(|part| part.keys.last()).collect();
    let is_ours: HashSet<_> = ours.iter().copied().collect();
    let keys = at(found, table).and_then(Value::as_object).into_iter().flat_map(|t| t.keys());
    let from_ours = keys.skip_while(|key| !is_ours.contains(key));
    from_ours.filter(|key| is_ours.contains(key) || key.contains(['*', '?'])).eq(ours)
}

fn at<'a>(document: &'a Value, keys: &[String]) -> Option<&'a Value> {
    keys.iter().try_fold(document, |table, key| table.get(key))
}

fn has_item(list: Option<&Value>, item: &Value) -> bool {
    list.and_then(Value::as_array).is_some_and(|items| items.contains(item))
}

impl Part {
    fn claim(&self) -> Option<Claim> {
        let item = match &self.content {
            Content::Container(_) => return None,
            Content::Item(item) => Some(item.clone()),
            Content::Value(_) | Content::Pattern(_) => None,
        };
        Some(Claim { file: self.file.to_owned(), keys: self.keys.clone(), item })
    }

    fn is_pattern(&self) -> bool {
        matches!(self.content, Content::Pattern(_))
    }

    fn is_in(&self, document: &Value) -> bool {
        let found = at(document, &self.keys);
        match &self.content {
            Content::Value(value) | Content::Pattern(value) => found == Some(value),
            Content::Item(item) => has_item(found, item),
            Content::Container(_) => found.is_some(),
        }
    }
}

impl Claim {
    fn is_in(&self, document: &Value) -> bool {
        let found = at(document, &self.keys).filter(|_| !self.keys.is_empty());
        self.item.as_ref().map_or(found.is_some(), |item| has_item(found, item))
    }
}

impl Edit<'_> {
    fn apply(&self, document: &mut dyn Document) -> Result<()> {
        let done = match *self {
            Self::Set(keys, value) => document.set(keys, value),
            Self::Append(keys, value) => {
                document.remove(keys);
                document.set(keys, value)
            }
            Self::Push(keys, item) => document.push(keys, item),
            Self::Remove(Claim { keys, item: Some(item), .. }) => document.remove_item(keys, item),
            Self::Remove(Claim { keys, item: None, .. }) => document.remove(keys),
        };
        let why = "a value of another type is in the way; correct or remove it";
        done.with_context(|| format!("cannot write `{}`, since {why}", self.place()))
    }

    fn place(&self) -> String {
        match self {
            Self::Set(keys, _) | Self::Append(keys, _) | Self::Push(keys, _) => keys.join("."),
            Self::Remove(claim) => claim.keys.join("."),
        }
    }
}
