//! Keeps our parts of a settings file up to date, beside the parts that its owner wrote.
//!
//! JSON has no room for a notice, so the parts that we wrote are claimed in a list of their own.
//! Only a claimed part is ever replaced or removed. Files are compared by what they say, so a
//! formatter can do with them as it likes.

mod json;
#[cfg(test)]
mod tests;
mod toml;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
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
    pub files: BTreeSet<&'static str>,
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

/// All that must change in one table or list. It is made at once, since a table may have 50,000 keys.
#[derive(Default)]
struct Edit<'a> {
    removed_keys: HashSet<&'a str>,
    /// A key that is new, or was just removed, goes to the end.
    set: Vec<(&'a str, &'a Value)>,
    removed_items: HashSet<&'a Value>,
    added_items: Vec<&'a Value>,
    /// The dotted keys of each change, for messages.
    places: Vec<String>,
}

/// By the keys of their table or list, which puts a table before what it holds.
type Edits<'a> = BTreeMap<&'a [String], Edit<'a>>;

/// A parsed file that keeps its comments and its layout.
trait Document: ToString {
    fn value(&self) -> Result<Value>;
    /// Makes the tables on the way. `None` if a value of another type is there.
    fn edit(&mut self, keys: &[String], edit: &Edit) -> Option<()>;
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

/// The texts in the list under the dotted `keys`. A file that cannot be read has none here, and is
/// reported when it is updated.
pub fn texts_at(store: &Store, path: &str, keys: &str) -> Vec<String> {
    let document = || parse(path, &store.read_text(path, MAX_BYTES)?)?.value();
    let document = document().unwrap_or_default();
    let list = keys.split('.').fold(&document, |table, key| &table[key]).as_array();
    list.into_iter().flatten().filter_map(|item| Some(item.as_str()?.to_owned())).collect()
}

fn parse(path: &str, text: &str) -> Result<Box<dyn Document>> {
    Ok(match path.ends_with(".toml") {
        true => Box::new(toml::parse(text)?),
        false => Box::new(json::parse(text)?),
    })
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
    let mut document = parse(path, &super::decode(bytes.to_vec())?)?;
    let before = document.value()?;
    let found = Found::in_document(&before);
    let claims = claims(&found, parts, claimed)?;
    let wanted: HashSet<_> = parts.iter().filter_map(|part| part.claim()).collect();
    let dropped: Vec<_> = claimed.iter().copied().filter(|old| !wanted.contains(old)).collect();
    let needed = edits(&found, parts, &dropped);
    if needed.is_empty() {
        return Ok((None, claims));
    }
    for (keys, edit) in &needed {
        let why = "a value of another type is in the way; correct or remove it";
        let done = document.edit(keys, edit);
        done.with_context(|| format!("cannot write `{}`, since {why}", edit.places[0]))?;
    }
    ensure!(
        edits(&Found::in_document(&document.value()?), parts, &dropped).is_empty(),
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
        Some(_) => Difference::Parts(needed.into_values().flat_map(|edit| edit.places).collect()),
        None => Difference::Missing,
    };
    Ok((Some((File::data(path, text), difference)), claims))
}

/// Fails if somebody else's value is where one of ours belongs. An item that was in its list
/// before we came stays its owner's.
fn claims(found: &Found, parts: &[&Part], claimed: &[&Claim]) -> Result<Vec<Claim>> {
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

fn edits<'a>(found: &Found, parts: &[&'a Part], dropped: &[&'a Claim]) -> Edits<'a> {
    let mut edits = Edits::new();
    for Claim { keys, item, .. } in dropped.iter().filter(|claim| claim.is_in(found)) {
        if let Some(item) = item {
            edit_at(&mut edits, keys, keys).removed_items.insert(item);
        } else if let Some((key, table)) = keys.split_last() {
            edit_at(&mut edits, table, keys).removed_keys.insert(key);
        }
    }
    let patterns = parts.iter().copied().filter(|part| matches!(part.content, Content::Pattern(_)));
    let must_move = !are_in_force(found, &Vec::from_iter(patterns));
    for part @ Part { keys, content, .. } in parts {
        let (key, table) = keys.split_last().expect("a part has keys");
        let moves = must_move && matches!(content, Content::Pattern(_));
        match content {
            _ if part.is_in(found) && !moves => {}
            Content::Item(item) => edit_at(&mut edits, keys, keys).added_items.push(item),
            Content::Value(value) | Content::Pattern(value) | Content::Container(value) => {
                let edit = edit_at(&mut edits, table, keys);
                edit.removed_keys.extend(moves.then_some(key.as_str()));
                edit.set.push((key, value));
            }
        }
    }
    edits
}

/// The edit of the table or list `container`, which is about to get a change at `place`.
fn edit_at<'e, 'a>(
    edits: &'e mut Edits<'a>,
    container: &'a [String],
    place: &[String],
) -> &'e mut Edit<'a> {
    let edit = edits.entry(container).or_default();
    edit.places.push(place.join("."));
    edit
}

/// Whether our patterns, which share one table, are in their order and before no other wildcard.
fn are_in_force(found: &Found, patterns: &[&Part]) -> bool {
    let Some((_, table)) = patterns.first().and_then(|part| part.keys.split_last()) else {
        return true;
    };
    let ours: Vec<_> = patterns.iter().filter_map(|part| part.keys.last()).collect();
    let is_ours: HashSet<_> = ours.iter().copied().collect();
    let keys = found.at(table).and_then(Value::as_object).into_iter().flat_map(|t| t.keys());
    let from_ours = keys.skip_while(|key| !is_ours.contains(key));
    from_ours.filter(|key| is_ours.contains(key) || key.contains(['*', '?'])).eq(ours)
}

/// What a file says now.
struct Found<'a> {
    document: &'a Value,
    /// The items of each list, by its keys.
    lists: HashMap<Vec<String>, HashSet<&'a Value>>,
}

impl<'a> Found<'a> {
    fn in_document(document: &'a Value) -> Self {
        let (mut lists, mut unread) = (HashMap::new(), vec![(Vec::new(), document)]);
        while let Some((keys, value)) = unread.pop() {
            let members = value.as_object().into_iter().flatten().filter(|(_, v)| !v.is_string());
            let below = |key: &String| [&keys[..], std::slice::from_ref(key)].concat();
            unread.extend(members.map(|(key, member)| (below(key), member)));
            lists.extend(value.as_array().map(|items| (keys, items.iter().collect())));
        }
        Self { document, lists }
    }

    fn at(&self, keys: &[String]) -> Option<&'a Value> {
        keys.iter().try_fold(self.document, |table, key| table.get(key))
    }

    fn has_item(&self, keys: &[String], item: &Value) -> bool {
        self.lists.get(keys).is_some_and(|items| items.contains(item))
    }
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

    fn is_in(&self, found: &Found) -> bool {
        match &self.content {
            Content::Value(value) | Content::Pattern(value) => found.at(&self.keys) == Some(value),
            Content::Item(item) => found.has_item(&self.keys, item),
            Content::Container(_) => found.at(&self.keys).is_some(),
        }
    }
}

impl Claim {
    fn is_in(&self, found: &Found) -> bool {
        match &self.item {
            Some(item) => found.has_item(&self.keys, item),
            None => found.at(&self.keys).is_some(),
        }
    }
}
