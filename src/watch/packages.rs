//! Holds each pinned package against its registry, and moves a method to newer ones.

use futures::future::join_all;
use tokio::sync::Semaphore;

use super::verdict::is_in_use;
use super::{Gap, Round};
use crate::finding::{Code, Finding};
use crate::model::Method;
use crate::packages::{Asker, Launcher, Package, Release, Unanswered, Version};
use crate::store::MethodEntry;

/// Each question starts a package manager, so only a few are asked at once.
static TURNS: Semaphore = Semaphore::const_new(4);

/// What the registries said of some methods' packages.
#[derive(Default)]
pub struct Audit<'a> {
    pub findings: Vec<Finding>,
    /// Their pins no longer hold, so their commands must not run.
    changed: Vec<MethodEntry<'a>>,
    unanswered: Vec<(MethodEntry<'a>, Gap, String)>,
}

impl<'a> Audit<'a> {
    pub async fn of(asker: &Asker, methods: &[MethodEntry<'a>]) -> Self {
        let packages = methods.iter().flat_map(|method| {
            let packages = Package::all_of(method).into_iter().filter(|_| is_in_use(*method));
            packages.map(|package| (*method, package))
        });
        let asking = packages.map(async |(method, package)| {
            let _turn = TURNS.acquire().await;
            let mut audit = Self::default();
            if let Err(why) = audit.ask(asker, method, &package).await {
                let gap = if matches!(why, Unanswered::Refused(_)) {
                    Gap::CouldNotRun
                } else {
                    Gap::Outage
                };
                audit.unanswered.push((
                    method,
                    gap,
                    format!("`{}` was not checked: {why}", package.name),
                ));
            }
            audit
        });
        let mut all = Self::default();
        for audit in join_all(asking).await {
            all.findings.extend(audit.findings);
            all.changed.extend(audit.changed);
            all.unanswered.extend(audit.unanswered);
        }
        all
    }

    async fn ask(
        &mut self,
        asker: &Asker,
        method: MethodEntry<'a>,
        package: &Package,
    ) -> Result<(), Unanswered> {
        let Version::Exact(version) = &package.version else { return Ok(()) };
        let (pinned, upgrade) =
            (package.at(version), method.command("upgrade") + " --allow-command");
        let flag = |code, message| method.flag(code, "command", message).about(&package.name);
        let newest = match asker.release(package, package.newest()).await {
            Err(Unanswered::Absent(_)) => None,
            answer => Some(answer?),
        };
        if let Some(newest) = newest.as_ref().filter(|newest| package.is_behind(newest)) {
            let message =
                format!("`{}` is out, and `{pinned}` is pinned", package.at(&newest.version));
            self.findings.push(flag(Code::PackageOutdated, message).help(upgrade));
        }
        let served = match newest.filter(|newest| newest.version == *version) {
            Some(same) => Ok(same),
            None => asker.release(package, version).await,
        };
        let recorded = package.pin(&method).map_or(&[][..], |pin| &pin.integrity);
        let problem = match served {
            Err(Unanswered::Absent(why)) => format!("`{pinned}` was withdrawn: {why}"),
            Err(other) => return Err(other),
            Ok(_) if recorded.is_empty() => return Ok(()),
            Ok(Release { integrity, .. }) if integrity.is_empty() => {
                return Err(Unanswered::Outage("the registry gives no hash for it".to_owned()));
            }
            Ok(Release { integrity, .. }) => {
                match integrity.iter().find(|hash| !recorded.contains(hash)) {
                    Some(hash) => format!("`{pinned}` has other bytes than were pinned: {hash}"),
                    None => return Ok(()),
                }
            }
        };
        self.findings.push(flag(Code::PackageChanged, problem));
        self.changed.push(method);
        Ok(())
    }

    pub fn forbids(&self, method: MethodEntry) -> bool {
        self.changed.iter().any(|changed| is_same(*changed, method))
    }

    /// A registry that did not answer counts like a server that did not.
    pub fn add_gaps(&self, round: &mut Round) {
        for (method, gap, why) in &self.unanswered {
            let looks = round.looks.iter_mut().filter(|(seen, _)| is_same(*seen, *method));
            looks.for_each(|(_, look)| look.miss(*gap, why));
        }
    }
}

fn is_same(a: MethodEntry, b: MethodEntry) -> bool {
    a.slug() == b.slug() && a.index == b.index
}

/// Which releases to pin.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted<'a> {
    /// Those that the command would run now.
    AsWritten,
    Newest,
    /// This version of the package that runs, and the others as they are written.
    Version(&'a str),
}

/// What became of one package when its method was pinned.
pub struct Pinning {
    pub package: Package,
    /// `None` if its pin stays as it was.
    pub outcome: Result<Option<Release>, Unanswered>,
}

/// Pins each of the method's packages for which there is an answer.
pub async fn pin(asker: &Asker, method: &mut Method, wanted: Wanted<'_>) -> Vec<Pinning> {
    let mut pinnings = Vec::new();
    for (package, nth) in Package::all_of(method).into_iter().zip(0..) {
        let written = match &package.version {
            Version::Exact(version) | Version::Floating(version) => version.as_str(),
            Version::Unpinnable(_) => "",
        };
        let is_exact = package.is_exact();
        let is_recorded = package.launcher == Launcher::Docker || package.pin(method).is_some();
        let outcome = async {
            match wanted {
                Wanted::Version(version) if nth == 0 => {
                    return asker.release(&package, version).await.map(Some);
                }
                Wanted::Newest if is_exact => {
                    let newest = asker.release(&package, package.newest()).await?;
                    if package.is_behind(&newest) {
                        return Ok(Some(newest));
                    }
                }
                _ => {}
            }
            // Other bytes under a pinned version are never taken unasked.
            match is_exact && is_recorded {
                true => Ok(None),
                false => asker.release(&package, written).await.map(Some),
            }
        };
        let outcome = outcome.await;
        if let Ok(Some(release)) = &outcome {
            package.pin_to(method, release, asker.now);
        }
        pinnings.push(Pinning { package, outcome });
    }
    pinnings
}
