//! Everything that is printed or asked. Each line is made safe here, whoever wrote its text.

use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result};
use clap::builder::styling::{AnsiColor, Style};
use console::{Term, measure_text_width};
use serde::Serialize;

use crate::finding::{Finding, human};
use crate::model::words;
use crate::{json, secrets, text};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();
pub const RED: Style = AnsiColor::Red.on_default();

words!(Format {
    Human = "human",
    Json = "json",
    Sarif = "sarif",
    Github = "github",
    Markdown = "markdown",
});

pub struct Console {
    pub format: Format,
    /// `--yes`.
    pub agreed: bool,
    /// The output goes to a screen, and not to a file or another program.
    pub is_screen: bool,
    pending: Mutex<String>,
}

impl Console {
    pub fn new(format: Format, agreed: bool) -> Self {
        Self { format, agreed, is_screen: io::stdout().is_terminal(), pending: Mutex::default() }
    }

    /// Where a thread can write its part of the output, to be [appended](Self::append) in order.
    pub fn aside(&self) -> Self {
        Self { pending: Mutex::default(), ..*self }
    }

    pub fn append(&self, aside: Self) {
        self.pending().push_str(&aside.pending());
    }

    fn pending(&self) -> MutexGuard<'_, String> {
        self.pending.lock().expect("nothing panics under this lock")
    }

    /// One line of the human format.
    pub fn line(&self, text: impl AsRef<str>) {
        self.spans(&[(PLAIN, text.as_ref())]);
    }

    pub fn styled(&self, style: Style, text: impl AsRef<str>) {
        self.spans(&[(style, text.as_ref())]);
    }

    pub fn heading(&self, text: &str) {
        self.line("");
        self.styled(BOLD.underline(), text);
    }

    pub fn spans(&self, spans: &[(Style, &str)]) {
        if self.format == Format::Human {
            let line = painted(spans);
            self.pending().push_str(&line);
        }
    }

    /// [`Self::spans`], broken between words to fit a screen. Further lines are indented.
    pub fn wrapped(&self, indent: usize, spans: &[(Style, &str)]) {
        let screen = self.is_screen.then(|| Term::stdout().size_checked()).flatten();
        let Some((_, width @ 40..)) = screen else { return self.spans(spans) };
        let (margin, mut line, mut column) = (" ".repeat(indent), Vec::new(), 0);
        for (style, text) in spans {
            for word in text.split_inclusive(' ') {
                let length = measure_text_width(&text::visible(word));
                if column + length > usize::from(width) && column > indent {
                    self.spans(&std::mem::replace(&mut line, vec![(PLAIN, margin.as_str())]));
                    column = indent;
                }
                line.push((*style, word));
                column += length;
            }
        }
        self.spans(&line);
    }

    /// Text that is already safe, in any format but JSON.
    pub fn verbatim(&self, text: &str) {
        if self.format != Format::Json {
            self.pending().push_str(text);
        }
    }

    pub fn findings(&self, findings: &[Finding]) {
        if self.format == Format::Human {
            self.verbatim(&human::render(findings, true));
        }
    }

    /// Findings that stop a command. Its output may be piped into a file or a secret.
    pub fn obstacles(&self, findings: &[Finding]) {
        if self.format == Format::Human {
            let _ = self.flush();
            let _ = anstream::stderr().write_all(human::render(findings, true).as_bytes());
        }
    }

    /// As [`Self::findings`], but the repeats of a code share one entry.
    pub fn folded_findings(&self, findings: &[Finding]) {
        if self.format == Format::Human {
            self.verbatim(&human::render(findings, false));
        }
    }

    /// The command's one JSON document.
    pub fn json<T: Serialize>(&self, keys: impl FnOnce() -> T) {
        #[derive(Serialize)]
        struct Versioned<T> {
            version: u32,
            #[serde(flatten)]
            keys: T,
        }
        if self.format == Format::Json {
            let text = json::inert(&json::pretty(&Versioned { version: 1, keys: keys() }));
            self.pending().push_str(&text);
        }
    }

    /// A message on standard error, in every format.
    pub fn note(&self, text: impl AsRef<str>) {
        self.to_stderr(&[(PLAIN, &secrets::redact(text.as_ref()))]);
    }

    pub fn warn(&self, text: impl AsRef<str>) {
        let message = secrets::redact(text.as_ref());
        self.to_stderr(&[(YELLOW.bold(), "warning"), (PLAIN, ": "), (PLAIN, &message)]);
    }

    pub fn error(&self, error: &anyhow::Error) {
        let message = secrets::redact(&format!("{error:#}")).into_owned();
        if self.pending().is_empty() {
            self.json(|| super::Document::Failure { error: &message });
        }
        self.to_stderr(&[(RED.bold(), "error"), (PLAIN, ": "), (PLAIN, &message)]);
    }

    fn to_stderr(&self, spans: &[(Style, &str)]) {
        let _ = self.flush();
        let _ = anstream::stderr().write_all(painted(spans).as_bytes());
    }

    /// A reader that has stopped listening, as `head` does, is no failure.
    pub fn flush(&self) -> Result<()> {
        let text = std::mem::take(&mut *self.pending());
        // Stripping colour line by line would cost a system call for each.
        let written = match anstream::AutoStream::choice(&io::stdout()) {
            anstream::ColorChoice::Never => {
                io::stdout().write_all(anstream::adapter::strip_str(&text).to_string().as_bytes())
            }
            _ => anstream::stdout().write_all(text.as_bytes()),
        };
        match written.and_then(|()| io::stdout().flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write the output"),
        }
    }

    /// Whether a person is there to answer.
    pub fn can_ask(&self) -> bool {
        self.format == Format::Human && io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Asks until `parse` accepts the answer.
    pub fn ask<T, E: ToString>(
        &self,
        question: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<T> {
        loop {
            self.flush()?;
            // The terminal edits the line itself, so an interrupt leaves it as it was.
            write!(anstream::stderr(), "{BOLD}{}{BOLD:#}: ", text::terminal(question))?;
            let mut answer = String::new();
            anyhow::ensure!(io::stdin().read_line(&mut answer)? > 0, "the question got no answer");
            match parse(answer.trim()) {
                Ok(value) => return Ok(value),
                Err(problem) => self.warn(problem.to_string()),
            }
        }
    }

    /// The index of the option that the person picks, by its number or its first word. None is
    /// picked for them.
    pub fn choose(&self, question: &str, options: &[String]) -> Result<usize> {
        options.iter().zip(1..).for_each(|(option, n)| self.note(format!("{n:>3}) {option}")));
        self.ask(question.trim_end_matches('?'), |answer| {
            let is_named = |index: &usize| {
                let word = options[*index].split([':', ' ']).next().unwrap_or_default();
                word.eq_ignore_ascii_case(answer)
            };
            let mut named = (0..options.len()).filter(is_named);
            let named = named.next().filter(|_| named.next().is_none());
            let numbered = (1..=options.len()).position(|number| number.to_string() == answer);
            numbered.or(named).ok_or(format!("give a number from 1 to {}", options.len()))
        })
    }

    /// A yes from the person at the terminal, which `--yes` cannot give.
    pub fn consents(&self, question: &str) -> Result<bool> {
        let parse = |answer: &str| match answer.to_lowercase().as_str() {
            "y" | "yes" => Ok(true),
            "" | "n" | "no" => Ok(false),
            _ => Err("answer `y` or `n`"),
        };
        Ok(self.can_ask() && self.ask(&format!("{question} [y/N]"), parse)?)
    }

    /// Goes on only with `--yes`, or a yes at the terminal.
    pub fn confirm(&self, question: &str) -> Result<()> {
        anyhow::ensure!(
            self.agreed || self.can_ask(),
            "nothing was changed; pass `--yes` to confirm"
        );
        anyhow::ensure!(self.agreed || self.consents(question)?, "nothing was changed");
        Ok(())
    }
}

fn painted(spans: &[(Style, &str)]) -> String {
    let whole: String = spans.iter().map(|(_, text)| *text).collect();
    let safe = text::terminal(&whole);
    let parts: Vec<_> = spans.iter().map(|(style, text)| (style, text::visible(text))).collect();
    // A command for a CI runner could be spread over several spans; such a line goes unstyled.
    if parts.iter().map(|(_, text)| text.len()).sum::<usize>() != safe.len() {
        return safe + "\n";
    }
    parts.iter().map(|(style, text)| format!("{style}{text}{style:#}")).collect::<String>() + "\n"
}

/// Prints clap's help or complaint, and gives the exit status. A complaint quotes the arguments.
pub fn usage(error: &clap::Error) -> u8 {
    let plain = error.render().to_string();
    if error.use_stderr() && secrets::find(&plain).is_some() {
        let _ = io::stderr().write_all(secrets::redact(&plain).as_bytes());
    } else {
        let _ = error.print();
    }
    error.exit_code() as u8
}
