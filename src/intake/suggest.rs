//! What a person would otherwise be asked: a name, a description and a tier.

use crate::model::{Auth, Inventory, Method, Risk, Tier};
use crate::packages::packages_in;
use crate::sources::pasted::{Configured, Endpoint};
use crate::tools::risk::Classifier;
use crate::{links, secrets, text, tools};

const MAX_DESCRIPTION: usize = 200;

/// More tools that write than this are no longer "narrow writes".
const NARROW_WRITES: usize = 5;

/// The config's name for a server, else its domain's or its package's.
pub fn name(entry: &Configured) -> String {
    let of_endpoint = |endpoint: &Endpoint| match endpoint {
        Endpoint::Url(url) => {
            links::registrable_domain(url.domain()?).split('.').next().map(str::to_owned)
        }
        Endpoint::Template(_) => None,
        Endpoint::Stdio(program) => Some(packages_in(&program.command).into_iter().next()?.name),
    };
    let name = entry.name.clone().or_else(|| of_endpoint(&entry.server.as_ref()?.endpoint));
    name.unwrap_or_else(|| "?".to_owned())
}

/// The config's description, else the first sentence of the server's instructions, else its tools.
pub fn description(name: &str, configured: Option<&str>, seen: Option<&Inventory>) -> String {
    let instructed = seen.and_then(|seen| {
        let line = seen.instructions.as_ref()?.trim().lines().next()?;
        Some(line.split_inclusive(". ").next()?.trim_start_matches('#').to_owned())
    });
    let of_tools = seen
        .filter(|seen| !seen.tools.is_empty())
        .map(|seen| format!("Offers {}.", text::listed(seen.tools.iter().map(tools::name), 3)));
    let candidates = [configured.map(str::to_owned), instructed, of_tools].into_iter().flatten();
    let mut candidates = candidates.map(|text| text.trim().to_owned());
    candidates.find(|text| is_plain(text)).unwrap_or_else(|| format!("The tools of {name}."))
}

/// Whether a stranger's text can stand in a provider file as it is.
fn is_plain(text: &str) -> bool {
    (1..=MAX_DESCRIPTION).contains(&text.len())
        && !text.contains(text::is_invisible)
        && links::targets(text).is_empty()
        && secrets::find(text).is_none()
}

/// Tools that nobody has seen could do anything.
pub fn tier(method: &Method, seen: Option<&Inventory>) -> Tier {
    let Some(seen) = seen else { return Tier::S4 };
    let classifier = Classifier::new(&seen.tools);
    let classes: Vec<_> = seen.tools.iter().map(|tool| classifier.classify(tool)).collect();
    let is_grave = classes.iter().any(|c| c.risk == Risk::Destructive || c.privileged.is_some())
        || seen.tools.iter().any(|tool| !classifier.stakes(tool).is_empty());
    match classes.iter().filter(|class| class.risk > Risk::Read).count() {
        _ if is_grave => Tier::S4,
        0 if method.auth == Auth::None && method.command.is_none() => Tier::S1,
        ..=NARROW_WRITES => Tier::S2,
        _ => Tier::S3,
    }
}
