//! A first version of a provider, from a server's address and what is known of its sign-in.

use serde_json::json;
use url::Url;

use super::needs::{self, has_secret_url};
use super::pasted::{Endpoint, Server};
use crate::brand;
use crate::model::{
    Auth, AuthMode, Brand, Category, Logo, Method, Ownership, Provider, Research, SignIn, Slug,
    Status, Tier, UrlPattern, fill_slots,
};
use crate::render::{markdown, stored};
use crate::store::{Batch, paths};

/// What a person, or another catalog, says of the provider.
pub struct Draft<'a> {
    /// The product whose catalog this is.
    pub product: &'a str,
    pub name: String,
    pub description: String,
    pub categories: Vec<Category>,
    pub tier: Tier,
    pub docs: Option<String>,
}

/// The kind of sign-in that a config implies, if it shows one.
pub fn implied_auth(server: &Server) -> Option<Auth> {
    match &server.endpoint {
        _ if has_secret_url(server) => Some(Auth::None),
        Endpoint::Stdio(program) if program.keys.is_empty() => Some(Auth::None),
        Endpoint::Stdio(_) => Some(Auth::ApiKey),
        _ => server.credentials.first().map(|_| Auth::ApiKey),
    }
}

/// The pattern by which the server's URLs are recognised, if they have a fixed domain.
pub fn url_pattern(server: &Server) -> Option<String> {
    match &server.endpoint {
        Endpoint::Url(url) => Some(UrlPattern::around(url)),
        Endpoint::Template(template) => {
            let pattern = fill_slots(template.split('?').next()?, |_| "*".to_owned());
            let pattern = match pattern.split_once("/*/") {
                Some((fixed, _)) if has_secret_url(server) => format!("{fixed}/*"),
                _ => pattern,
            };
            pattern.parse::<UrlPattern>().is_ok().then_some(pattern)
        }
        Endpoint::Stdio(_) => None,
    }
}

impl Draft<'_> {
    /// A method with its defaults unsaid. `sign_in` is what a probe saw, if one was made.
    pub fn method(&self, server: &Server, auth: Auth, sign_in: Option<&SignIn>) -> Method {
        let Self { product, name, .. } = self;
        // Guidance is Markdown, and the name may be a stranger's text.
        let vendor = markdown::escape(name);
        let issuer = sign_in.and_then(|sign_in| sign_in.issuer.as_ref());
        let needs_own_client = issuer.is_some_and(|issuer| issuer.registration().is_empty());
        let (key, label, when_to_use, guidance) = match auth {
            Auth::Oauth => (
                if needs_own_client { "mcp-own-oauth" } else { "mcp-oauth" },
                format!("Sign in with {name}"),
                format!("Sign in to {name} in the browser."),
                match needs_own_client {
                    true => format!(
                        "Register an OAuth client for {product} with {vendor}, then enter its ID and secret."
                    ),
                    false => format!(
                        "Sign in to {vendor}, and approve the access that {product} asks for."
                    ),
                },
            ),
            Auth::ApiKey => (
                "mcp-api-key",
                "Use an API key".to_owned(),
                format!("Connect with an API key from {name}."),
                format!(
                    "Create a key in {vendor} that only {product} will use, and paste it here."
                ),
            ),
            Auth::None if has_secret_url(server) => (
                "generated-url",
                "Paste your MCP URL".to_owned(),
                format!("Connect with the URL that {name} generates for you."),
                format!(
                    "Create an MCP server in {vendor} and paste its whole URL. Treat that URL as a password."
                ),
            ),
            Auth::None => (
                "public-mcp",
                "Connect without signing in".to_owned(),
                format!("Use {name} without an account."),
                format!("{vendor} needs no credentials."),
            ),
        };
        let required = json!({"key": key, "auth": auth, "risk_tier": self.tier});
        let bare = serde_json::from_value(required).expect("a method needs no other keys");
        let mut method = Method { label: Some(label), when_to_use, guidance, ..bare };
        if auth == Auth::Oauth {
            method.ownership_modes = needs_own_client.then(|| vec![Ownership::Customer]);
            method.scopes =
                sign_in.map(SignIn::suggested_scopes).filter(|all| !all.is_empty()).map(Vec::from);
        } else if auth == Auth::ApiKey {
            let field = needs::key_field("authorization".to_owned(), format!("{name} API key"));
            method.credential_fields = Some(vec![field]);
        }
        needs::add(&mut method, server);
        method
    }

    pub fn provider(&self, server: &Server, methods: Vec<Method>) -> Provider {
        Provider {
            name: self.name.clone(),
            description: self.description.clone(),
            categories: self.categories.clone(),
            url_patterns: url_pattern(server).into_iter().collect(),
            docs_url: self.docs.clone(),
            methods,
            ..Provider::default()
        }
    }

    /// The research row that goes with a drafted provider; `None` without documentation.
    pub fn research(&self, provider: &Provider, server: &Server) -> Option<Research> {
        let methods = provider.clone().with_defaults().methods;
        let auth_mode = AuthMode::of(&methods);
        let origin = || {
            let origin = Url::parse(&url_pattern(server)?).ok()?.join("/").ok()?;
            Some(origin.to_string()).filter(|origin| !origin.contains('*'))
        };
        let keys = json!({
            "status": Status::SelfServe,
            "docs_url": self.docs.as_ref()?,
            "server_url": methods.first()?.server_url.clone().or_else(origin),
            "auth_mode": auth_mode,
            "prerequisite": match auth_mode {
                AuthMode::Public => "Nothing: the server takes no credentials.".to_owned(),
                _ => format!("An account with {}.", self.name),
            },
            "risk_tier": self.tier,
        });
        Some(serde_json::from_value(keys).expect("these are a research row's keys"))
    }
}

/// Adds a brand whose logo is a monogram of `name`.
pub fn placeholder_brand(batch: &mut Batch, slug: &Slug, name: &str) -> anyhow::Result<()> {
    let monogram = brand::monogram(name);
    let file = format!("{slug}.svg").parse().expect("a slug makes a file name");
    let logo = Logo { placeholder: true, ..Logo::new(file, Some(monogram.as_bytes())) };
    batch.write(paths::artwork(slug, &logo.file), monogram);
    stored::brand(batch, slug, &Brand::new(logo))
}
