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
            Version::Exact(version) => match package.pin(&method) {
                Some(pin) if !pin.integrity.is_empty() => continue,
                _ => (
                    Code::PackageUnverified,
                    format!("no integrity hash is recorded for `{}`", package.at(version)),
                    if nth == 0 { format!("{upgrade} --to {version}") } else { upgrade },
                ),
            },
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
