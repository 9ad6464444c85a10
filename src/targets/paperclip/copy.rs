//! Heuristics about the words that users read. None of these is an error.

use crate::finding::Code;
use crate::model::{Auth, Mode, Risk};
use crate::review::MethodStatus;
use crate::rules::{Found, Subject};
use crate::store::MethodEntry;

const PROMISES: [&str; 6] = ["require", "need", "must be", "always ask", "only after", "wait for"];
const SAFEGUARDS: [&str; 4] = ["approval", "approved", "confirmation", "confirmed"];
const ACTIONS: [&str; 9] =
    ["action", "write", "creation", "payment", "deletion", "change", "call", "tool", "sending"];

/// Each is the stem of a danger that someone about to paste a key should hear of.
const DANGERS: [&str; 12] = [
    "permanent",
    "irreversib",
    "destructive",
    "delet",
    "billable",
    "credits",
    "financial",
    "payment",
    "production",
    "ask first",
    "unscoped",
    "full access",
];

const REVIEWER_NOTES: [&str; 5] = ["none:", "n/a", "todo", "tbd", "unknown:"];

pub fn provider(subject: &Subject, found: &mut Found) {
    let Some(provider) = &subject.entry.provider else { return };
    if provider.description.starts_with("Connect ") && provider.description.ends_with("MCP server.")
    {
        let message = "the description does not say what agents can do";
        found.push(provider.flag(Code::CopyStock, "/description", message));
    }
    let unlabelled = subject.entry.methods().filter(|method| method.label.is_none());
    for method in unlabelled.filter(|_| provider.methods.len() > 1) {
        found.push(method.flag(Code::LabelMissing, "label", "this method has no label"));
    }
}

pub fn promises(status: &MethodStatus, found: &mut Found) {
    let method = status.method.declared;
    let mut writes = status.tools_in_force().filter(|(_, tool)| tool.risk > Risk::Read).peekable();
    if writes.peek().is_some() && writes.all(|(_, tool)| tool.mode != Mode::Allow) {
        return;
    }
    let warnings = method.warnings.iter().flatten().enumerate();
    let mut texts = (warnings.map(|(index, text)| (format!("warnings/{index}"), text))).chain([
        ("guidance".to_owned(), &method.guidance),
        ("when_to_use".to_owned(), &method.when_to_use),
    ]);
    if let Some((key, _)) = texts.find(|(_, text)| promises_approval(text)) {
        let message = "this text promises approval, but Paperclip starts every action allowed";
        found.push(status.method.flag(Code::CopyPromisesApproval, &key, message));
    }
}

fn promises_approval(text: &str) -> bool {
    text.to_lowercase().split(['.', ';']).any(|clause| {
        let has = |words: &[&str]| words.iter().any(|word| clause.contains(word));
        has(&SAFEGUARDS) && has(&PROMISES) && has(&ACTIONS) && !has(&["set ", "admin", "not "])
    })
}

/// What someone sees on the form where they paste a key.
pub fn key_form(method: MethodEntry, found: &mut Found) {
    if method.auth != Auth::ApiKey || !method.gives_tools() {
        return;
    }
    if method
        .console_links
        .as_ref()
        .is_some_and(|links| links.keys.is_some() && links.keys == links.docs)
    {
        let message = "the link for getting a key is the documentation link";
        found.push(method.flag(Code::KeyLinkGeneric, "console_links/keys", message));
    }

    let mut shown = String::new();
    for (index, field) in method.credential_fields.iter().flatten().enumerate() {
        let help = field.help.as_deref().unwrap_or_default().trim().to_lowercase();
        let key = format!("credential_fields/{index}/help");
        if help.is_empty() && field.is_secret() {
            let message = "the key field does not say which permissions the key needs";
            found.push(method.flag(Code::KeyHelpMissing, &key, message));
        } else if REVIEWER_NOTES.iter().any(|note| help.starts_with(note)) {
            let message = "a reviewer's note is shown to users as key help";
            found.push(method.flag(Code::CopyReviewerNote, &key, message));
        }
        shown += &help;
    }

    let is_hidden = |warning: &String| {
        let warning = warning.to_lowercase();
        let mut dangers = DANGERS.iter().filter(|danger| warning.contains(*danger)).peekable();
        // A promise that Paperclip does not keep has a rule of its own, and is not to be repeated.
        !promises_approval(&warning)
            && dangers.peek().is_some()
            && !dangers.any(|danger| shown.contains(danger))
    };
    if let Some(index) = method.warnings.iter().flatten().position(is_hidden) {
        let message = "this safety advice is not on the key form, which shows no warnings";
        found.push(method.flag(Code::AdviceHidden, &format!("warnings/{index}"), message));
    }
}
