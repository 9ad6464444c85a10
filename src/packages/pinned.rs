//! Makes a launcher run the code that was pinned, and nothing newer.

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;

use super::{Asker, Launcher, Package, Unanswered, npm, packages_in};
use crate::model::Pin;
use crate::net::Guard;
use crate::process::Launch;

/// The packages of a command that has a pin for each. The first is the one that runs.
#[derive(Clone)]
pub struct Pinned(Vec<(Package, Pin)>);

impl Pinned {
    pub fn of(command: &[String], pins: &[Pin]) -> Option<Self> {
        let with_pin = |package: Package| package.pin_among(pins).map(|pin| (package, pin.clone()));
        let packages: Vec<_> =
            packages_in(command).into_iter().map(with_pin).collect::<Option<_>>()?;
        (!packages.is_empty()).then_some(Self(packages))
    }

    fn first(&self) -> &Package {
        &self.0[0].0
    }

    /// The time after which no dependency is taken.
    fn date(&self) -> Option<&str> {
        let dates = self.0.iter().map(|(_, pin)| pin.dependencies_as_of.as_deref());
        dates.collect::<Option<Vec<_>>>()?.into_iter().max()
    }

    /// The variables, with their values, that tell the launcher that time.
    pub fn date_variables(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let names: &[_] = match self.first().launcher {
            Launcher::Npx => &["npm_config_before"],
            Launcher::Uvx => &["UV_EXCLUDE_NEWER"],
            // pipx installs with either pip or uv.
            Launcher::Pipx => &["PIP_UPLOADED_PRIOR_TO", "UV_EXCLUDE_NEWER"],
            Launcher::Pnpm | Launcher::Bunx | Launcher::Yarn | Launcher::Docker => &[],
        };
        names.iter().copied().zip(self.date().into_iter().cycle())
    }

    /// Whether the launcher takes a minimum age in place of a date, which no config can hold.
    pub fn takes_age(&self) -> bool {
        self.date().is_some() && self.date_variables().next().is_none()
    }

    /// Adds what depends on the machine or the moment: that age, and a project to start in.
    ///
    /// npm and pnpm read the settings of the project that they start in, and npm prefers its
    /// `node_modules`, though no review covers either. With the launcher's own folder for a project,
    /// the user's settings still apply, and the server keeps its working directory.
    pub async fn prepare(&self, launch: &mut Launch, now: Timestamp) {
        let Package { launcher, start, .. } = self.first();
        let file = launch.find(&launch.command[start.start]);
        let depth = if cfg!(windows) { 1 } else { 2 };
        let folder = file.as_ref().and_then(|file| file.ancestors().nth(depth)?.to_str());
        let date = self.date().and_then(|date| date.parse().ok());
        let seconds = date.map(|date| now.duration_since(date).as_secs().max(0));
        let minutes = seconds.map(|seconds| seconds / 60);

        let (mut flags, mut variable) = (Vec::new(), None);
        match launcher {
            Launcher::Npx => {
                flags.extend(folder.map(|folder| format!("--prefix={folder}")));
                // Under that prefix npm would miss the machine's settings, and so its mirror.
                let settings = npm::global_settings().await;
                variable = settings.map(|file| ("npm_config_globalconfig", file));
            }
            Launcher::Pnpm => {
                flags.extend(folder.map(|folder| format!("--config.dir={folder}")));
                flags.extend(minutes.map(|age| format!("--config.minimum-release-age={age}")));
                variable = folder.map(|folder| ("NPM_CONFIG_WORKSPACE_DIR", folder.to_owned()));
            }
            Launcher::Bunx => {
                flags.extend(seconds.map(|age| format!("--minimum-release-age={age}")));
            }
            Launcher::Yarn => {
                variable = minutes.map(|age| ("YARN_NPM_MINIMAL_AGE_GATE", age.to_string()));
            }
            Launcher::Uvx | Launcher::Pipx | Launcher::Docker => {}
        }
        launch.command.splice(start.end..start.end, flags);
        variable.into_iter().for_each(|(name, value)| launch.set(name, value));
    }

    /// The variables that keep the launcher to what it has already fetched, if any can.
    pub fn offline_variables(&self) -> Option<&'static [(&'static str, &'static str)]> {
        Some(match self.first().launcher {
            Launcher::Npx | Launcher::Pnpm => &[("npm_config_offline", "true")],
            Launcher::Yarn => &[("YARN_ENABLE_OFFLINE_MODE", "1"), ("YARN_ENABLE_NETWORK", "0")],
            Launcher::Uvx => &[("UV_OFFLINE", "1")],
            Launcher::Pipx => &[("PIP_NO_INDEX", "1"), ("UV_OFFLINE", "1")],
            // It compares the digest itself.
            Launcher::Docker => &[],
            // Once it is given an age, it installs at every start.
            Launcher::Bunx => return None,
        })
    }

    /// Compares each hash with the registry's. A definite difference counts before an outage.
    pub async fn confirm(&self, guard: &Guard, patience: Duration) -> Result<(), Unanswered> {
        // The launcher takes no file that was added to a release after the pin.
        let date = self.date().and_then(|date| date.parse().ok());
        let asker = Asker { guard: guard.clone(), now: date.unwrap_or_else(Timestamp::now) };
        let confirm = async |(package, pin): &(Package, Pin)| {
            let asking = asker.release(package, package.version.written());
            let late = Unanswered::Outage("the registry gave no answer in time".to_owned());
            let served = tokio::time::timeout(patience, asking).await.unwrap_or(Err(late));
            package.confirm(Some(pin), served).err()
        };
        let problems = join_all(self.0.iter().map(confirm)).await.into_iter().flatten();
        problems.min_by_key(|why| !matches!(why, Unanswered::Absent(_))).map_or(Ok(()), Err)
    }
}
