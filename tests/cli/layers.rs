//! The modules import in one direction.

use std::path::Path;

use crate::support::contents;

#[test]
fn a_module_imports_only_from_those_listed_before_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let lib = std::fs::read_to_string(source.join("lib.rs")).unwrap().replace('\r', "");
    let declared = regex::Regex::new(r"pub mod (\w+);").unwrap();
    let names =
        |layer| declared.captures_iter(layer).map(|found| found.extract::<1>().1[0]).collect();
    let layers: Vec<Vec<&str>> = lib.split("\n\n").map(names).collect();
    let layer_of = |name: &str| layers.iter().position(|layer| layer.contains(&name));

    let imported = regex::Regex::new(r"crate::(\w+|\{[^;]*)").unwrap();
    let mut upward = Vec::new();
    for (path, text) in contents(&source) {
        let own = path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        let (Some(own_layer), Ok(text)) = (layer_of(own), String::from_utf8(text)) else {
            continue;
        };
        let words = imported.captures_iter(&text).map(|found| found.extract::<1>().1[0]);
        for name in words.flat_map(|words| words.split(|c: char| !c.is_alphanumeric())) {
            if name != own && layer_of(name).is_some_and(|layer| layer >= own_layer) {
                upward.push(format!("{} imports {name}", path.display()));
            }
        }
    }
    assert!(layer_of("cli") > layer_of("model") && layer_of("model").is_some());
    assert_eq!(upward, [""; 0]);
}
