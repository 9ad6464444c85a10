//! The plan in the reviewer's editor. It is kept in the state folder until the review is recorded.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, ensure};

use crate::cli::context::variable;
use crate::cli::{Context, inputs};
use crate::review::Proposal;
use crate::review::plan::{self, Origin};
use crate::store::{Store, private_folder};
use crate::{json, process, text};

pub struct Draft {
    path: PathBuf,
    /// The plan as it starts.
    start: String,
}

impl Draft {
    /// The file is named after the plan that it starts from. So a draft is resumed only for the
    /// definitions, decisions and flags that it was begun with.
    pub fn of(context: &Context, store: &Store, proposals: &[Proposal]) -> Result<Self> {
        let start = plan::text(proposals);
        let named = json::sha256(format!("{}\n{start}", store.root().display()).as_bytes());
        let name = format!("{}-{}.plan", proposals[0].status.method.slug(), &named[..12]);
        Ok(Self { path: context.state_folder()?.join("plans").join(name), start })
    }

    /// Where it is kept, if it has been changed.
    pub fn unfinished(&self) -> Option<&Path> {
        fs::read(&self.path).is_ok_and(|text| text != self.start.as_bytes()).then_some(&self.path)
    }

    /// Opens the editor, and makes the choices of what it saved.
    pub fn edit(&self, proposals: &mut [Proposal]) -> Result<()> {
        let place = self.path.display();
        if fs::read(&self.path).unwrap_or_default().trim_ascii().is_empty() {
            let mut options = private_folder(self.path.parent().unwrap_or(&self.path))?;
            let file = options.write(true).create(true).truncate(true).open(&self.path);
            (file.and_then(|mut file| file.write_all(self.start.as_bytes())))
                .with_context(|| format!("cannot write {place}"))?;
        }
        run_editor(&self.path)?;
        let saved = inputs::plan(&self.path)?;
        plan::apply(proposals, &saved, Origin::Editor).context("the plan was not applied")
    }

    pub fn discard(self) {
        let _ = fs::remove_file(self.path);
    }
}

fn run_editor(file: &Path) -> Result<()> {
    let fallback = if cfg!(windows) { "notepad" } else { "vi" };
    let editor = variable("VISUAL").or_else(|| variable("EDITOR")).unwrap_or(fallback.to_owned());
    let words = match Path::new(&editor).is_file() {
        true => vec![editor.clone()],
        false => text::split_command(&editor).context("cannot make sense of `EDITOR`")?,
    };
    let (program, arguments) = words.split_first().context("`EDITOR` names no program")?;
    let found = process::find(program, variable("PATH").as_deref()).unwrap_or(program.into());
    let status = Command::new(found).args(arguments).arg(file).status();
    let status = status.with_context(|| {
        format!("cannot run `{editor}`; set `EDITOR`, or use `--print-plan` and `--plan`")
    })?;
    ensure!(status.success(), "`{editor}` gave up ({status}), so the plan was not applied");
    Ok(())
}
