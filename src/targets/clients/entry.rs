//! A connection, spelled as one client's entry.

use serde_json::{Value, json};

use super::Client;
use super::description::{Scopes, UrlKeys, Variables};
use super::server::{Connection, Oauth, Piece, Remote, Text};

/// A table in the client's own keys.
pub type Entry = Value;

/// Fails, with the reason, where the client cannot say exactly this.
pub fn spell(client: &Client, connection: &Connection) -> Result<Entry, String> {
    let mut speller = Speller { client, entry: json!({}) };
    match connection {
        Connection::Command { words, env } => speller.command(words, env)?,
        Connection::Remote(remote) => speller.remote(remote)?,
    }
    Ok(speller.entry)
}

struct Speller<'a> {
    client: &'a Client,
    entry: Entry,
}

impl Speller<'_> {
    fn command(&mut self, words: &[Text], env: &[(String, Text)]) -> Result<(), String> {
        let keys = &self.client.entry;
        if let Some(kind) = keys.command_type {
            self.entry["type"] = kind.into();
        }
        let words = words.iter().map(|word| self.text(word)).collect::<Result<Vec<_>, _>>()?;
        match (keys.arguments, words.split_first()) {
            (Some(key), Some((program, arguments))) => {
                self.entry["command"] = json!(program);
                self.entry[key] = json!(arguments);
            }
            _ => self.entry["command"] = json!(words),
        }
        let mut inherited = Vec::new();
        for (name, value) in env {
            match (&self.client.variables, value.as_slice()) {
                (
                    Variables::Listed { passed, .. },
                    [Piece::Required(own) | Piece::Optional(own)],
                ) if own == name => {
                    inherited.push(name);
                    self.entry[*passed] = json!(inherited);
                }
                _ => {
                    let (name, value) = (self.literal(name)?, self.text(value)?);
                    self.entry[keys.env][name] = value.into();
                }
            }
        }
        Ok(())
    }

    fn remote(&mut self, Remote { url, is_sse, headers, oauth }: &Remote) -> Result<(), String> {
        let keys = &self.client.entry;
        let UrlKeys(kind, url_key) = if *is_sse { keys.sse } else { Some(keys.http) }
            .ok_or_else(|| format!("{} does not speak HTTP+SSE", self.client.title))?;
        if let Some(kind) = kind {
            self.entry["type"] = kind.into();
        }
        let url = self.text(url)?;
        if url.contains('*') {
            return Err("an allow-list would read the `*` in its URL as a wildcard".to_owned());
        }
        self.entry[url_key] = url.into();
        for (name, value) in headers {
            match (&self.client.variables, value.as_slice()) {
                (Variables::Listed { headers, .. }, [Piece::Required(variable)]) => {
                    self.entry[*headers][name] = json!(variable);
                }
                (
                    Variables::Listed { bearer, .. },
                    [Piece::Literal(scheme), Piece::Required(variable)],
                ) if name.eq_ignore_ascii_case("authorization") && scheme == "Bearer " => {
                    self.entry[*bearer] = json!(variable);
                }
                _ => self.entry[keys.headers][name] = self.text(value)?.into(),
            }
        }
        oauth.as_ref().map_or(Ok(()), |oauth| self.oauth(oauth))
    }

    fn oauth(&mut self, Oauth { scopes, own_client }: &Oauth) -> Result<(), String> {
        let keys = &self.client.entry;
        if let Some((keys, (id, secret))) = keys.own_client.as_ref().zip(own_client.clone()) {
            *self.at(keys.id) = self.text(&[Piece::Required(id)])?.into();
            *self.at(keys.secret) = self.text(&[Piece::Optional(secret)])?.into();
        }
        let scopes = scopes.iter().map(|s| self.literal(s)).collect::<Result<Vec<_>, _>>()?;
        match keys.scopes {
            _ if scopes.is_empty() => {}
            Scopes::List(key) => *self.at(key) = json!(scopes),
            Scopes::Spaced(key) => *self.at(key) = scopes.join(" ").into(),
        }
        Ok(())
    }

    fn at(&mut self, keys: &str) -> &mut Value {
        keys.split('.').fold(&mut self.entry, |table, key| &mut table[key])
    }

    fn text(&self, text: &[Piece]) -> Result<String, String> {
        let spell = |piece: &Piece| match (piece, &self.client.variables) {
            (Piece::Literal(text), _) => self.literal(text).map(str::to_owned),
            (Piece::Required(name), Variables::InText { required: spelling, .. })
            | (Piece::Optional(name), Variables::InText { optional: spelling, .. }) => {
                Ok(spelling.replace("{}", name))
            }
            (_, Variables::Listed { .. }) => Err(format!(
                "{} cannot put a variable where this server takes one",
                self.client.title
            )),
        };
        text.iter().map(spell).collect()
    }

    /// Else a provider file could have the client send it any of the user's variables or files.
    fn literal<'t>(&self, text: &'t str) -> Result<&'t str, String> {
        let Variables::InText { openings, .. } = self.client.variables else { return Ok(text) };
        match openings.iter().find(|opening| text.contains(**opening)) {
            Some(opening) => {
                Err(format!("{} would read its `{opening}` as a variable", self.client.title))
            }
            None => Ok(text),
        }
    }
}
