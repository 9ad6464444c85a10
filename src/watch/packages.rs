//! Holds each pinned package of one provider against its registry.

use tokio::sync::Semaphore;

use super::verdict::is_in_use;
use super::{Gap, Round};
use crate::finding::{Code, Finding};
use crate::model::MethodKey;
use crate::packages::{Asker, Package, Unanswered, Version};
use crate::store::MethodEntry;

/// Each question starts a package manager, so only a few are asked at once.
static TURNS: Semaphore = Semaphore::const_new(4);

/// What the registries said.
#[derive(Default)]
pub struct Audit {
    pub findings: Vec<Finding>,
    /// Their pins no longer hold, so their commands must not run.
    changed: Vec<MethodKey>,
    unanswered: Vec<(MethodKey, Gap, String)>,
}

impl Audit {
    pub async fn of(asker: &Asker, methods: &[MethodEntry<'_>]) -> Self {
        let mut audit = Self::default();
        for &method in methods.iter().filter(|method| is_in_use(**method)) {
            for package in Package::all_of(&method) {
                let _turn = TURNS.acquire().await;
                let (gap, why) = match audit.ask(asker, method, &package).await {
                    Ok(()) => continue,
                    Err(Unanswered::Absent(why)) => {
                        let finding = method.flag(Code::PackageChanged, "command", why);
                        audit.findings.push(finding.about(&package.name));
                        audit.changed.push(method.key.clone());
                        continue;
                    }
                    Err(Unanswered::Outage(why)) => (Gap::Outage, why),
                    Err(Unanswered::Refused(why)) => (Gap::CouldNotRun, why),
                };
                let why = format!("`{}` was not checked: {why}", package.name);
                audit.unanswered.push((method.key.clone(), gap, why));
            }
        }
        audit
    }

    async fn ask(
        &mut self,
        asker: &Asker,
        method: MethodEntry<'_>,
        package: &Package,
    ) -> Result<(), Unanswered> {
        let Version::Exact(version) = &package.version else { return Ok(()) };
        let served = match asker.release(package, package.newest()).await {
            Ok(newest) if newest.version == *version => Ok(newest),
            Ok(newest) => {
                let [new, old] = [&newest.version, version].map(|version| package.at(version));
                let message = format!("`{new}` is out, and `{old}` is pinned");
                let finding = method.flag(Code::PackageOutdated, "command", message);
                let finding = finding.help(method.command("upgrade") + " --allow-command");
                self.findings
                    .extend(package.is_behind(&newest).then(|| finding.about(&package.name)));
                asker.release(package, version).await
            }
            Err(Unanswered::Absent(_)) => asker.release(package, version).await,
            unanswered => unanswered,
        };
        package.confirm(package.pin(&method), served)
    }

    pub fn forbids(&self, method: MethodEntry) -> bool {
        self.changed.contains(&method.key)
    }

    /// A registry that did not answer counts like a server that did not.
    pub fn add_gaps(&self, round: &mut Round) {
        for (key, gap, why) in &self.unanswered {
            let looks = round.looks.iter_mut().filter(|(method, _)| method.key == *key);
            looks.for_each(|(_, look)| look.miss(*gap, why));
        }
    }
}
