//! `check` and `refresh` beside something else that does part of their work.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use catalog::targets::paperclip::DEFINITIONS;
use serde_json::Value;

use crate::bench::{Bench, EXEMPT_ALL, REVIEW_ALL, median, shown, time};
use crate::servers::Servers;
use crate::{heading, inputs, row};

const VALIDATE: &str = r#"
import fs from "node:fs";
const [validators, folder] = process.argv.slice(1);
const { appDefinitionSchema } = await import(validators);
for (const file of fs.readdirSync(folder))
  appDefinitionSchema.parse(JSON.parse(fs.readFileSync(`${folder}/${file}`, "utf8")));
"#;

const PARSE: &str = r#"
const fs = require("node:fs");
const files = fs.readdirSync(".", { recursive: true }).filter((file) => file.endsWith(".json"));
files.forEach((file) => JSON.parse(fs.readFileSync(file, "utf8")));
"#;

#[derive(clap::Args)]
pub struct Data {
    /// A checkout of Paperclip
    #[arg(long, value_name = "DIR", requires = "node_modules")]
    paperclip: Option<PathBuf>,
    /// A `node_modules` folder that has `@paperclipai/shared`
    #[arg(long, value_name = "DIR")]
    node_modules: Option<PathBuf>,
    /// A saved `tools/list`, whose first 50 tools every provider has instead of made-up ones
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
}

pub fn table(binary: &Path, data: &Data) {
    heading(["Command", "Time", "Compared with", "Its time", "Its time over ours"]);
    if let Some((checkout, modules)) = data.paperclip.as_ref().zip(data.node_modules.as_ref()) {
        schema(binary, &checkout.canonicalize().unwrap(), &modules.canonicalize().unwrap());
    }
    parsing(binary, data.tools.as_deref());
    requests(binary);
}

fn compared(ours: &str, our_time: Duration, theirs: &str, their_time: Duration) {
    let ratio = format!("{:.2}", their_time.div_duration_f64(our_time));
    row([ours, &shown(our_time), theirs, &shown(their_time), &ratio]);
}

/// The two medians of nine runs, taken in turn.
fn in_turn(ours: &mut Command, theirs: &mut Command) -> (Duration, Duration) {
    let (ours, theirs) = (0..9).map(|_| (time(ours), time(theirs))).unzip();
    (median(ours), median(theirs))
}

fn schema(binary: &Path, checkout: &Path, modules: &Path) {
    let (bench, definitions) = (Bench::new(binary), checkout.join(DEFINITIONS));
    time(bench.command("import paperclip").arg(checkout));
    bench.run(EXEMPT_ALL);
    let validators = modules.join("@paperclipai/shared/dist/validators/app-definition.js");
    let mut node = Command::new("node");
    node.args(["--input-type=module", "-e", VALIDATE]).args([&validators, &definitions]);
    let (ours, theirs) = in_turn(&mut bench.command("check"), &mut node);
    let what =
        format!("`check` on Paperclip's {} providers", definitions.read_dir().unwrap().count());
    compared(&what, ours, "Paperclip's schema validation alone", theirs);
}

fn parsing(binary: &Path, saved: Option<&Path>) {
    let real: Option<Value> = saved.map(|file| {
        let list = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        catalog::tools::from_saved(list)
            .unwrap()
            .iter()
            .take(50)
            .map(|tool| tool.to_value())
            .collect()
    });
    let tools = move |n, version| real.clone().unwrap_or_else(|| inputs::tools(n, 50, version));
    let (servers, bench) = (Servers::start(Duration::ZERO, tools), Bench::new(binary));
    bench.import(&servers, 1_000);
    for line in ["refresh", REVIEW_ALL, EXEMPT_ALL] {
        bench.run(line);
    }
    let mut node = Command::new("node");
    node.args(["-e", PARSE]).current_dir(bench.path("ledger"));
    let (ours, theirs) = in_turn(&mut bench.command("check"), &mut node);
    compared(
        "`check` on 1,000 providers of 50 tools",
        ours,
        "Node only parsing the ledger's JSON",
        theirs,
    );
}

fn requests(binary: &Path) {
    let tools = |n, version| inputs::tools(n, 5, version);
    let (servers, bench) = (Servers::start(Duration::from_millis(50), tools), Bench::new(binary));
    bench.import(&servers, 200);
    let ours = bench.run("refresh").time;
    let (count, theirs) = servers.replay();
    let replayed = format!("The same {count} requests, one after another");
    compared("`refresh` of 200 providers, at 50 ms a request", ours, &replayed, theirs);
}
