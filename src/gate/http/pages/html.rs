//! Renders a page. The templates are built in, since a catalog's files must not shape these pages.

use std::sync::LazyLock;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, context};
use serde::Serialize;

use super::super::rejected::Rejected;
use super::visitor::Visit;
use crate::{secrets, site, text};

/// `form-action` is left out, since browsers apply it to the redirect to a provider's sign-in.
const POLICY: &str =
    "default-src 'none'; style-src 'self'; base-uri 'none'; frame-ancestors 'none'";

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::Html);
    environment.add_filter("visible", |text: &str| text::visible(text).into_owned());
    environment.add_filter("message", |text: &str| Value::from_safe_string(site::message(text)));
    environment.add_filter("prose", |text: &str| Value::from_safe_string(site::prose(text)));
    environment.add_filter("sentence", sentence);
    for (name, text) in [
        ("layout", include_str!("templates/layout.html.jinja")),
        ("approval", include_str!("templates/approval.html.jinja")),
        ("approvals", include_str!("templates/approvals.html.jinja")),
        ("connections", include_str!("templates/connections.html.jinja")),
        ("notice", include_str!("templates/notice.html.jinja")),
    ] {
        environment.add_template(name, text).expect("the tests render each page");
    }
    environment
});

pub fn page(template: &str, visit: Option<&Visit>, page: impl Serialize) -> Response {
    let visitor = visit.map(|visit| {
        context! { user => &*visit.person.user, token => &visit.form_token, can_sign_out => visit.session.is_some() }
    });
    let context = context! { visitor, section => template, page => Serde(page) };
    match TEMPLATES.get_template(template).and_then(|template| template.render(context)) {
        Ok(html) => Html(html).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}

pub async fn protect(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
        // With `no-referrer`, a browser would not name the origin of our own forms either.
        (header::REFERRER_POLICY, "same-origin"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, text)| (name, HeaderValue::from_static(text))));
    response
}

/// A page that says one thing, in place of the one that was asked for.
#[derive(Serialize)]
pub struct Notice {
    #[serde(skip)]
    pub status: StatusCode,
    pub title: &'static str,
    pub text: String,
    /// The page at which the person can try again.
    pub retry: Option<String>,
}

impl Notice {
    pub fn new(status: StatusCode, title: &'static str, text: String) -> Self {
        Self { status, title, text, retry: None }
    }

    pub fn not_found(text: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, "Not found", text.to_owned())
    }
}

impl From<Rejected> for Notice {
    fn from(rejected: Rejected) -> Self {
        Self::new(rejected.status(), "You were not let in", sentence(&rejected.to_string()))
    }
}

impl From<anyhow::Error> for Notice {
    fn from(error: anyhow::Error) -> Self {
        let text = sentence(&format!("{error:#}"));
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "That did not work", text)
    }
}

impl IntoResponse for Notice {
    fn into_response(self) -> Response {
        (self.status, page("notice", None, &self)).into_response()
    }
}

/// One of our own error messages, as a page shows it.
pub fn sentence(message: &str) -> String {
    let mut message = secrets::redact(message).into_owned();
    // A method's name or an address at the start keeps its spelling.
    if message.split(' ').next().is_some_and(|word| word.bytes().all(|b| b.is_ascii_lowercase())) {
        message.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    }
    message + "."
}
