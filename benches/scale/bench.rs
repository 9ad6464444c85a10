//! Runs the binary in a scratch catalog, and measures it.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::inputs;
use crate::servers::Servers;

const GNU_TIME: &str = "/usr/bin/time";

pub const REVIEW_ALL: &str = "review --all --yes --reviewer bench \
    --actions 'Whatever the tools offer.' --evidence https://docs.example.com/";
pub const EXEMPT_ALL: &str = "exempt --all --reason 'It was so when the catalog was adopted.'";

/// A catalog, with room beside it.
pub struct Bench {
    binary: PathBuf,
    folder: TempDir,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Measure {
    pub time: Duration,
    /// The peak, where GNU time can tell.
    mebibytes: Option<u64>,
}

impl Bench {
    pub fn new(binary: &Path) -> Self {
        let bench = Self { binary: binary.to_owned(), folder: TempDir::new().unwrap() };
        std::fs::create_dir(bench.path("")).unwrap();
        bench.run("init");
        bench
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join("catalog").join(path)
    }

    /// Imports the first `count` providers of `servers`.
    pub fn import(&self, servers: &Servers, count: usize) -> Measure {
        inputs::checkout(&self.path("../checkout"), (0..count).map(|n| servers.url(n)));
        self.run("import paperclip ../checkout")
    }

    pub fn commit(&self) {
        let commit = "-c user.name=b -c user.email=b@example.com -c gc.auto=0 commit -qm Catalog";
        for line in ["init -q", "add .", commit] {
            time(Command::new("git").args(line.split(' ')).current_dir(self.path("")));
        }
    }

    pub fn command(&self, line: &str) -> Command {
        self.prepare(Command::new(&self.binary), line)
    }

    fn prepare(&self, mut command: Command, line: &str) -> Command {
        command.args(shell_words::split(line).unwrap()).current_dir(self.path(""));
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let folders = [self.path("../bin")].into_iter().chain(std::env::split_paths(&inherited));
        command
            .env("PATH", std::env::join_paths(folders).unwrap())
            .env("CATALOG_ALLOW_HOST", "127.0.0.1")
            .env("CATALOG_STATE_DIR", self.path("../state"));
        command
    }

    pub fn run(&self, line: &str) -> Measure {
        if !(cfg!(target_os = "linux") && Path::new(GNU_TIME).exists()) {
            return Measure { time: time(&mut self.command(line)), mebibytes: None };
        }
        let (mut timed, report) = (Command::new(GNU_TIME), self.path("../peak"));
        timed.args(["-f", "%M", "-o"]).args([&report, &self.binary]);
        let time = time(&mut self.prepare(timed, line));
        let kibibytes: u64 = std::fs::read_to_string(report).unwrap().trim().parse().unwrap();
        Measure { time, mebibytes: Some(kibibytes / 1024) }
    }

    /// The median of three runs, for a command that changes nothing.
    pub fn repeat(&self, line: &str) -> Measure {
        median([(); 3].map(|()| self.run(line)).into())
    }
}

/// How long `command` takes to succeed.
pub fn time(command: &mut Command) -> Duration {
    let started = Instant::now();
    let output = command.stdin(Stdio::null()).output().unwrap();
    let taken = started.elapsed();
    let said = || String::from_utf8_lossy(&[&*output.stdout, &output.stderr].concat()).into_owned();
    assert!(
        output.status.success(),
        "{command:?} failed:\n{}",
        catalog::text::shorten(&said(), 4000)
    );
    taken
}

pub fn median<T: Ord>(mut runs: Vec<T>) -> T {
    runs.sort();
    runs.swap_remove(runs.len() / 2)
}

pub fn shown(time: Duration) -> String {
    match time.as_millis() {
        ..1000 => format!("{} ms", time.as_millis()),
        _ => format!("{:.1} s", time.as_secs_f64()),
    }
}

impl Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shown(self.time))?;
        self.mebibytes.map_or(Ok(()), |peak| write!(f, ", {peak} MiB"))
    }
}
