//! Holds the commands that the manual and the help give against the program's own parser.

use catalog::cli::grammar;
use catalog::finding::Code;
use clap::error::ErrorKind;

/// What is wrong with a line of a script, in which each `catalog` command must be whole.
pub fn mistake_in_script(line: &str) -> Option<String> {
    let Ok(words) = shell_words::split(&line.replace("; catalog ", " ; catalog ")) else {
        return line.contains("catalog ").then(|| format!("{line}: a quote is not closed"));
    };
    commands(&words).find_map(|command| Some(format!("{line}: {}", parse(command).err()?)))
}

/// The same for a code span. A sentence may name a command without all of its arguments.
pub fn mistake_in_sentence(span: &str) -> Option<String> {
    use ErrorKind::*;
    let words = shell_words::split(span).ok()?;
    let has_name = |command: &&[String]| command.get(1).is_some_and(|name| !is_placeholder(name));
    let mut errors = commands(&words).filter(has_name).filter_map(|command| parse(command).err());
    let error = errors.find(|error| {
        !matches!(
            error.kind(),
            MissingRequiredArgument | MissingSubcommand | DisplayHelpOnMissingArgumentOrSubcommand
        )
    });
    Some(format!("`{span}`: {}", error?))
}

/// Each `catalog` command of a pipeline or a list, without the variables that are set for it.
fn commands(words: &[String]) -> impl Iterator<Item = &[String]> {
    let is_operator =
        |word: &String| ["|", "||", "&", "&&", ";", ">", ">>", "<"].contains(&&**word);
    words.split(is_operator).filter_map(|words| {
        let program = words.iter().position(|word| !word.contains('='))?;
        (words[program] == "catalog").then(|| &words[program..])
    })
}

/// Such as `SLUG`, `STEP=NOTE` or `…`.
fn is_placeholder(word: &str) -> bool {
    let is_capitals = word.chars().all(|c| c.is_ascii_uppercase() || "_=.".contains(c));
    word == "…" || (word.len() > 2 && is_capitals)
}

/// A command that has a placeholder is held to everything but the form of its values.
fn parse(words: &[String]) -> Result<(), clap::Error> {
    fn with_any_values(command: clap::Command) -> clap::Command {
        command.mut_subcommands(with_any_values).mut_args(|argument| {
            match argument.get_action().takes_values() {
                true => argument.value_parser(clap::value_parser!(String)),
                false => argument,
            }
        })
    }
    let is_schematic = words.iter().any(|word| is_placeholder(word));
    let grammar = if is_schematic { with_any_values(grammar()) } else { grammar() };
    match grammar.try_get_matches_from(words) {
        Err(error)
            if !matches!(error.kind(), ErrorKind::DisplayHelp | ErrorKind::DisplayVersion) =>
        {
            Err(error)
        }
        _ => Ok(()),
    }
}

#[test]
fn a_wrong_command_is_noticed() {
    for line in [
        "catalog gate",
        "catalog brand add SLUG",
        "catalog exempt tier-differs --reason Later.",
        "catalog review notes --tool get_note=sometimes",
        "catalog upgrade notes --all",
        "CATALOG_TOKEN=… catalog refresh --offline",
        "catalog check && catalog chekc",
        "catalog review notes --actions 'Read",
    ] {
        assert!(mistake_in_script(line).is_some(), "{line}");
    }
    assert_eq!(mistake_in_sentence("catalog brand add"), None);
    assert!(mistake_in_sentence("catalog review SLUG --proofs STEP=NOTE").is_some());
}

#[test]
fn every_command_has_a_summary_and_examples_that_parse() {
    grammar().debug_assert();
    for command in grammar().get_subcommands().filter(|command| command.get_name() != "help") {
        let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        assert!(command.get_about().is_some(), "{command}");
        assert!(examples.contains(&format!("catalog {command}")), "{command}");
        assert_eq!(examples.replace("\\\n", "").lines().find_map(mistake_in_script), None);
    }
}

#[test]
fn every_command_that_a_rule_recommends_parses() {
    for rule in Code::ALL.iter().map(|code| code.rule()) {
        let mut spans = rule.fix.split('`').skip(1).step_by(2);
        assert_eq!(spans.find_map(mistake_in_sentence), None);
    }
}

/// `scan` reads a gate's command line by itself, and must not take the slug for a flag's value.
#[test]
fn scan_knows_each_switch_of_the_gate() {
    let grammar = grammar();
    let flags = grammar.find_subcommand("gate").unwrap().get_arguments();
    let switches = flags.filter(|flag| matches!(flag.get_action(), clap::ArgAction::SetTrue));
    for switch in switches.map(|switch| format!("--{}", switch.get_long().unwrap())) {
        let command = ["catalog", "gate", &switch, "notes"].map(str::to_owned);
        assert!(catalog::scan::Gate::started_by(&command).is_some(), "{switch}");
    }
}
