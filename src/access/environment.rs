//! Finds what a user supplies for a method among the variables of the environment.

use std::collections::BTreeMap;

use super::{Access, Address, Carrier, Credential, Supplied, Unbound};
use crate::model::{MethodKey, Slug, words};
use crate::store::MethodEntry;

/// What any program needs in order to start. Nothing else is inherited unless `env` lists it.
const BASIC_VARIABLES: [&str; 12] = [
    "PATH",
    "HOME",
    "LANG",
    "TMPDIR",
    "TEMP",
    "USERPROFILE",
    "APPDATA",
    "LOCALAPPDATA",
    "SYSTEMROOT",
    "SYSTEMDRIVE",
    "COMSPEC",
    "PATHEXT",
];

words!(
    /// What a variable can hold for a method. Each has a plain name, and one for every method.
    Variable {
        Token = "CATALOG_TOKEN",
        Url = "CATALOG_URL",
        Fields = "CATALOG_FIELDS",
        ClientId = "CATALOG_CLIENT_ID",
        ClientSecret = "CATALOG_CLIENT_SECRET",
    }
);

impl Variable {
    /// The name that holds this for one method alone, such as `CATALOG_TOKEN_NOTES__MCP_OAUTH`.
    pub fn name_for(self, slug: &Slug, key: &MethodKey) -> String {
        format!("{self}_{}__{}", slug.as_variable(), key.as_variable())
    }
}

/// What the command line says of a method.
#[derive(Clone, Debug, Default)]
pub enum Given {
    /// It names this method alone, so the plain variables are meant for it.
    Alone { fields: BTreeMap<String, String> },
    /// The method is one of several, and gets only its own variables.
    #[default]
    AmongOthers,
}

/// The variables of a process, which may hold secrets.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<String, String>);

impl FromIterator<(String, String)> for Environment {
    fn from_iter<T: IntoIterator<Item = (String, String)>>(variables: T) -> Self {
        let variables = variables.into_iter();
        Self(variables.map(|(name, value)| (comparable(name), value.trim().to_owned())).collect())
    }
}

/// Windows calls the path `Path`, and finds it under any case.
fn comparable(name: String) -> String {
    if cfg!(windows) { name.to_uppercase() } else { name }
}

impl Environment {
    /// Our own variables hold the state's key and other servers' credentials, so no provider file
    /// may ask for one.
    pub fn is_ours(name: &str) -> bool {
        name.to_uppercase().starts_with("CATALOG_")
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// A variable's value, unless it is blank.
    pub fn get(&self, name: &str) -> Option<String> {
        self.0.get(&comparable(name.to_owned())).filter(|value| !value.is_empty()).cloned()
    }

    /// The name and value of the variable that holds `variable` for `method`. The value is empty
    /// only if no such variable has more.
    pub fn find(
        &self,
        variable: Variable,
        method: MethodEntry,
        given: &Given,
    ) -> Option<(&str, &str)> {
        // A name that two methods share could send one server the other's secret.
        let key = method.key.as_variable();
        let namesakes = method.provider.methods.iter().filter(|m| m.key.as_variable() == key);
        let own = (namesakes.count() == 1).then(|| variable.name_for(method.slug(), &method.key));
        let plain = matches!(given, Given::Alone { .. }).then(|| variable.to_string());
        let set = plain.into_iter().chain(own).filter_map(|name| self.0.get_key_value(&name));
        set.min_by_key(|(_, value)| value.is_empty()).map(|(name, value)| (&**name, &**value))
    }

    pub fn supplied(
        &self,
        method: MethodEntry,
        access: &Access,
        given: &Given,
    ) -> Result<Supplied, Unbound> {
        let value = |variable| {
            let found = self.find(variable, method, given);
            found.map(|(_, value)| value.to_owned()).filter(|value| !value.is_empty())
        };
        let mut supplied = Supplied {
            token: value(Variable::Token).filter(|_| access.credential != Credential::None),
            secret_url: value(Variable::Url).filter(|_| access.address == Address::PerUser),
            fields: fields(&value(Variable::Fields).unwrap_or_default())?,
            ..Supplied::default()
        };
        if let Given::Alone { fields } = given {
            supplied.fields.extend(fields.clone());
        }
        if let Address::Command { variables, .. } = access.address {
            let listed = variables.iter().map(String::as_str);
            supplied.variables = self.pick(
                listed.filter(|name| !BASIC_VARIABLES.contains(name) && !Self::is_ours(name)),
            );
            supplied.basic_variables = self.pick(BASIC_VARIABLES);
        }
        if let Credential::Key(key) = access.credential
            && key.carrier == Carrier::Variable
            && !Self::is_ours(key.name)
        {
            let own = || Some(self.get(key.name)?.trim_start_matches(key.prefix).to_owned());
            supplied.token = supplied.token.or_else(own);
        }
        Ok(supplied)
    }

    fn pick<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Vec<(String, String)> {
        names.into_iter().filter_map(|name| Some((name.to_owned(), self.get(name)?))).collect()
    }
}

/// `KEY=VALUE` pairs, separated and quoted as in a shell.
fn fields(text: &str) -> Result<BTreeMap<String, String>, Unbound> {
    let pair = |word: &String| word.split_once('=').map(|(k, v)| (k.to_owned(), v.to_owned()));
    let pairs = shell_words::split(text).ok().and_then(|words| words.iter().map(pair).collect());
    let expected = "should hold KEY=VALUE pairs, with spaces between them";
    pairs.ok_or_else(|| Unbound::Invalid(format!("{} {expected}", Variable::Fields)))
}
