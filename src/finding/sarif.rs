//! Findings as SARIF 2.1.0, for code scanning.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{Code, Finding};

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// One run, with sentences on how much was `seen`. `prefix` leads from the repository's root to
/// the catalog. Exempted findings are left out, since GitHub opens an alert for a suppressed one.
pub fn render(findings: &[Finding], seen: &[String], prefix: &str) -> Value {
    let findings: Vec<_> = findings.iter().filter(|finding| !finding.exempt).collect();
    let seen = seen.iter().map(|sentence| json!({"level": "note", "message": message(sentence)}));
    let mut codes: Vec<_> = findings.iter().map(|finding| finding.code).collect();
    codes.sort();
    codes.dedup();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "catalog",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": codes.into_iter().map(rule).collect::<Value>(),
            }},
            "invocations": [{
                "executionSuccessful": true,
                "toolExecutionNotifications": seen.collect::<Value>(),
            }],
            "results": findings.iter().map(|finding| result(finding, prefix)).collect::<Value>(),
        }],
    })
}

fn rule(code: Code) -> Value {
    let rule = code.rule();
    json!({
        "id": code,
        "shortDescription": {"text": rule.what},
        "fullDescription": {"text": rule.why},
        "help": {"text": rule.fix},
        "defaultConfiguration": {"level": rule.level},
    })
}

fn result(finding: &Finding, prefix: &str) -> Value {
    let file = prefix.to_owned() + finding.file.as_deref().unwrap_or("catalog.toml");
    json!({
        "ruleId": finding.code,
        "level": finding.level,
        "message": message(&finding.full_text()),
        "locations": [{"physicalLocation": {
            "artifactLocation": {"uri": utf8_percent_encode(&file, ESCAPED_IN_PATHS).to_string()},
            "region": {"startLine": finding.line.unwrap_or(1)},
        }}],
    })
}

/// SARIF reads `[text](target)` as a link, and braces as placeholders.
fn message(text: &str) -> Value {
    let text = text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}");
    json!({"text": text})
}
