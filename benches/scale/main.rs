//! Times the real binary, and prints the tables of `docs/performance.md`.

mod bench;
mod commands;
mod inputs;
mod peers;
mod servers;

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;

use clap::Parser;

#[derive(Parser)]
struct Options {
    #[command(subcommand)]
    table: Option<Table>,
    /// Measure another build
    #[arg(long, global = true, default_value = env!("CARGO_BIN_EXE_catalog"))]
    binary: PathBuf,
    /// Cargo passes this
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(clap::Subcommand)]
enum Table {
    /// Every command, on made-up catalogs [default]
    Commands {
        /// Providers and the tools of each, such as 1000x50
        sizes: Vec<Size>,
    },
    /// `check` and `refresh` beside other programs; it needs Node
    Peers(peers::Data),
}

#[derive(Clone, Copy)]
struct Size {
    providers: usize,
    tools: usize,
}

const SIZES: [Size; 4] = [
    Size { providers: 20, tools: 20 },
    Size { providers: 1_000, tools: 50 },
    Size { providers: 10_000, tools: 5 },
    Size { providers: 1, tools: 5_000 },
];

fn main() {
    let Options { table, binary, .. } = Options::parse();
    let binary = binary.canonicalize().expect("there is no such binary");
    match table {
        Some(Table::Peers(data)) => peers::table(&binary, &data),
        Some(Table::Commands { sizes }) if !sizes.is_empty() => commands::table(&binary, &sizes),
        _ => commands::table(&binary, &SIZES),
    }
}

fn heading(cells: impl IntoIterator<Item = impl Display>) {
    let cells = Vec::from_iter(cells);
    row(&cells);
    row(cells.iter().map(|_| "---"));
}

fn row(cells: impl IntoIterator<Item = impl Display>) {
    println!("|{}", cells.into_iter().map(|cell| format!(" {cell} |")).collect::<String>());
}

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let size = text.split_once('x').and_then(|(providers, tools)| {
            Some(Self { providers: providers.parse().ok()?, tools: tools.parse().ok()? })
        });
        size.ok_or("give providers and tools, such as 1000x50")
    }
}

impl Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} × {}", self.providers, self.tools)
    }
}
