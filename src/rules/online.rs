//! The rules that need today's date or the network's answers, which their caller brings.

use std::collections::BTreeMap;

use crate::finding::{Code, Finding};
use crate::model::{Config, Date};
use crate::store::MethodEntry;

pub fn expired_review(method: MethodEntry, config: &Config, today: &Date) -> Option<Finding> {
    let review = method.records.review.as_ref()?;
    let (age, limit) = (today.days_since(&review.date), config.max_review_age_days);
    (age > i64::from(limit)).then(|| {
        let message = format!("the review is {age} days old, and the limit is {limit}");
        let help =
            format!("read the evidence again, then run `{} --renew`", method.command("review"));
        method.claim(review.flag(Code::ReviewExpired, "/date", message)).help(help)
    })
}

/// `dead` maps each dead link to what happened when it was tried.
pub fn dead_evidence(method: MethodEntry, dead: &BTreeMap<&str, String>) -> Vec<Finding> {
    let Some(review) = &method.records.review else { return Vec::new() };
    let flag = |(index, link): (usize, &String)| {
        let message = format!("{link} is dead: {}", dead.get(link.as_str())?);
        Some(method.claim(review.flag(Code::EvidenceDead, &format!("/evidence/{index}"), message)))
    };
    review.evidence.iter().enumerate().filter_map(flag).collect()
}
