//! A first version of a provider, from a server's address and what is known of its sign-in.

use serde_json::json;
use url::Url;

use super::needs::{self, has_secret_url};
use super::pasted::{Endpoint, Server};
use crate::brand;
use crate::model::{
    Auth, AuthMode, Brand, Category, Logo, Method, Provider, Research, SignIn, Slug, Status, Tier,
    UrlPattern, fill_slots,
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
        let mut keys = match auth {
            Auth::Oauth => {
                let issuer = sign_in.and_then(|sign_in| sign_in.issuer.as_ref());
                let registers = issuer.is_none_or(|issuer| !issuer.registration().is_empty());
                json!({
                    "key": if registers { "mcp-oauth" } else { "mcp-own-oauth" },
                    "label": format!("Sign in with {name}"),
                    "ownership_modes": (!registers).then_some(["customer"]),
                    "scopes": sign_in.map(SignIn::suggested_scopes).filter(|s| !s.is_empty()),
                    "when_to_use": format!("Sign in to {name} in the browser."),
                    "guidance": match registers {
                        true => format!("Sign in to {vendor}, and approve the access that {product} asks for."),
                        false => format!("Register an OAuth client for {product} with {vendor}, then enter its ID and secret."),
                    },
                })
            }
            Auth::ApiKey => json!({
                "key": "mcp-api-key",
                "label": "Use an API key",
                "when_to_use": format!("Connect with an API key from {name}."),
                "guidance": format!("Create a key in {vendor} that only {product} will use, and paste it here."),
                "credential_fields": [{
                    "key": "authorization",
                    "label": format!("{name} API key"),
                    "placeholder": "Paste the key",
                    "help": "Give the key only the permissions that your agents need.",
                }],
            }),
            Auth::None if has_secret_url(server) => json!({
                "key": "generated-url",
                "label": "Paste your MCP URL",
                "when_to_use": format!("Connect with the URL that {name} generates for you."),
                "guidance": format!("Create an MCP server in {vendor} and paste its whole URL. Treat that URL as a password."),
            }),
            Auth::None => json!({
                "key": "public-mcp",
                "label": "Connect without signing in",
                "when_to_use": format!("Use {name} without an account."),
                "guidance": format!("{vendor} needs no credentials."),
            }),
        };
        keys["auth"] = json!(auth);
        keys["risk_tier"] = json!(self.tier);
        let mut method = serde_json::from_value(keys).expect("these are a method's keys");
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
