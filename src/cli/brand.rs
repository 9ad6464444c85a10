use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use rayon::prelude::*;

use super::{Context, Document, Exit, inputs};
use crate::brand::{self, Accepted, Format, MAX_BYTES, Theme};
use crate::finding::{self, Code, Finding, human};
use crate::model::{ArtworkName, Brand, Date, Logo, Slug};
use crate::net::Request;
use crate::render::stored;
use crate::rules::artwork;
use crate::store::{self, Batch, paths, toml_style};
use crate::{json, text};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  catalog brand check logo.svg
  catalog brand add linear logo-white.svg --dark --source https://linear.example/brand")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Check that each file is safe, and can be seen on light and on dark backgrounds
    Check {
        #[arg(value_name = "FILE", required = true)]
        files: Vec<PathBuf>,
    },
    /// Copy a logo into the catalog, and record its source, date and SHA-256
    Add {
        /// The provider whose logo it is
        slug: Slug,
        /// An SVG or a PNG, which is kept as it is, or a JPEG or a WebP, which becomes a PNG
        #[arg(value_name = "FILE|URL")]
        logo: String,
        /// It is the variant for dark backgrounds
        #[arg(long)]
        dark: bool,
        /// Where the vendor publishes it [default: the URL, if one is given]
        #[arg(long, value_name = "URL", value_parser = inputs::words)]
        source: Option<String>,
    },
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Exit> {
        match self.action {
            Action::Check { files } => check(context, &files),
            Action::Add { slug, logo, dark, source } => {
                let theme = if dark { Theme::Dark } else { Theme::Light };
                add(context, &slug, fetch(context, &logo, source)?, theme)
            }
        }
    }
}

fn check(context: &Context, files: &[PathBuf]) -> Result<Exit> {
    let judge = |file: &PathBuf| {
        let path = file.display().to_string();
        let bytes = match store::read_file(file, MAX_BYTES) {
            Err(error) if error.kind() == std::io::ErrorKind::FileTooLarge => {
                return Ok(Some(Finding::new(Code::LogoInvalid, error.to_string()).file(path)));
            }
            bytes => bytes.with_context(|| format!("cannot read {path}"))?,
        };
        // A name that a catalog could store must be true to the content.
        let judged = match Format::of_name(&path) {
            Some(format) => artwork::judge(&path, &bytes, format),
            None => accept(&path, &bytes).map(|accepted| accepted.artwork),
        };
        Ok(match judged {
            Ok(art) => artwork::visibility(&(path, art), None),
            Err(refusal) => Some(*refusal),
        })
    };
    let judged = files.par_iter().map(judge).collect::<Result<Vec<_>>>()?;
    let mut findings: Vec<_> = judged.into_iter().flatten().collect();
    finding::sort(&mut findings);
    context.out.findings(&findings);
    let (files, tally) = (text::count(files.len(), "file"), human::tally(&findings));
    context.out.line(format!("Checked {files}: {tally}."));
    context.out.json(|| Document::Findings { findings: &findings });
    Ok(Exit::failing_if(findings.iter().any(Finding::fails)))
}

fn accept(name: &str, bytes: &[u8]) -> Result<Accepted, Box<Finding>> {
    brand::accept(name, bytes).map_err(|defect| artwork::refusal(name, bytes, defect))
}

/// Artwork that passed, and where it came from.
pub struct NewLogo {
    file: Accepted,
    source: Option<String>,
    retrieved: Date,
}

/// Reads or downloads a logo, and stops if it is refused.
pub fn fetch(context: &Context, logo: &str, source: Option<String>) -> Result<NewLogo> {
    let guard = context.guard()?;
    source
        .as_ref()
        .map(|url| guard.parse(url))
        .transpose()
        .context("the logo's source is refused")?;
    let (name, bytes, origin) = if logo.contains("://") {
        let (url, client) =
            (guard.parse(logo).context("refused to fetch the logo")?, context.client()?);
        let download = async {
            let reply = client.send(Request::get(url.clone())).await?;
            ensure!(reply.status().is_success(), "the server answers {}", reply.status());
            Ok(reply.bytes(MAX_BYTES).await?)
        };
        let bytes = context.block_on(download)?.map_err(|error: anyhow::Error| {
            let unreachable = error.downcast_ref().is_some_and(crate::net::Error::is_outage);
            let exit = if unreachable { Exit::Inconclusive } else { Exit::CouldNotRun };
            exit.because(format!("cannot fetch the logo: {error}"))
        })?;
        // A signed link's query is a credential, and no part of the provenance.
        ("the download", bytes, Some(url[..url::Position::AfterPath].to_owned()))
    } else {
        let bytes = store::read_file(Path::new(logo), MAX_BYTES)
            .with_context(|| format!("cannot read {logo}"))?;
        (logo, bytes, None)
    };
    let file = accept(name, &bytes).map_err(|refusal| {
        context.out.findings(std::slice::from_ref(&refusal));
        context.out.json(|| Document::Findings { findings: std::slice::from_ref(&refusal) });
        Exit::Findings.because("the logo is refused, so nothing was changed")
    })?;
    Ok(NewLogo { file, source: source.or(origin), retrieved: context.today() })
}

impl NewLogo {
    /// Adds the file to `batch`, and gives its record.
    pub fn file_under(self, batch: &mut Batch, slug: &Slug, theme: Theme) -> Logo {
        let suffix = if theme == Theme::Dark { "-dark" } else { "" };
        let name = format!("{slug}{suffix}.{}", self.file.format.extension());
        let logo = Logo {
            source: self.source,
            original_sha256: self.file.original_sha256,
            retrieved: Some(self.retrieved.to_string()),
            ..Logo::new(name.parse().expect("a slug makes a file name"), Some(&self.file.bytes))
        };
        batch.write(paths::artwork(slug, &logo.file), self.file.bytes);
        logo
    }
}

fn add(context: &Context, slug: &Slug, new: NewLogo, theme: Theme) -> Result<Exit> {
    let lock = context.lock()?;
    let catalog = context.load_one(&lock, slug)?;
    let (table, mut batch) = (theme.name(), Batch::default());
    let logo = new.file_under(&mut batch, slug, theme);
    match &catalog.entries[0].brand {
        None => {
            ensure!(
                theme == Theme::Light,
                "`{slug}` has no logo yet; add the one for light backgrounds first"
            );
            stored::brand(&mut batch, slug, &Brand::new(logo.clone()))?;
        }
        Some(brand) => {
            let (old, others): (Vec<_>, Vec<_>) = brand.logos().partition(|(key, _)| *key == table);
            let in_use = |file: &ArtworkName| others.iter().any(|(_, other)| other.file == *file);
            ensure!(
                !in_use(&logo.file),
                "{} is the other theme's logo; rename it there and in {}",
                logo.file,
                brand.path
            );
            let replaced =
                old.iter().filter(|(_, old)| old.file != logo.file && !in_use(&old.file));
            batch.removals = replaced.map(|(_, old)| paths::artwork(slug, &old.file)).collect();

            let keys = json::compact(&logo);
            let set = |text: String, key| toml_style::set(&text, Some(table), key, &keys[key]);
            let text = ["file", "placeholder", "source", "retrieved", "sha256", "original_sha256"]
                .into_iter()
                .fold(brand.text.clone(), set);
            batch.edit(&lock, brand, text)?;
        }
    }
    let written = batch.paths();
    lock.commit(batch)?;
    super::generate::after_change(context, &lock, [slug])?;
    let path = paths::artwork(slug, &logo.file);
    let how = if logo.original_sha256.is_some() { ", converted to PNG" } else { "" };
    context.out.line(format!("Added {path}{how}. Next: `catalog check {slug}`."));
    context.out.json(|| Document::LogoAdded {
        written: &written,
        sha256: logo.sha256.as_deref(),
        original_sha256: logo.original_sha256.as_deref(),
    });
    Ok(Exit::Fine)
}
