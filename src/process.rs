//! Somebody else's program, run so that nothing of it outlives its use.
//!
//! On Unix, each program joins the process group of a small shell that waits for its input to
//! end, and then signals the group. On Windows, it joins a job that ends with its last handle. So
//! the tree is stopped even if `catalog` itself is killed.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::secrets::{self, Redactor};
use crate::{git, text};

/// How long a program has to end by itself, and then again after SIGTERM.
const GRACE: Duration = Duration::from_secs(2);
/// Far more than is shown, so that a secret is found whole before the text is cut.
const KEPT_BYTES: usize = 64 << 10;
const SHOWN_LINES: usize = 15;
const SHOWN_WIDTH: usize = 300;

/// The file that `program` names on `path`. On Windows, that may be `npx.cmd`.
pub fn find(program: &str, path: Option<&str>) -> Option<PathBuf> {
    which::which_in(program, path, std::env::current_dir().ok()?).ok()
}

/// The name of a program as every system reads it: without its folder, case and Windows ending.
pub fn name(program: &str) -> String {
    let file = program.rsplit(['/', '\\']).next().unwrap_or(program).to_ascii_lowercase();
    let stem = [".exe", ".cmd", ".bat"].iter().find_map(|ending| file.strip_suffix(ending));
    stem.unwrap_or(&file).to_owned()
}

/// A command, with the whole of its environment.
#[derive(Clone)]
pub struct Launch {
    pub command: Vec<String>,
    pub env: Vec<(String, String)>,
    /// Where it starts, if that is not the working directory.
    pub folder: Option<PathBuf>,
}

impl Launch {
    /// A project's config names paths from the project's root, while its catalog is often in a
    /// folder below that.
    pub fn start_where_its_paths_are(&mut self) {
        let root = git::Place::of(Path::new(".")).root;
        let values = self.command.iter().filter_map(|word| word.rsplit('=').next());
        let paths = values.filter(|word| word.contains(['/', '\\', '.'])).map(Path::new);
        let paths = paths.filter(|path| path.is_relative());
        let is_elsewhere = !paths.clone().any(Path::exists)
            && paths.into_iter().any(|path| root.join(path).exists());
        self.folder = is_elsewhere.then_some(root);
    }

    /// The file that `program` would name for this command.
    pub fn find(&self, program: &str) -> Option<PathBuf> {
        let folder = self.folder.clone().or_else(|| std::env::current_dir().ok())?;
        which::which_in(program, self.variable("PATH"), folder).ok()
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.env.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// Some programs read their variables in any case, so no other spelling stays.
    pub fn set(&mut self, name: &str, value: String) {
        self.env.retain(|(known, _)| !known.eq_ignore_ascii_case(name));
        self.env.push((name.to_owned(), value));
    }
}

pub struct Process {
    child: Child,
    keeper: Option<keeper::Keeper>,
    stderr: Arc<Mutex<VecDeque<u8>>>,
    /// Closes once the program and all that inherited its standard error have ended.
    stderr_open: watch::Receiver<()>,
}

impl Process {
    /// Starts `command` with pipes for its standard streams.
    pub fn start(mut command: Command) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, keeper) = keeper::Keeper::spawn(&mut command)?;
        let streams = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((stdin, stdout), errors) = streams.expect("they were piped");
        let (stderr, (open, stderr_open)) = (Arc::default(), watch::channel(()));
        tokio::spawn(keep_tail(errors, Arc::clone(&stderr), open));
        Ok((Self { child, keeper, stderr, stderr_open }, stdin, stdout))
    }

    /// The exit status, if the program ends soon.
    pub async fn ended(&mut self) -> Option<ExitStatus> {
        let _ = timeout(GRACE, self.tree_ended()).await;
        self.child.try_wait().ok().flatten()
    }

    async fn tree_ended(&mut self) {
        let _ = self.child.wait().await;
        let _ = self.stderr_open.changed().await;
    }

    /// Stops the whole tree. The caller closes the program's input first, as MCP asks.
    pub async fn stop(&mut self) {
        let _ = timeout(GRACE, self.child.wait()).await;
        let Some(mut keeper) = self.keeper.take() else {
            return drop(self.child.kill().await);
        };
        keeper.signal().await;
        if timeout(GRACE, self.tree_ended()).await.is_err() {
            keeper.signal().await;
            let _ = timeout(GRACE, self.tree_ended()).await;
        }
    }

    /// The end of its standard error, as it was written. It may hold secrets.
    pub fn stderr(&self) -> String {
        let mut kept = self.stderr.lock().expect("nothing panics with the lock");
        let is_cut = kept.len() >= KEPT_BYTES;
        let text = String::from_utf8_lossy(kept.make_contiguous());
        // The first word may be the rest of a secret.
        let start = if is_cut { text.find(char::is_whitespace).unwrap_or(text.len()) } else { 0 };
        text[start..].to_owned()
    }
}

/// The last lines of what a program printed, fit to be shown. Servers log their keys there.
pub fn last_words(printed: &str, redactor: &Redactor) -> String {
    let redacted = redactor.redact(printed);
    let redacted = secrets::redact_strictly(&redacted);
    // Stack frames would crowd out the error that they belong to.
    let is_telling = |line: &&str| !line.trim().is_empty() && !line.contains("    at ");
    let lines: Vec<_> = redacted.lines().filter(is_telling).collect();
    let last = lines[lines.len().saturating_sub(SHOWN_LINES)..].iter();
    let shown = last.map(|line| text::shorten(&text::visible(line), SHOWN_WIDTH).into_owned());
    shown.collect::<Vec<_>>().join("\n")
}

async fn keep_tail(
    mut errors: ChildStderr,
    tail: Arc<Mutex<VecDeque<u8>>>,
    _open: watch::Sender<()>,
) {
    let mut chunk = vec![0; 8 << 10];
    while let Ok(length @ 1..) = errors.read(&mut chunk).await {
        let mut tail = tail.lock().expect("nothing panics with the lock");
        tail.extend(&chunk[..length]);
        let excess = tail.len().saturating_sub(KEPT_BYTES);
        tail.drain(..excess);
    }
}

#[cfg(unix)]
mod keeper {
    use std::process::Stdio;

    use tokio::io::AsyncWriteExt;
    use tokio::process::{Child, Command};

    /// The leader of a program's process group.
    pub struct Keeper(Child);

    impl Keeper {
        /// A system without a shell has no keeper, and there only the program itself is stopped.
        pub fn spawn(command: &mut Command) -> std::io::Result<(Child, Option<Self>)> {
            let keeper = Self::of(command);
            Ok((command.kill_on_drop(keeper.is_none()).spawn()?, keeper))
        }

        fn of(command: &mut Command) -> Option<Self> {
            const SCRIPT: &str =
                "trap '' TERM; read -r _; kill -s TERM 0; read -r _ || sleep 2; kill -s KILL 0";
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", SCRIPT]).env_clear().current_dir("/").process_group(0);
            shell.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
            shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            let shell = shell.spawn().ok()?;
            command.process_group(shell.id()?.try_into().ok()?);
            Some(Self(shell))
        }

        /// Sends the group SIGTERM the first time, and SIGKILL the second.
        pub async fn signal(&mut self) {
            if let Some(input) = &mut self.0.stdin {
                let _ = input.write_all(b"\n").await;
            }
        }
    }
}

#[cfg(windows)]
mod keeper {
    use tokio::process::{Child, Command};
    use win32job::{ExtendedLimitInfo, Job};

    /// The job that holds a program and all that it starts.
    pub struct Keeper(Option<Job>);

    impl Keeper {
        pub fn spawn(command: &mut Command) -> std::io::Result<(Child, Option<Self>)> {
            let job =
                Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
            let child = command.kill_on_drop(true).spawn()?;
            let has_joined =
                child.raw_handle().is_some_and(|it| job.assign_process(it as isize).is_ok());
            Ok((child, has_joined.then_some(Self(Some(job)))))
        }

        /// Ends the whole job at once, since Windows has no gentler signal for it.
        pub async fn signal(&mut self) {
            self.0 = None;
        }
    }
}
