//! One of a server.json's `packages`, as the command that a client would run for it.

use serde_json::Value;

use super::Program;
use super::entry::{items, members, text, word};
use super::local::{Config, field_key};

pub const DOCKER_RUN: [&str; 4] = ["docker", "run", "-i", "--rm"];

/// How many variables are filled in for one input, so that a short text cannot grow huge.
const MAX_VARIABLES: usize = 16;

/// `None` for a package that serves HTTP, or that no launcher runs.
pub fn program(name: Option<&str>, package: &Value) -> Option<Program> {
    if text(&package["transport"]["type"]).is_some_and(|kind| kind != "stdio") {
        return None;
    }
    let identifier = text(&package["identifier"])?;
    let launcher: &[&str] = match (text(&package["registryType"])?, text(&package["runtimeHint"])) {
        ("npm", Some("bunx")) => &["bunx"],
        ("npm", _) => &["npx", "-y"],
        ("pypi", _) => &["uvx"],
        ("nuget", _) => &["dnx", "--yes"],
        ("oci", _) => &DOCKER_RUN,
        _ => return None,
    };
    let is_image = launcher == DOCKER_RUN;
    let mut reader = Reader { config: Config { name, ..Config::default() }, left_out: Vec::new() };

    let mut command: Vec<_> = launcher.iter().map(|word| (*word).to_owned()).collect();
    let for_launcher = reader.arguments(&package["runtimeArguments"]).into_iter();
    command.extend(for_launcher.filter(|word| !launcher.contains(&word.as_str())));
    for variable in Some(items(&package["environmentVariables"])).filter(|all| all.len() <= 1000)? {
        let Some(name) = text(&variable["name"]) else { continue };
        reader.variable(name, variable);
        // Docker passes on only the variables that it is told to.
        if is_image && !command.iter().any(|word| word.split('=').next() == Some(name)) {
            command.extend(["-e".to_owned(), name.to_owned()]);
        }
    }
    let has_tag = identifier.rsplit('/').next().is_some_and(|last| last.contains([':', '@']));
    command.push(match text(&package["version"]) {
        Some(version) if !is_image => format!("{identifier}@{version}"),
        Some(version) if !has_tag => format!("{identifier}:{version}"),
        _ => identifier.to_owned(),
    });
    let for_package = reader.arguments(&package["packageArguments"]);
    command.extend((launcher[0] == "dnx" && !for_package.is_empty()).then(|| "--".to_owned()));
    command.extend(for_package);

    let mut program = Config { command, ..reader.config }.read()?;
    program.left_out.extend(reader.left_out);
    Some(program)
}

struct Reader<'a> {
    config: Config<'a>,
    left_out: Vec<String>,
}

impl<'a> Reader<'a> {
    fn variable(&mut self, name: &'a str, input: &'a Value) {
        let value = match self.value(name, input) {
            Some(value) => value,
            None if input["isRequired"] == true => format!("<{name}>"),
            None => String::new(),
        };
        if input["isRequired"] != true {
            self.config.optional.insert(name);
        }
        self.config.env.push((name.to_owned(), value));
    }

    fn arguments(&mut self, arguments: &'a Value) -> Vec<String> {
        let mut words = Vec::new();
        for input in items(arguments) {
            let flag = text(&input["name"]).filter(|_| input["type"] == "named");
            let label = text(&input["valueHint"]).or(flag).unwrap_or("value");
            let label = label.trim_start_matches('-');
            // A flag that says nothing of a value, such as `--rm`, has none.
            let is_bare = flag.is_some()
                && ["format", "choices", "placeholder", "valueHint", "isRequired"]
                    .iter()
                    .all(|about| input[about].is_null());
            let is_switch = flag.is_some() && input["format"] == "boolean";
            let is_required = input["isRequired"] == true;
            let given = word(&input["value"]).or(word(&input["default"]));
            let value = match self.value(label, input) {
                _ if is_switch && given.as_deref() == Some("false") => continue,
                _ if is_switch && (given.is_some() || is_required) => None,
                Some(value) => Some(value),
                None if is_required => Some(format!("${{{}}}", field_key(label))),
                None if is_bare && input["description"].is_null() => None,
                None => {
                    let name = super::suspect::safe_name(flag.unwrap_or(label)).unwrap_or_default();
                    self.left_out.push(format!("the optional argument `{name}`"));
                    continue;
                }
            };
            words.extend(flag.map(str::to_owned).into_iter().chain(value));
        }
        words
    }

    /// An input as a client's config spells it. Its `value` is fixed, but for its own variables;
    /// a user may replace its `default`.
    fn value(&mut self, name: &'a str, input: &'a Value) -> Option<String> {
        let reference = |name: &str, input: &Value| match word(&input["default"]) {
            Some(default) if default.contains(['{', '}', '<', '>']) => default,
            Some(default) if !default.is_empty() => format!("${{{name}:-{default}}}"),
            _ => format!("${{{name}}}"),
        };
        let fixed = word(&input["value"]).filter(|value| !value.is_empty());
        let mut variables = members(&input["variables"]).peekable();
        if input["isSecret"] == true && (fixed.is_none() || variables.peek().is_none()) {
            self.config.declared_secret.insert(name);
            return Some(format!("${{{name}}}"));
        }
        let Some(mut fixed) = fixed else {
            let has_default = word(&input["default"]).is_some_and(|default| !default.is_empty());
            return has_default.then(|| reference(name, input));
        };
        for (name, variable) in variables.take(MAX_VARIABLES) {
            if variable["isSecret"] == true || input["isSecret"] == true {
                self.config.declared_secret.insert(name);
            }
            fixed = fixed.replacen(&format!("{{{name}}}"), &reference(name, variable), 1);
        }
        Some(fixed)
    }
}
