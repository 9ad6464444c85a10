//! Finds what a user supplies for a method among the variables of the environment.

use std::collections::BTreeMap;

use super::{Access, Address, Command, Credential, Placement, Supplied, Unbound};
use crate::model::{MethodKey, Slug, words};
use crate::store::MethodEntry;

/// What any program needs in order to start. Nothing else is inherited unless `env` lists it.
const BASIC_VARIABLES: [&str; 17] = [
    "PATH",
    "HOME",
    "LANG",
    "TMPDIR",
    "TEMP",
    "TMP",
    "USERPROFILE",
    "APPDATA",
    "LOCALAPPDATA",
    "SYSTEMROOT",
    "SYSTEMDRIVE",
    "WINDIR",
    "PROGRAMDATA",
    "PROGRAMFILES",
    "PROCESSOR_ARCHITECTURE",
    "COMSPEC",
    "PATHEXT",
];

/// What a launcher needs in order to reach its packages: proxies, certificates, mirrors and
/// caches. They are matched in any case. A sign-in such as `NPM_TOKEN` is not among them, since the
/// server would inherit it.
const LAUNCHER_VARIABLES: &str = "ALL_PROXY HTTP_PROXY HTTPS_PROXY NO_PROXY \
    CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS NODE_USE_ENV_PROXY NODE_USE_SYSTEM_CA REQUESTS_CA_BUNDLE \
    SSL_CERT_DIR SSL_CERT_FILE XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR \
    NPM_CONFIG_CACHE NPM_CONFIG_CAFILE NPM_CONFIG_GLOBALCONFIG NPM_CONFIG_HTTPS_PROXY \
    NPM_CONFIG_NOPROXY NPM_CONFIG_OFFLINE NPM_CONFIG_PREFER_OFFLINE NPM_CONFIG_PROXY \
    NPM_CONFIG_REGISTRY NPM_CONFIG_USERCONFIG BUN_CONFIG_REGISTRY COREPACK_NPM_REGISTRY PNPM_HOME \
    UV_CACHE_DIR UV_CONFIG_FILE UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL UV_FIND_LINKS UV_INDEX \
    UV_INDEX_URL UV_KEYRING_PROVIDER UV_NATIVE_TLS UV_OFFLINE UV_PYTHON_INSTALL_DIR \
    UV_PYTHON_INSTALL_MIRROR UV_SYSTEM_CERTS PIP_CACHE_DIR PIP_CERT PIP_CONFIG_FILE \
    PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_INDEX_URL PIP_NO_INDEX PIP_PROXY PIP_TRUSTED_HOST PIPX_HOME \
    DOCKER_CERT_PATH DOCKER_CONFIG DOCKER_CONTEXT DOCKER_HOST DOCKER_TLS_VERIFY";

words!(
    /// What a variable can hold for a method. Each has a plain name, and one for every method.
    Variable {
        Token = "CATALOG_TOKEN",
        Keys = "CATALOG_KEYS",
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

    /// What [`Self::find`] finds, unless it is blank.
    pub fn value(&self, variable: Variable, method: MethodEntry, given: &Given) -> Option<String> {
        let found = self.find(variable, method, given);
        found.map(|(_, value)| value.to_owned()).filter(|value| !value.is_empty())
    }

    pub fn supplied(
        &self,
        method: MethodEntry,
        access: &Access,
        given: &Given,
    ) -> Result<Supplied, Unbound> {
        let value = |variable| self.value(variable, method, given);
        let pairs = |variable| pairs(variable, &value(variable).unwrap_or_default());
        let mut supplied = Supplied {
            token: value(Variable::Token).filter(|_| access.credential != Credential::None),
            secret_url: value(Variable::Url).filter(|_| access.address == Address::PerUser),
            fields: pairs(Variable::Fields)?,
            ..Supplied::default()
        };
        if let Given::Alone { fields } = given {
            supplied.fields.extend(fields.clone());
        }
        let own = |at: Placement| {
            let key = self.get(at.own_variable()?)?;
            Some(key.strip_prefix(at.prefix).unwrap_or(&key).to_owned())
        };
        supplied.token = supplied.token.or_else(|| own(access.credential.placement()?));
        let mut keys = pairs(Variable::Keys)?;
        for key in &access.further_keys {
            let listed = keys.remove(&key.field.key).filter(|value| !value.is_empty());
            let value = listed.or_else(|| own(key.placement));
            supplied.keys.extend(value.map(|value| (key.field.key.clone(), value)));
        }
        if let Address::Command(command) = access.address {
            self.supply_command(command, access, &mut supplied);
        }
        Ok(supplied)
    }

    fn supply_command(&self, command: Command, access: &Access, supplied: &mut Supplied) {
        let for_launcher = self.0.keys().map(String::as_str).filter(|name| {
            LAUNCHER_VARIABLES.split(' ').any(|known| known.eq_ignore_ascii_case(name))
        });
        supplied.basic_variables = self.pick(BASIC_VARIABLES.into_iter().chain(for_launcher));
        let listed = command.variables.iter().filter(|name| {
            !BASIC_VARIABLES.contains(&name.as_str())
                && !Self::is_ours(name)
                && !command.fixed.contains_key(*name)
        });
        supplied.variables = self.pick(listed.map(String::as_str));

        for (key, value) in self.pick(access.parameters.iter().filter_map(|p| p.own_variable)) {
            supplied.fields.entry(key).or_insert(value);
        }
    }

    fn pick<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Vec<(String, String)> {
        names.into_iter().filter_map(|name| Some((name.to_owned(), self.get(name)?))).collect()
    }
}

/// `KEY=VALUE` pairs, separated and quoted as in a shell.
fn pairs(variable: Variable, text: &str) -> Result<BTreeMap<String, String>, Unbound> {
    let pair = |word: &String| word.split_once('=').map(|(k, v)| (k.to_owned(), v.to_owned()));
    let pairs = crate::text::split_command(text).and_then(|words| words.iter().map(pair).collect());
    let expected = "should hold KEY=VALUE pairs, with spaces between them";
    pairs.ok_or_else(|| Unbound::Invalid(format!("{variable} {expected}")))
}
