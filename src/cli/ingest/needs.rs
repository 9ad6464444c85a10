//! Says what became of each value in a config, so that none is kept or dropped in silence.

use crate::access::{Access, Credential, Variable};
use crate::cli::Console;
use crate::cli::console::BOLD;
use crate::model::Method;
use crate::sources::pasted::{Endpoint, Server, ToolLimits};

pub fn show(out: &Console, method: &Method, server: &Server) {
    let mut lines = Access::resolve(method, &[]).map(|access| needs(&access)).unwrap_or_default();
    lines.extend((server.limits != ToolLimits::default()).then(|| {
        "The tools that it switches off start as denied, by the draft's `tool_rules`.".to_owned()
    }));
    if !lines.is_empty() {
        out.styled(BOLD, "From the config:");
        lines.iter().for_each(|line| out.line(format!("  {line}")));
    }
    if let Endpoint::Stdio(program) = &server.endpoint {
        program.left_out.iter().for_each(|what| out.warn(format!("the draft leaves out {what}")));
    }
}

fn needs(access: &Access) -> Vec<String> {
    let mut lines = Vec::new();
    if let Credential::Key(at) = access.credential
        && let Some(own) = at.own_variable()
    {
        lines.push(format!("{own} is a key; set it, or {}.", Variable::Token));
    }
    lines.extend(access.further_keys.iter().map(|key| match key.placement.own_variable() {
        Some(own) => format!("{own} is a further key; set it too."),
        None => {
            let (name, field) = (key.placement.name, &key.field.key);
            format!("{name} is a further key; set {}='{field}=…'.", Variable::Keys)
        }
    }));
    for parameter in &access.parameters {
        let key = parameter.key();
        lines.push(match parameter.default() {
            Some(value) if parameter.is_fixed() => {
                format!("{}: {value} is fixed.", parameter.field.label)
            }
            _ if parameter.own_variable.is_some() => {
                format!("{key} is filled on each machine, from that variable or `--field {key}=…`.")
            }
            _ => format!("{key} is filled on each machine, with `--field {key}=…`."),
        });
    }
    if let Some(command) = access.address.command() {
        let fixed = command.fixed.iter().filter(|(name, value)| **value != format!("{{{name}}}"));
        lines.extend(fixed.map(|(name, value)| format!("{name}={value} is fixed.")));
        let passed = command.variables.iter();
        lines.extend(passed.map(|name| format!("{name} is passed on, where it is set.")));
    }
    lines
}
