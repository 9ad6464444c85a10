//! What was observed, against the provider file and against what the review accepted.

use std::collections::BTreeSet;

use super::Found;
use super::research::same_url;
use crate::finding::Code;
use crate::links::host;
use crate::model::{Auth, Issuer, Ownership, Registration, SignIn};
use crate::review::{MethodStatus, tools_listed_elsewhere};
use crate::store::MethodEntry;
use crate::text;

pub fn against_provider(status: &MethodStatus, found: &mut Found) {
    let method = status.method;
    if let Some(address) = tools_listed_elsewhere(method) {
        let message = format!("the tools on record were listed by {address}");
        let finding = method.flag(Code::ObservationOutdated, "key", message);
        found.push(finding.about(address).help(method.command("refresh")));
    }
    let Some(seen) = method.observation() else {
        if let Some(old) = &method.records.observation {
            let message = format!("the last observation was of {}", old.server_url);
            let finding = method.flag(Code::ObservationOutdated, "server_url", message);
            found.push(finding.help(method.command("refresh")));
        }
        return;
    };
    if let Some(target) = &seen.redirects_to {
        let message = format!("{} redirects to {target}", seen.server_url);
        found.push(method.flag(Code::EndpointRedirects, "server_url", message).about(target));
    }

    let needs_no_discovery = method.oauth_strategy.is_some()
        || method.discovery_pins().next().is_some()
        || (method.authorization_endpoint.is_some() && method.token_endpoint.is_some());
    let contradiction = match (method.auth, seen.sign_in.auth) {
        (Auth::Oauth, Auth::ApiKey | Auth::None) if !needs_no_discovery => {
            Some("the method uses OAuth, and the server publishes no usable OAuth metadata")
        }
        (Auth::None, _) if !seen.sign_in.open && !method.is_owned(Ownership::Dcr) => {
            Some("the method sends no credentials, and the server requires them")
        }
        _ => None,
    };
    found.extend(
        contradiction.map(|message| {
            method.flag(Code::AuthDiffers, "auth", message).about(seen.sign_in.auth)
        }),
    );

    let Some(issuer) = &seen.sign_in.issuer else { return };
    if method.auth == Auth::Oauth {
        pins(method, issuer, found);
        registration(status, issuer, found);
    } else if method.auth == Auth::ApiKey
        && !method.provider.methods.iter().any(|m| m.auth == Auth::Oauth)
    {
        let message = format!("the server also offers OAuth, through {}", issuer.id);
        let help = format!(
            "catalog ingest {} --slug {} --add-method mcp-oauth",
            seen.server_url,
            method.slug()
        );
        found.push(method.flag(Code::OauthOffered, "auth", message).help(help));
    }
}

fn pins(method: MethodEntry, issuer: &Issuer, found: &mut Found) {
    let mut flag = |key, live: &str| {
        let message = format!("`{key}` is pinned, and the server publishes {live}");
        found.push(method.flag(Code::PinDiffers, key, message).about(live));
    };
    for (key, pinned, live) in [
        ("authorization_endpoint", &method.authorization_endpoint, &issuer.authorization_endpoint),
        ("token_endpoint", &method.token_endpoint, &issuer.token_endpoint),
    ] {
        if pinned.as_ref().is_some_and(|pinned| !same_url(pinned, live)) {
            flag(key, live);
        }
    }
    // An issuer may publish at several well-known URLs, and a pin may name the resource's.
    let fetched: Vec<_> =
        method.observation().into_iter().flat_map(|seen| seen.document_urls()).collect();
    for (key, pinned) in method.discovery_pins() {
        let published = Issuer::metadata_urls(&issuer.id);
        let mut known = published.iter().map(url::Url::as_str).chain(fetched.iter().copied());
        if !known.any(|url| same_url(url, pinned)) {
            flag(key, &issuer.metadata_url);
        }
    }
}

fn registration(status: &MethodStatus, issuer: &Issuer, found: &mut Found) {
    let method = status.method;
    if !method.is_owned(Ownership::Dcr) {
        return;
    }
    let offered = issuer.registration();
    let before = status.reference().and_then(|sign_in| sign_in.issuer.as_ref());
    let relies_on_dcr = method.oauth_client_registration.is_some()
        || before.is_some_and(|before| before.registration_endpoint.is_some());
    let message = if offered.is_empty() {
        "the method registers its client, and the issuer offers neither DCR nor CIMD"
    } else if relies_on_dcr && !offered.contains(&Registration::Dcr) {
        "the issuer no longer offers dynamic client registration"
    } else {
        return;
    };
    found.push(method.flag(Code::RegistrationGone, "ownership_modes", message).about(&issuer.id));
}

pub fn against_review(status: &MethodStatus, found: &mut Found) {
    let method = status.method;
    let Some(seen) = method.observation() else { return };
    if status.awaits_baseline() && status.holds() {
        let message = "the server was first observed after the review";
        found.push(method.flag(Code::BaselinePending, "key", message));
    }
    if (method.auth, seen.sign_in.auth) == (Auth::Oauth, Auth::Oauth) {
        scopes(method, status.reference().unwrap_or(&seen.sign_in), &seen.sign_in, found);
    }
}

/// Scopes about the sign-in itself, which a resource has no reason to list.
const PROTOCOL_SCOPES: [&str; 4] = ["offline_access", "openid", "profile", "email"];

fn scopes(method: MethodEntry, before: &SignIn, now: &SignIn, found: &mut Found) {
    let by_server = |sign_in: &SignIn, scope: &String| sign_in.server_scopes().any(|s| s == scope);
    let by_issuer =
        |sign_in: &SignIn, scope| sign_in.issuer.iter().any(|i| i.scopes.contains(scope));
    let requested = method.scopes().iter().enumerate();
    for (index, scope) in requested.filter(|(_, scope)| !by_server(now, scope)) {
        let (code, problem) = if by_server(before, scope)
            || (by_issuer(before, scope) && !by_issuer(now, scope))
        {
            (Code::ScopeWithdrawn, "is no longer advertised")
        } else if !now.resource_scopes.is_empty() && !PROTOCOL_SCOPES.contains(&scope.as_str()) {
            (Code::ScopeUnadvertised, "is not one that the server lists")
        } else {
            continue;
        };
        found.push(method.flag(
            code,
            &format!("scopes/{index}"),
            format!("the scope `{scope}` {problem}"),
        ));
    }
    let new: BTreeSet<_> = now.server_scopes().filter(|scope| !by_server(before, scope)).collect();
    if !new.is_empty() {
        let message = format!("newly advertised: {}", text::quoted(&new));
        found.push(
            method
                .flag(Code::ScopeAdvertised, "scopes", message)
                .about(text::listed(new, usize::MAX)),
        );
    }
}

/// Pins that no observation has been able to confirm.
pub fn unconfirmed_pins(status: &MethodStatus, found: &mut Found) {
    let method = status.method;
    if method.observation().is_some_and(|seen| seen.sign_in.issuer.is_some()) {
        return;
    }
    let pins_endpoints = method.authorization_endpoint.is_some() || method.token_endpoint.is_some();
    if pins_endpoints && method.discovery_pins().next().is_none() {
        let message = "the OAuth endpoints are pinned, and nothing confirms them";
        found.push(method.flag(Code::EndpointsPinned, "authorization_endpoint", message));
    }

    let evidence = status.review.iter().flat_map(|review| &review.evidence);
    let cites_issuer = |link: &&String| {
        link.contains("/.well-known/oauth-authorization-server")
            || link.contains("/.well-known/openid-")
    };
    let cited: BTreeSet<_> = evidence.filter(cites_issuer).filter_map(|link| host(link)).collect();
    for (key, pinned) in method.discovery_pins() {
        if let Some(pinned) = host(pinned).filter(|host| !cited.is_empty() && !cited.contains(host))
        {
            let message = format!(
                "discovery is pinned to {pinned}, and the evidence cites {}",
                text::listed(&cited, 3)
            );
            found.push(method.flag(Code::DiscoveryUnevidenced, key, message));
        }
    }
}
