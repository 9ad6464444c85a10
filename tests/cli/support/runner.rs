//! Runs a workflow's scripts as a runner would.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

use std::fs;
use std::path::Path;
use std::process::Command;

use catalog::sources::pasted::parse_yaml;

use super::{Outcome, Sandbox};

impl Sandbox {
    /// Runs `script` in `folder`, with `catalog` and whatever is in `../bin` on the path.
    pub fn shell(&self, folder: &Path, script: &str) -> Outcome {
        let binaries = Path::new(env!("CARGO_BIN_EXE_catalog")).parent().unwrap();
        let own = self.beside("bin");
        let path = format!("{}:{}:{}", own.display(), binaries.display(), self.env["PATH"]);
        let mut bash = Command::new("bash");
        bash.args(["-eo", "pipefail", "-c", script]).current_dir(folder).env_clear();
        for role in ["AUTHOR", "COMMITTER"].into_iter().filter(|_| folder == self.root()) {
            bash.env(format!("GIT_{role}_NAME"), "test");
            bash.env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        Outcome::of(bash.envs(&self.env).env("PATH", path).output().unwrap())
    }

    /// Runs `script` in the catalog, and gives what it prints.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        let outcome = self.shell(&self.root(), script);
        assert_eq!(outcome.status, 0, "{script}\n{}", outcome.printed());
        outcome.stdout
    }

    /// Runs the step called `name` in `checkout`. Its job summary is then in `../summary.md`.
    pub fn step_in(&self, checkout: &Path, workflow: &str, name: &str) -> Outcome {
        let workflow = parse_yaml(&self.read(workflow)).unwrap();
        let jobs = workflow["jobs"].as_object().unwrap().values();
        let mut steps = jobs.flat_map(|job| job["steps"].as_array().unwrap());
        let step = steps.find(|step| step["name"] == name).unwrap();
        fs::write(self.beside("summary.md"), "").unwrap();

        let places = [
            ("GITHUB_STEP_SUMMARY", "summary.md"),
            ("GITHUB_OUTPUT", "GITHUB_OUTPUT"),
            ("GITHUB_PATH", "GITHUB_PATH"),
            ("RUNNER_TEMP", "temp"),
        ];
        let places = places.map(|(name, path)| (name, self.beside(path).display().to_string()));
        let stated = [&workflow, step].into_iter().filter_map(|part| part["env"].as_object());
        let stated = stated.flatten().filter_map(|(name, value)| {
            let value = value.as_str()?.replace("${{ runner.temp }}", &places[3].1);
            (!value.contains("${{")).then_some((name.as_str(), value))
        });
        let exports = stated.chain(places.clone()).chain([("GITHUB_REF_NAME", "main".to_owned())]);
        let exports =
            exports.map(|(name, v)| format!("export {name}={}\n", shell_words::quote(&v)));
        self.shell(checkout, &(exports.collect::<String>() + step["run"].as_str().unwrap()))
    }

    pub fn step(&self, workflow: &str, name: &str) -> Outcome {
        self.step_in(&self.root(), workflow, name)
    }
}
