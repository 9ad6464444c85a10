use proptest::prelude::*;
use serde_json::json;

use super::*;

struct Folder(tempfile::TempDir, &'static str);

impl Folder {
    fn with(file: &'static str, text: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap(), file);
        folder.save(text);
        folder
    }

    fn save(&self, text: &str) {
        std::fs::write(self.0.path().join(self.1), text).unwrap();
    }

    /// The file's text once it has `parts`, each under its dotted keys.
    fn export(&self, parts: Vec<(&str, Content)>) -> Result<String> {
        let keys = |keys: &str| keys.split('.').map(str::to_owned).collect();
        let parts =
            parts.into_iter().map(|(k, content)| Part { file: self.1, keys: keys(k), content });
        let parts =
            Parts { list: "list".to_owned(), files: [self.1].into(), parts: parts.collect() };
        let store = Store::at(self.0.path());
        for (file, _) in parts.outdated(&store)? {
            std::fs::write(self.0.path().join(file.path), file.content)?;
        }
        assert!(parts.outdated(&store)?.is_empty());
        Ok(std::fs::read_to_string(self.0.path().join(self.1))?)
    }
}

fn server(command: &str) -> Vec<(&'static str, Content)> {
    vec![("servers.ours", Content::Value(json!({"command": command, "env": {"A": "b"}})))]
}

#[test]
fn a_file_is_as_it_was_once_our_parts_have_come_and_gone() {
    let json =
        "\u{feff}// Mine.\r\n{\r\n\t\"servers\": {\r\n\t\t\"mine\": 1, // Why.\r\n\t},\r\n}\r\n";
    let toml = "# Mine.\nmodel = 'x'\n\n[servers.mine] # Why.\ncommand = 'y'\n\n[other]\na = 1\n";
    for (file, text) in [("a.json", json), ("a.toml", toml)] {
        let folder = Folder::with(file, text);
        assert!(folder.export(server("first")).unwrap().contains("first"));
        assert!(!folder.export(server("second")).unwrap().contains("first"));
        assert_eq!(folder.export(Vec::new()).unwrap(), text);
    }
}

#[test]
fn comments_beside_our_parts_outlive_them() {
    for (file, ours, comment) in
        [("a.json", "\"ours\"", "// Kept.\n"), ("a.toml", "[servers.ours]", "# Kept.\n")]
    {
        let folder = Folder::with(file, "");
        let text = folder.export(server("first")).unwrap();
        folder.save(&text.replace(ours, &format!("{comment}{ours}")));
        assert!(folder.export(server("second")).unwrap().contains(comment));
        assert!(folder.export(Vec::new()).unwrap().contains(comment), "{file}");
    }
}

#[test]
fn an_item_that_was_there_before_is_not_taken_away() {
    let folder = Folder::with("a.json", r#"{"allow": ["a"]}"#);
    let item = |name| ("allow", Content::Item(json!(name)));
    folder.export(vec![item("a"), item("b")]).unwrap();
    let left: Value = serde_json::from_str(&folder.export(Vec::new()).unwrap()).unwrap();
    assert_eq!(left, json!({"allow": ["a"]}));
}

#[test]
fn what_cannot_be_edited_safely_is_refused() {
    let cases = [
        ("a.json", r#"{"servers": {"ours": {}}}"#, "`servers.ours` is taken"),
        ("a.json", r#"{"servers": []}"#, "another type"),
        ("a.json", "[]", "another type"),
        ("a.json", r#"{"servers": {}, "servers": {}}"#, "written twice"),
        ("a.json", "{\n\"key\": hunter2}", "line 2 is not valid JSON"),
        ("a.toml", "\nkey = hunter2", "line 2 is not valid TOML"),
    ];
    for (file, text, expected) in cases {
        let error = format!("{:#}", Folder::with(file, text).export(server("x")).unwrap_err());
        assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, ..crate::seeded() })]

    #[test]
    fn our_patterns_end_up_in_order_after_every_other_wildcard(
        keys in Just(vec!["*", "bash", "n_*", "n_get", "n_put"]).prop_shuffle()
    ) {
        let table: serde_json::Map<_, _> = keys.iter().map(|k| (k.to_string(), json!(1))).collect();
        let folder = Folder::with("a.json", &json!({"rules": table}).to_string());
        let ours = ["rules.n_*", "rules.n_get", "rules.n_put"];
        let text = folder.export(ours.map(|key| (key, Content::Pattern(json!(1)))).into()).unwrap();
        let places = ["\"*\"", "n_*", "n_get", "n_put"].map(|key| text.find(key).unwrap());
        prop_assert!(places.is_sorted() && text.contains("bash"), "{text}");
    }
}
