//! Whether a tool moves money, reaches people outside, or runs what its caller supplies.

use std::cell::LazyCell;
use std::sync::LazyLock;

use crate::json::Node;
use foldhash::HashMap;

use super::description::Description;
use super::vocabulary::{Word, base_forms, is_among, is_noun, mentions, verb, words};
use crate::model::Mark;

/// A tool has the mark if one of `verbs` acts on one of `objects`. Without objects the verb is
/// enough.
struct Deed {
    mark: Mark,
    verbs: &'static str,
    objects: &'static str,
}

const fn deed(mark: Mark, verbs: &'static str, objects: &'static str) -> Deed {
    Deed { mark, verbs, objects }
}

const DEEDS: &[Deed] = &[
    deed(Mark::Money, "pay refund reimburse disburse buy sell purchase donate", ""),
    deed(
        Mark::Money,
        "create make send issue initiate execute process capture approve confirm schedule submit",
        "payment payout refund charge checkout withdrawal deposit trade purchase reimbursement \
         disbursement remittance wire ach",
    ),
    deed(
        Mark::Money,
        "send transfer move wire withdraw deposit swap convert",
        "money fund cash balance currency crypto coin usdc eth btc sol",
    ),
    deed(Mark::Money, "charge bill", "card customer account amount"),
    deed(Mark::Money, "place submit", "order bid bet"),
    deed(Mark::Money, "liquidate exercise close", "position option"),
    deed(Mark::Outbound, "tweet retweet repost crosspost broadcast reply invite", ""),
    deed(
        Mark::Outbound,
        "send resend forward",
        "email mail gmail message sms mms text dm chat notification invite invitation invoice \
         campaign newsletter reminder reply letter fax draft conversation recipient user \
         customer contact channel file photo voice",
    ),
    deed(Mark::Outbound, "post", "message tweet update status reply channel discussion"),
    deed(Mark::Outbound, "create add", "tweet reply invite invitation broadcast"),
    deed(Mark::Outbound, "start schedule launch", "campaign newsletter broadcast"),
    deed(Mark::Outbound, "make place", "call"),
    deed(
        Mark::Outbound,
        "publish",
        "post page article site website content video story documentation package release portal",
    ),
    deed(
        Mark::Executes,
        "run execute exec eval evaluate",
        "command cmd shell bash powershell terminal script code snippet sql cypher statement \
         javascript js typescript python applescript expression",
    ),
    deed(Mark::Executes, "exec eval", ""),
    deed(Mark::Executes, "run", "pod container"),
];

/// Words in a name that earn a mark only together with other signs.
const TRANSACTING: &str = "transfer order withdraw swap";
const ADDRESSING: &str = "send forward notify";
const RUNNING: &str = "run execute apply query sql cypher shell bash terminal ssh command";

/// Every word that can lead to a mark, with its deeds if it has any.
static DEEDS_BY_VERB: LazyLock<HashMap<&str, Vec<&Deed>>> = LazyLock::new(|| {
    let others = [TRANSACTING, ADDRESSING, RUNNING].into_iter().flat_map(|list| list.split(' '));
    let mut by_verb: HashMap<_, Vec<_>> = others.map(|word| (word, Vec::new())).collect();
    for deed in DEEDS {
        deed.verbs.split(' ').for_each(|verb| by_verb.entry(verb).or_default().push(deed));
    }
    by_verb
});

/// Before these a noun is only the subject of something else: `create_payment_method`.
const PAPERWORK: &str = "method link template policy rule setting config configuration webhook \
    report alert instrument term category type note review analysis scan filter";

/// Money, where a `transfer` or an `order` could as well be one of ownership or of rows.
const FINANCE: &str = "money, funds, bank, payment, amount, price, currency, wallet, buy, sell, stock, trading, shares";

/// A `code` may as well be that of a project or a country.
const SOURCE: &str = "source, python, javascript, typescript, execute, run";

const LANGUAGES: &str = "sql, cypher, graphql mutation";

/// The marks that a tool's definition suggests, if the tool changes anything at all.
pub fn of(name: &[Word], description: &Description, parameters: &Node) -> Vec<Mark> {
    // "Sends an email": the summary's verb, and the few words that it acts on.
    let lead = description.first_word();
    let object = LazyCell::new(|| {
        let rest = words(description.summary()).into_iter().skip_while(|word| word != lead).skip(1);
        let object = rest.take_while(|word| !is_among(word, "for of with that when from in on by"));
        object.take(5).collect::<Vec<_>>()
    });
    let leads: Vec<_> = base_forms(lead).collect();

    let is_action =
        |word: &Word| verb(word).is_some_and(|v| !v.also_noun || leads.contains(&word.into()));
    let is_done = |deed: &&&Deed| {
        let acts_on = |words: &[Word]| deed.objects.is_empty() || names_one(words, deed.objects);
        let is_verb = |word: &str| is_among(word, deed.verbs);
        // In `delete_reply` and `update_pay_rate`, an earlier word is the verb.
        let is_named = name.iter().position(|word| is_verb(word)).is_some_and(|at| {
            let is_joined = at > 0 && is_among(&name[at - 1], "and or");
            let is_first = !name[..at].iter().any(is_action);
            let is_paperwork = name.get(at + 1).is_some_and(|next| is_noun(next, PAPERWORK));
            (is_first || is_joined)
                && !is_paperwork
                && (acts_on(&name[..at]) || acts_on(&name[at + 1..]))
        });
        is_named || leads.iter().any(|lead| is_verb(lead)) && acts_on(&object)
    };
    let other_leads =
        leads.iter().map(|lead| &**lead).filter(|lead| !name.iter().any(|w| w == lead));
    let verbs = name.iter().map(Word::as_str).chain(other_leads);
    let deeds = verbs.filter_map(|verb| DEEDS_BY_VERB.get(verb)).flatten();
    let mut marks: Vec<_> = deeds.filter(is_done).map(|deed| deed.mark).collect();
    let forms = name.iter().flat_map(|word| word.strip_suffix('s').into_iter().chain([&**word]));
    let telling: Vec<_> = forms.filter(|word| DEEDS_BY_VERB.contains_key(word)).collect();
    let names = |list| telling.iter().any(|word| is_among(word, list));
    let transacts = names(TRANSACTING)
        && !name.iter().any(|word| is_noun(word, "cancel delete get list"))
        && mentions(description.summary(), FINANCE);
    marks.extend(transacts.then_some(Mark::Money));
    let has = |key: &&str| parameters["properties"].get(key).is_some();
    let is_addressed = || ["to", "recipient", "recipients", "email"].iter().any(has);
    marks.extend((names(ADDRESSING) && is_addressed()).then_some(Mark::Outbound));
    marks.extend(
        (!telling.is_empty() && takes_a_program(name, parameters)).then_some(Mark::Executes),
    );
    marks.sort();
    marks.dedup();
    marks
}

fn names_one(words: &[Word], objects: &str) -> bool {
    let is_paperwork = |at: usize| words.get(at).is_some_and(|word| is_noun(word, PAPERWORK));
    (0..words.len()).any(|at| is_noun(&words[at], objects) && !is_paperwork(at + 1))
}

/// A free-text argument that is run. One that is stored, as by `create_view`, does not count.
fn takes_a_program(name: &[Word], parameters: &Node) -> bool {
    let names = |list| name.iter().any(|word| is_among(word, list));
    let runs = names(RUNNING);
    runs && !names("create update save delete add set edit")
        && parameters["properties"].members().any(|(key, parameter)| {
            let about = || super::text(&parameter["description"]).to_lowercase();
            parameter.get("enum").is_none()
                && (is_among(key, "command cmd script sql statement statements")
                    || key == "code" && (!names("run") || mentions(&about(), SOURCE))
                    || key == "query" && (names("sql cypher") || mentions(&about(), LANGUAGES)))
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::tools::risk::Classifier;

    #[test]
    fn a_mark_needs_the_deed_and_not_only_the_word() {
        for (name, description, expected) in [
            ("send_payout", "", "money"),
            ("payouts_create", "", "money"),
            ("refundOrder", "", "money"),
            ("create_transfer", "Moves funds between two accounts.", "money"),
            ("settle", "Charges the customer's card.", "money"),
            ("transfer_repository", "Transfers a repository to another owner.", ""),
            ("create_payment_method", "", ""),
            ("update_pay_rate", "", ""),
            ("list_refunds", "Lists refunds.", ""),
            ("git_checkout", "Switches branches.", ""),
            ("messages_send", "", "outbound"),
            ("notify", "Sends an SMS to a phone number.", "outbound"),
            ("create_and_send_invoice", "", "outbound"),
            ("delete_reply", "Deletes a reply.", ""),
            ("send_keys", "Types into the page.", ""),
            ("create_email_template", "", ""),
            ("pods_exec", "", "executes"),
            ("repl", "Evaluates JavaScript in the page.", "executes"),
            ("run_sql", "", "executes"),
            ("run_tests", "Runs the test suite.", ""),
            ("create_script", "Creates a script.", ""),
        ] {
            let tool = json!({"name": name, "description": description});
            let marks = Classifier::default().stakes(&tool.into());
            assert_eq!(crate::text::listed(marks, 3), expected, "{name}");
        }
    }
}
