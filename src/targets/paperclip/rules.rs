//! What only Paperclip needs of a catalog: its schema, its store's copy and artwork, its ledgers.

use std::sync::LazyLock;

use jsonschema::Validator;
use jsonschema::error::ValidationErrorKind as Kind;
use serde_json::{Value, json};

use super::shape::{SCHEMA, Shape};
use super::{copy, definition, invariants, limits};
use crate::finding::{Code, Finding};
use crate::model::{Config, PassThrough, UrlPattern};
use crate::review::{MethodStatus, ProviderStatus, gaps, gaps_for_store};
use crate::rules::{Found, Rules, Subject, artwork, research, urls};
use crate::store::Source;
use crate::text;

pub const RULES: Rules = Rules {
    of_entries: &[
        artwork::check,
        copy::provider,
        invariants::router,
        passed_through,
        research::check,
        schema,
        urls::unmatched,
        wildcard_hosts,
    ],
    of_methods: &[copy::key_form, invariants::method, limits::explain],
    of_tool_methods: &[copy::promises, statement],
};

/// In draft 7, since a later draft takes longer to load.
pub static VALIDATOR: LazyLock<Validator> =
    LazyLock::new(|| jsonschema::draft7::new(&SCHEMA).expect("it is a schema"));

/// A catalog that is kept for other targets can have reviews that say too little for the ledger.
fn statement(status: &MethodStatus, found: &mut Found) {
    let (method, Some(review)) = (status.method, status.review) else { return };
    let reported = gaps(method, review);
    for gap in gaps_for_store(review).into_iter().filter(|gap| !reported.contains(gap)) {
        let message = format!("for Paperclip, the review must give {}", gap.wanted());
        let help = format!("{} --{gap} …", method.command("review"));
        found.push(method.flag(Code::ReviewIncomplete, "key", message).help(help));
    }
}

fn schema(subject: &Subject, found: &mut Found) {
    let Some(status @ ProviderStatus { entry, provider, .. }) = subject.status else { return };
    let definition = definition::known(status);
    if !VALIDATOR.is_valid(definition) {
        for error in VALIDATOR.iter_errors(definition) {
            let keys = error.instance_path().as_str().split('/').filter(|key| *key != "defaults");
            let pointer = keys.map(definition::our_key).collect::<Vec<_>>().join("/");
            let mut keys = pointer.rsplit('/').filter(|key| key.parse::<usize>().is_err());
            let key = keys.next().unwrap_or_default();
            let is_blank = error.instance().as_str().is_some_and(|text| text.trim().is_empty());
            let message = match error.kind() {
                Kind::Pattern { .. } if is_blank => format!("`{key}` cannot be blank"),
                Kind::MinItems { .. } => format!("`{key}` cannot be empty"),
                _ => error.masked_with(format!("`{key}`")).to_string(),
            };
            let finding = provider.flag(Code::DefinitionInvalid, &pointer, message);
            let is_within = |index: usize| pointer.starts_with(&format!("/methods/{index}/"));
            found.push(match entry.methods().find(|method| is_within(method.index)) {
                Some(method) => method.claim(finding),
                None => finding,
            });
        }
    }
    let (_, refused) = definition::whole(status);
    found.extend(refused.iter().map(|(table, place)| not_unknown(provider, table, place)));
}

fn not_unknown<T>(file: &Source<T>, table: &str, place: &str) -> Finding {
    let message = format!("`{place}` cannot be passed through: it is known, or its place is not");
    file.flag(Code::FileInvalid, table, message)
        .help("use the file's own key for it, or correct it")
}

/// Nothing checks what is passed through, so each is pointed out.
fn note<T>(file: &Source<T>, table: &str, kept: &PassThrough) -> Option<Finding> {
    let places = (!kept.is_empty()).then(|| text::quoted(kept.keys()))?;
    let message = format!("exported unchecked, since this program does not know it: {places}");
    Some(file.flag(Code::PassedThrough, table, message).about(json!(kept)))
}

pub fn ledger_headers(config: &Source<Config>) -> Found {
    let headers = &config.paperclip;
    let tables = [
        ("/paperclip/research_pass_through", &headers.research_pass_through),
        ("/paperclip/reviews_pass_through", &headers.reviews_pass_through),
        ("/paperclip/manifest_pass_through", &headers.manifest_pass_through),
    ];
    tables.into_iter().filter_map(|(table, kept)| note(config, table, kept)).collect()
}

fn passed_through(subject: &Subject, found: &mut Found) {
    fn of_row<T>(file: &Source<T>, table: &str, kept: &PassThrough, row: &str) -> Found {
        let refused = Shape::named(row).restore(&mut Value::Object(Default::default()), kept);
        let refused = refused.into_iter().map(|place| not_unknown(file, table, place));
        refused.chain(note(file, table, kept)).collect()
    }

    let entry = subject.entry;
    found.extend(entry.provider.iter().filter_map(|f| note(f, "/pass_through", &f.pass_through)));
    for method in entry.methods() {
        let table = format!("/methods/{}/pass_through", method.index);
        found.extend(note(method.provider, &table, &method.pass_through).map(|f| method.claim(f)));
        if let Some(review) = &method.records.review {
            let of_review = of_row(review, "/pass_through", &review.pass_through, "reviewRow");
            found.extend(of_review.into_iter().map(|finding| method.claim(finding)));
        }
    }
    if let Some(row) = &entry.research {
        found.extend(of_row(row, "/pass_through", &row.pass_through, "researchRow"));
    }
    if let Some(brand) = &entry.brand {
        let kept = &brand.manifest.pass_through;
        found.extend(of_row(brand, "/manifest/pass_through", kept, "brandRow"));
    }
}

fn wildcard_hosts(subject: &Subject, found: &mut Found) {
    let Some(provider) = &subject.entry.provider else { return };
    let patterns = provider.url_patterns.iter().enumerate();
    for (index, text) in patterns.filter(|(_, text)| text.contains("://*.")) {
        if text.parse::<UrlPattern>().is_ok() {
            let pose = text.replacen("*.", "any.example/x.", 1);
            let message = format!("`{text}` also matches `{pose}` in Paperclip's matcher");
            let pointer = format!("/url_patterns/{index}");
            found.push(provider.flag(Code::PatternWildcardHost, &pointer, message));
        }
    }
}
