//! Every command, in the order in which a catalog's life calls for them.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::bench::{Bench, EXEMPT_ALL, Measure, REVIEW_ALL};
use crate::servers::Servers;
use crate::{Size, inputs, row};

pub fn table(binary: &Path, sizes: &[Size]) {
    let columns: Vec<_> = sizes.iter().map(|size| measure(binary, *size)).collect();
    crate::heading(["Command".to_owned()].into_iter().chain(sizes.iter().map(Size::to_string)));
    for (index, (name, _)) in columns[0].iter().enumerate() {
        let cells = columns.iter().map(|column| column[index].1.to_string());
        row([name.clone()].into_iter().chain(cells));
    }
}

fn measure(binary: &Path, Size { providers, tools }: Size) -> Vec<(String, Measure)> {
    let servers =
        Servers::start(Duration::ZERO, move |n, version| inputs::tools(n, tools, version));
    let (bench, mut rows) = (Bench::new(binary), Vec::new());
    let mut note = |name: &str, measure| {
        eprintln!("{providers}x{tools}: {name}: {measure}");
        rows.push((name.to_owned(), measure));
    };

    note("`import paperclip`", bench.import(&servers, providers));
    note("`refresh`, the first", bench.run("refresh"));
    note("`review --all`, the first", bench.run(REVIEW_ALL));
    note("`exempt --all`", bench.run(EXEMPT_ALL));
    note("`generate`, with nothing to write", bench.repeat("generate"));
    note("`check`", bench.repeat("check"));
    note("`check SLUG`", bench.repeat("check p0"));
    note("`check --online`", bench.run("check --online"));
    note("`list`", bench.repeat("list"));
    note("`list --tools`", bench.repeat("list --tools"));
    note("`lookup URL`", bench.repeat(&format!("lookup {}", servers.url(0))));
    for target in catalog::targets::ALL.iter().map(|target| target.name()) {
        note(&format!("`export {target}`"), bench.run(&format!("export {target} ../{target}")));
    }
    note("`scan`, of Claude Code's export", bench.run("scan ../claude"));
    note("`site`", bench.run("site ../site"));

    bench.commit();
    servers.change_tools();
    note("`refresh`, with a tenth of the tools changed", bench.run("refresh"));
    note("`review`, the queue", bench.repeat("review"));
    note("`diff`, of those changes", bench.run("diff HEAD"));
    note("`review --all`, of those changes", bench.run(REVIEW_ALL));

    let server =
        |n| (format!("new{n}"), json!({"type": "http", "url": servers.url(providers + n)}));
    let config = json!({"mcpServers": (0..10).map(server).collect::<Value>()});
    inputs::put(&bench.path(".."), "config.json", config);
    note("`ingest --all`, of ten more servers", bench.run("ingest ../config.json --all"));
    inputs::put(&bench.path(".."), "tools.json", inputs::tools(0, tools, 0));
    note("`classify`, of one list", bench.repeat("classify ../tools.json"));
    #[cfg(unix)]
    note("`upgrade --all`, with one package", upgrade(&bench));
    rows
}

/// A script stands in for npm, so no registry is asked.
#[cfg(unix)]
fn upgrade(bench: &Bench) -> Measure {
    use std::os::unix::fs::PermissionsExt;
    let publish = |version: &str| {
        let release =
            json!({"version": version, "dist": {"integrity": format!("sha512-{version}")}});
        inputs::put(&bench.path(".."), "bin/npm", format!("#!/bin/sh\necho '{release}'\n"));
        std::fs::set_permissions(bench.path("../bin/npm"), PermissionsExt::from_mode(0o755))
            .unwrap();
    };
    publish("1.0.0");
    let config = json!({"mcpServers": {"local": {"command": "npx", "args": ["-y", "records"]}}});
    inputs::put(&bench.path(".."), "local.json", config);
    bench.run("ingest ../local.json --all");
    publish("1.1.0");
    bench.run("upgrade --all")
}
