//! Whether a review of a command also covers the code that the command fetches.

use super::Found;
use crate::finding::Code;
use crate::packages::{Launcher, Package, Version};
use crate::store::MethodEntry;

pub fn pins(method: MethodEntry, found: &mut Found) {
    for (package, nth) in Package::all_of(&method).iter().zip(0..) {
        let (name, upgrade) = (&package.name, method.command("upgrade"));
        let (code, message, help) = match &package.version {
            Version::Floating(version) => (
                Code::PackageUnpinned,
                format!("`{}` has no exact version, so its code can change without a review", package.at(version)),
                format!("{upgrade} --allow-command"),
            ),
            Version::Unpinnable(why) => (
                Code::PackageUnpinned,
                format!("`{name}` cannot be pinned, since {why}"),
                "start it with the launcher itself, from the registry in your own settings or from a git commit".to_owned(),
            ),
            Version::Exact(_) if package.launcher == Launcher::Docker => continue,
            Version::Exact(version) => {
                let (pinned, again) = (package.at(version), format!("{upgrade} --to {version}"));
                let again = if nth == 0 { again } else { upgrade };
                let (message, help) = match package.pin(&method) {
                    pin if pin.is_none_or(|pin| pin.integrity.is_empty()) => {
                        (format!("no integrity hash is recorded for `{pinned}`"), again)
                    }
                    Some(pin) if pin.dependencies_as_of.is_none() => (
                        format!("the dependencies of `{pinned}` are not limited to a date"),
                        format!("with a package manager and an index that know dates, run `{again}`"),
                    ),
                    _ if matches!(package.spelled, "yarn dlx" | "uv run") => (
                        format!("`{}` takes `{pinned}` from the registry that a project's settings name", package.spelled),
                        "start it with `npx` or `uvx`, which ignore those".to_owned(),
                    ),
                    _ => continue,
                };
                (Code::PackageUnverified, message, help)
            }
        };
        found.push(method.flag(code, "command", message).about(name).help(help));
    }
    for (index, pin) in method.pins.iter().flatten().enumerate() {
        if pin.dependencies_as_of.as_ref().is_some_and(|at| at.parse::<jiff::Timestamp>().is_err())
        {
            let message = "`dependencies_as_of` must be a time such as \"2026-01-31T12:00:00Z\"";
            found.push(method.flag(Code::MethodInvalid, &format!("pins/{index}"), message));
        }
    }
}
