//! Who may use a provider, and who may approve its calls.

use std::fmt::{self, Display};
use std::str::FromStr;

use super::identity::Caller;
use crate::gate::state::{Ruling, Subject};
use crate::model::Slug;

/// `[PROVIDER=]TERM[|TERM…]`. It holds for a caller who meets any of its terms.
#[derive(Clone, Debug)]
pub struct Rule {
    /// `None` for a rule about every provider.
    pub provider: Option<Slug>,
    any_of: Vec<Term>,
}

#[derive(Clone, Debug)]
enum Term {
    Scope(String),
    Group(String),
    User(String),
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A group's own name may have a `=`, as one from LDAP does.
        let (provider, terms) = match text.split_once('=') {
            Some((provider, terms)) if !provider.contains(':') => (Some(provider.parse()?), terms),
            _ => (None, text),
        };
        Ok(Self { provider, any_of: terms.split('|').map(str::parse).collect::<Result<_, _>>()? })
    }
}

impl FromStr for Term {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_scope =
            |name: &str| name.bytes().all(|b| b.is_ascii_graphic() && !b"\"\\".contains(&b));
        match text.trim().split_once(':').filter(|(_, name)| !name.is_empty()) {
            Some((_, name))
                if [",scope:", ",group:", ",user:"].iter().any(|next| name.contains(next)) =>
            {
                Err("put `|` between alternatives, or repeat the flag to require both".to_owned())
            }
            Some(("scope", name)) if is_scope(name) => Ok(Self::Scope(name.to_owned())),
            Some(("scope", _)) => Err("a scope is one word, without quotes".to_owned()),
            Some(("group", name)) => Ok(Self::Group(name.to_owned())),
            Some(("user", name)) => Ok(Self::User(name.to_owned())),
            _ => {
                Err("expected `scope:NAME`, `group:NAME` or `user:NAME`, perhaps after `PROVIDER=`"
                    .to_owned())
            }
        }
    }
}

impl Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = self.any_of.iter().map(|term| match term {
            Term::Scope(name) => format!("the scope `{name}`"),
            Term::Group(name) => format!("the group `{name}`"),
            Term::User(name) => format!("the user name `{name}`"),
        });
        f.write_str(&Vec::from_iter(words).join(" or "))
    }
}

impl Rule {
    fn holds_for(&self, caller: &Caller) -> bool {
        self.any_of.iter().any(|term| match term {
            Term::Scope(name) => caller.scopes.contains(name),
            Term::Group(name) => caller.groups.contains(name),
            Term::User(name) => *caller.user == **name,
        })
    }

    /// The scope that a client should ask for in order to meet the rule, if one would.
    pub(super) fn scope(&self) -> Option<&String> {
        self.any_of.iter().find_map(|term| match term {
            Term::Scope(name) => Some(name),
            _ => None,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum SelfApproval {
    Allowed,
    Forbidden,
}

/// Every rule that is about a provider has to hold.
pub struct Permissions {
    pub to_use: Vec<Rule>,
    /// Where there is none, each user approves their own calls.
    pub to_approve: Vec<Rule>,
    pub self_approval: SelfApproval,
}

fn about<'a>(rules: &'a [Rule], provider: &'a str) -> impl Iterator<Item = &'a Rule> {
    rules.iter().filter(move |rule| rule.provider.as_deref().is_none_or(|own| own == provider))
}

fn scopes<'a>(rules: impl IntoIterator<Item = &'a Rule>) -> Vec<String> {
    let scopes = rules.into_iter().filter_map(Rule::scope).cloned();
    std::collections::BTreeSet::from_iter(scopes).into_iter().collect()
}

impl Permissions {
    /// The scopes that an agent's token needs for `provider`; without one, for every provider.
    pub(super) fn scopes_to_use(&self, provider: Option<&Slug>) -> Vec<String> {
        scopes(about(&self.to_use, provider.map_or("", |slug| slug)))
    }

    pub fn scopes_to_approve(&self) -> Vec<String> {
        scopes(&self.to_approve)
    }

    /// The first rule that keeps `caller` from using `provider`.
    pub(super) fn obstacle<'a>(&'a self, caller: &Caller, provider: &'a str) -> Option<&'a Rule> {
        about(&self.to_use, provider).find(|rule| !rule.holds_for(caller))
    }

    /// A scope is asked of an agent's token. A person at a page has none, and calls nothing.
    pub(super) fn may_connect(&self, person: &Caller, provider: &str) -> bool {
        about(&self.to_use, provider).all(|rule| rule.scope().is_some() || rule.holds_for(person))
    }

    fn is_approver(&self, person: &Caller, provider: &str) -> bool {
        let mut rules = about(&self.to_approve, provider).peekable();
        // Someone who may use no provider at all is a stranger, whatever else the issuer gave them.
        self.may_connect(person, "")
            && rules.peek().is_some()
            && rules.all(|rule| rule.holds_for(person))
    }

    pub(super) fn may_see(&self, person: &Caller, call: &Subject) -> bool {
        *person.user == *call.user || self.is_approver(person, &call.provider)
    }

    /// Why `person`, who may see `call`, cannot give it this ruling. Anyone may withdraw their own.
    pub(super) fn objection(
        &self,
        person: &Caller,
        call: &Subject,
        ruling: Ruling,
    ) -> Option<String> {
        if ruling == Ruling::Deny {
            return None;
        }
        if *person.user == *call.user && self.self_approval == SelfApproval::Forbidden {
            return Some(match about(&self.to_approve, &call.provider).next() {
                Some(_) => "Someone else has to approve your own call.".to_owned(),
                None => "This provider has no approver, so only the gate's operator can approve your call.".to_owned(),
            });
        }
        let unmet = about(&self.to_approve, &call.provider).find(|rule| !rule.holds_for(person));
        unmet.map(|rule| format!("Only someone with {rule} can approve this call."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn caller(user: &str, groups: &[&str]) -> Caller {
        let groups = groups.iter().map(|group| (*group).to_owned()).collect();
        Caller { user: user.into(), scopes: vec!["mcp:use".to_owned()], groups }
    }

    fn rules(texts: &[&str]) -> Vec<Rule> {
        texts.iter().map(|text| text.parse().unwrap()).collect()
    }

    #[test]
    fn every_rule_must_hold_and_any_term_meets_a_rule() {
        let to_use = rules(&["scope:mcp:use", "notes=group:cn=eng,ou=x|user:bot"]);
        let permissions =
            Permissions { to_use, to_approve: vec![], self_approval: SelfApproval::Allowed };
        let may_use = |caller: &Caller, provider| permissions.obstacle(caller, provider).is_none();
        assert!(may_use(&caller("a", &[]), "other") && !may_use(&caller("a", &[]), "notes"));
        assert!(
            may_use(&caller("a", &["cn=eng,ou=x"]), "notes")
                && may_use(&caller("bot", &[]), "notes")
        );
        assert!(!may_use(&Caller { scopes: vec![], ..caller("bot", &[]) }, "notes"));
        for wrong in [
            "",
            "eng",
            "group:",
            "notes=",
            "Notes=group:a",
            "scope:a b",
            "group:a|",
            "group:a,group:b",
        ] {
            assert!(wrong.parse::<Rule>().is_err(), "{wrong}");
        }
    }

    #[test]
    fn an_approver_is_one_only_for_the_providers_of_their_rule() {
        let (to_use, to_approve) = (vec![], rules(&["notes=group:leads"]));
        let permissions = Permissions { to_use, to_approve, self_approval: SelfApproval::Allowed };
        let may_approve = |person: &Caller, provider: &str| {
            let call =
                Subject { user: "a".into(), provider: provider.into(), ..Subject::default() };
            permissions.may_see(person, &call)
                && permissions.objection(person, &call, Ruling::Approve).is_none()
        };
        let (owner, lead) = (caller("a", &[]), caller("b", &["leads"]));
        assert_eq!([may_approve(&owner, "notes"), may_approve(&lead, "notes")], [false, true]);
        assert_eq!([may_approve(&owner, "other"), may_approve(&lead, "other")], [true, false]);
    }
}
