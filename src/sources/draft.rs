//! A first version of a provider, from a server's address and what is known of its sign-in.

use serde_json::{Value, json};
use url::Url;

use super::needs;
use super::pasted::{Endpoint, Location, Server};
use crate::brand;
use crate::model::{
    Auth, AuthMode, Brand, Category, KeyPlacement, Logo, Method, MethodKey, Provider, Research,
    SignIn, Slug, Status, Tier, UrlPattern, fill_slots, slots,
};
use crate::render::{markdown, stored};
use crate::store::{Batch, paths};

/// What a person, or another catalog, says of the provider.
pub struct Draft<'a> {
    pub product: &'a str,
    pub name: &'a str,
    pub tier: Tier,
    pub docs: Option<&'a str>,
}

/// The kind of sign-in that a config implies, if it shows one.
pub fn implied_auth(server: &Server) -> Option<Auth> {
    match (&server.endpoint, &server.credential) {
        _ if has_secret_url(server) => Some(Auth::None),
        (Endpoint::Stdio(_), _) => Some(key_placement(server).map_or(Auth::None, |_| Auth::ApiKey)),
        (_, credential) => credential.as_ref().map(|_| Auth::ApiKey),
    }
}

fn has_secret_url(server: &Server) -> bool {
    server.credential.as_ref().is_some_and(|credential| credential.location == Location::Path)
}

fn key_placement(server: &Server) -> Option<KeyPlacement> {
    needs::keys(server).into_iter().next().map(|key| key.placement)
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
                "key_placement": key_placement(server).unwrap_or_else(KeyPlacement::bearer),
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
        keys["sse"] = server.is_sse.into();
        address(&mut keys, server);
        let mut method = serde_json::from_value(keys).expect("these are a method's keys");
        needs::add(&mut method, server);
        method
    }

    pub fn provider(
        &self,
        description: &str,
        categories: Vec<Category>,
        server: &Server,
        method: Method,
    ) -> Provider {
        Provider {
            name: self.name.to_owned(),
            description: description.to_owned(),
            categories,
            url_patterns: url_pattern(server).into_iter().collect(),
            docs_url: self.docs.map(str::to_owned),
            methods: vec![method],
            ..Provider::default()
        }
    }

    /// The research row that goes with a drafted provider; `None` without documentation.
    pub fn research(&self, provider: &Provider, server: &Server) -> Option<Research> {
        let methods = provider.clone().with_defaults().methods;
        let auth_mode = AuthMode::of(&methods);
        let origin = || {
            Url::parse(&url_pattern(server)?)
                .ok()?
                .join("/")
                .ok()
                .filter(|u| !u.as_str().contains('*'))
        };
        let keys = json!({
            "status": Status::SelfServe,
            "docs_url": self.docs?,
            "server_url": methods.first()?.server_url.clone().or_else(|| Some(origin()?.into())),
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

fn address(keys: &mut Value, server: &Server) {
    match &server.endpoint {
        Endpoint::Url(url) => keys["server_url"] = json!(url),
        Endpoint::Template(_) if has_secret_url(server) => keys["generated_url"] = true.into(),
        Endpoint::Template(template) => {
            let names: std::collections::BTreeSet<_> = slots(template).collect();
            let field =
                |name| json!({"key": name, "label": name, "required": true, "placeholder": name});
            keys["server_url_template"] = json!(template);
            keys["tenant_fields"] = names.into_iter().map(field).collect();
        }
        Endpoint::Stdio(_) => {}
    }
}

/// The key under which a second method of the same kind is filed.
pub fn numbered(key: &MethodKey, number: usize) -> MethodKey {
    format!("{key}-{number}").parse().expect("drafted keys are short")
}

/// Adds a brand whose logo is a monogram of `name`.
pub fn placeholder_brand(batch: &mut Batch, slug: &Slug, name: &str) -> anyhow::Result<()> {
    let monogram = brand::monogram(name);
    let file = format!("{slug}.svg").parse().expect("a slug makes a file name");
    let logo = Logo { placeholder: true, ..Logo::new(file, Some(monogram.as_bytes())) };
    batch.write(paths::artwork(slug, &logo.file), monogram);
    stored::brand(batch, slug, &Brand::new(logo))
}
