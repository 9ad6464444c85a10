//! Leads people to the gate's pages: with links in what an agent is told, and by a webhook.
//!
//! A link names no user and holds no secret. A page acts for whoever has signed in to it.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde::Serialize;
use url::Url;

use super::state::Approval;
use super::{Gate, MethodName};
use crate::net::Request;
use crate::text;

/// The wait before each further attempt to deliver an announcement.
const PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(20)];

pub struct Portal {
    /// The gate's address as people reach it, without a final slash.
    pub origin: String,
    /// It may hold a secret, so no message repeats it.
    pub webhook: Option<Url>,
}

impl Portal {
    pub(super) fn connection(&self, name: &MethodName) -> String {
        format!("{}{}", self.origin, connection_path(name))
    }

    pub(super) fn approval(&self, approval: &Approval) -> String {
        format!("{}{}", self.origin, approval_path(approval))
    }
}

pub(super) fn connection_path(name: &MethodName) -> String {
    format!("/connections/{name}")
}

pub(super) fn approval_path(approval: &Approval) -> String {
    format!("/approvals/{}", approval.id)
}

#[derive(Serialize)]
struct Announcement<'a> {
    version: u8,
    event: &'static str,
    /// What a chat service shows.
    text: String,
    link: &'a str,
    approval: &'a str,
    user: &'a str,
    provider: &'a str,
    method: &'a str,
    tool: &'a str,
    expires: Timestamp,
}

impl Gate {
    /// Tells the webhook of a call that was just held. The call does not wait for that.
    pub(super) fn announce_held(self: &Arc<Self>, approval: &Approval) {
        let Some(portal @ Portal { webhook: Some(url), .. }) = &self.settings.portal else {
            return;
        };
        let (subject, link) = (&approval.subject, &portal.approval(approval));
        let (user, tool, provider) = (&subject.user, &subject.tool, &subject.provider);
        let announcement = Announcement {
            version: 1,
            event: "held",
            text: format!(
                "A call of {} on {provider} by {} awaits approval: {link}",
                quoted_for_chat(tool),
                quoted_for_chat(user)
            ),
            link,
            approval: &approval.id,
            user,
            provider,
            method: &subject.method,
            tool,
            expires: approval.expires,
        };
        let body = serde_json::to_vec(&announcement).ok();
        let request = Request { body, ..Request::once(Method::POST, url.clone()) };
        let request = request.header(CONTENT_TYPE, "application/json");
        self.tasks.spawn(self.clone().deliver(request, approval.id.clone()));
    }

    async fn deliver(self: Arc<Self>, request: Request, approval: String) {
        let mut pauses = PAUSES.into_iter();
        loop {
            let why = match self.client.send(request.clone()).await.map(|reply| reply.status()) {
                Ok(status) if status.is_success() => return,
                Ok(status) => format!("it answers {status}"),
                Err(error) => error.to_string(),
            };
            match pauses.next() {
                Some(pause) if self.serves_after(pause).await => {}
                _ => {
                    return self
                        .warn(format!("the webhook was not told of approval {approval}: {why}"));
                }
            }
        }
    }
}

/// `name` as code, with none of the characters that start a link or a mention there.
fn quoted_for_chat(name: &str) -> String {
    format!("`{}`", text::shorten(&text::visible(name), 100).replace(['`', '<', '>', '&'], "_"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_mention_or_link() {
        assert_eq!(quoted_for_chat("a@example.com"), "`a@example.com`");
        assert_eq!(quoted_for_chat("`<!channel>\n"), "`__!channel_\\n`");
    }
}
