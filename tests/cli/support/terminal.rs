//! The binary at a real terminal, with the test as the person who types.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::ptr::null_mut;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use super::Sandbox;

/// Only a test that has already failed waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Terminal {
    child: Child,
    keyboard: File,
    output: Receiver<Vec<u8>>,
    screen: Vec<u8>,
    /// How much of the screen has been matched.
    read: usize,
}

impl Terminal {
    pub fn run(sandbox: &Sandbox, line: &str) -> Self {
        let (mut ours, mut theirs) = (0, 0);
        // SAFETY: `openpty` fills in two descriptors, which nothing else owns.
        let (keyboard, device) = unsafe {
            assert_eq!(
                libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), null_mut()),
                0
            );
            (File::from_raw_fd(ours), File::from_raw_fd(theirs))
        };
        let mut command = sandbox.command(line);
        let stream = || device.try_clone().unwrap();
        command.env("NO_COLOR", "1").stdin(stream()).stdout(stream()).stderr(stream());
        // SAFETY: all three calls may be made between fork and exec. They let Ctrl-C be a signal.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                Ok(())
            });
        }
        let (mut display, (sender, output)) = (keyboard.try_clone().unwrap(), channel());
        std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = display.read(&mut chunk) {
                let _ = sender.send(chunk[..length].to_vec());
            }
        });
        Self { child: command.spawn().unwrap(), keyboard, output, screen: Vec::new(), read: 0 }
    }

    /// Waits for `words` to appear after whatever was last expected.
    #[track_caller]
    pub fn expect(&mut self, words: &str) {
        loop {
            if let Some(at) = memchr::memmem::find(&self.screen[self.read..], words.as_bytes()) {
                self.read += at + words.len();
                return;
            }
            let Ok(chunk) = self.output.recv_timeout(PATIENCE) else {
                panic!("no {words:?} in:\n{}", String::from_utf8_lossy(&self.screen))
            };
            self.screen.extend(chunk);
        }
    }

    #[track_caller]
    pub fn answer(&mut self, question: &str, answer: &str) {
        self.expect(question);
        writeln!(self.keyboard, "{answer}").unwrap();
    }

    /// Presses Ctrl-C, and gives all that was on the screen.
    pub fn interrupt(mut self) -> String {
        self.keyboard.write_all(b"\x03").unwrap();
        assert!(!self.child.wait().unwrap().success());
        String::from_utf8_lossy(&self.screen).into_owned()
    }

    #[track_caller]
    pub fn succeeds(mut self) {
        self.expect("Next");
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}
