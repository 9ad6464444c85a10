//! The paths that agents call, and the metadata (RFC 9728) that tells them where to sign in.

use std::sync::Arc;
use std::time::Instant;

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use axum::{Json, Router};
use serde::Serialize;
use serde_json::json;
use tokio::time::timeout;

use super::identity::Caller;
use super::rate::LARGE_REQUEST_BYTES;
use super::rejected::{READING_TIME, Rejected};
use super::sessions::Session;
use super::{Server, headers};
use crate::gate::{MAX_REQUEST_BYTES, MethodName};
use crate::mcp::headers::SESSION;
use crate::mcp::message::INVALID_REQUEST;
use crate::signin::LOCAL_USER;
use crate::text;

const METADATA: &str = "/.well-known/oauth-protected-resource";

#[derive(Serialize)]
struct Metadata<'a> {
    resource: String,
    authorization_servers: [&'a str; 1],
    bearer_methods_supported: [&'a str; 1],
    #[serde(skip_serializing_if = "Vec::is_empty")]
    scopes_supported: Vec<String>,
}

pub fn router(server: Arc<Server>) -> Router {
    let paths = ["/mcp", METADATA].into_iter();
    let paths = paths.flat_map(|path| [path.to_owned(), format!("{path}/{{*rest}}")]);
    paths.fold(Router::new(), |router, path| router.route(&path, any(answer))).with_state(server)
}

async fn answer(State(server): State<Arc<Server>>, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let origin = server.sites.called_as(&request.headers);
    let Some(origin) = origin.filter(|_| server.sites.admit_caller(&request.headers)) else {
        return server.reject(&request, "", Rejected::ForeignSite);
    };
    let answered = match request.uri.path().strip_prefix(METADATA) {
        // A browser's question before a request never has a token.
        _ if request.method == Method::OPTIONS => Ok(preflight(&request)),
        Some(path) => Ok(server.metadata(&origin, path)),
        None => server.mcp(&request, body).await,
    };
    let mut response = answered.unwrap_or_else(|why| server.reject(&request, &origin, why));
    let headers = response.headers_mut();
    headers.insert(header::VARY, HeaderValue::from_static("origin"));
    if let Some(caller) = request.headers.get(header::ORIGIN) {
        let exposed = HeaderValue::from_static("mcp-session-id, retry-after, www-authenticate");
        headers.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, caller.clone());
        headers.insert(header::ACCESS_CONTROL_EXPOSE_HEADERS, exposed);
    }
    response
}

/// Any header is allowed, since a tool may mirror its arguments in headers of its own naming.
fn preflight(request: &Parts) -> Response {
    let wanted = request.headers.get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
    let wanted = wanted.map(|wanted| [(header::ACCESS_CONTROL_ALLOW_HEADERS, wanted)]);
    let fixed = [
        (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, DELETE"),
        (header::ACCESS_CONTROL_MAX_AGE, "600"),
    ];
    (StatusCode::NO_CONTENT, wanted, fixed, ()).into_response()
}

impl Server {
    /// It is the same for a method that the catalog lacks, so it tells a stranger nothing of that.
    fn metadata(&self, origin: &str, path: &str) -> Response {
        let name = self.routes.name_at(path);
        let Some(verifier) = self.verifier.as_ref().filter(|_| name.is_some() || path.is_empty())
        else {
            return StatusCode::NOT_FOUND.into_response();
        };
        let metadata = Metadata {
            resource: format!("{origin}{path}"),
            authorization_servers: [&verifier.issuer.name],
            bearer_methods_supported: ["header"],
            scopes_supported: self.scopes_for(name.as_ref()),
        };
        Json(metadata).into_response()
    }

    fn scopes_for(&self, name: Option<&MethodName>) -> Vec<String> {
        let name = name.or(self.routes.only.as_ref());
        self.permissions.scopes_to_use(name.map(|name| &name.provider))
    }

    async fn mcp(&self, request: &Parts, body: Body) -> Result<Response, Rejected> {
        let (path, headers) = (request.uri.path(), &request.headers);
        let Some(name) = self.routes.name_at(path) else {
            return Err(Rejected::NoRoute(format!("this gate serves {}", self.routes.pattern())));
        };
        let caller = match &self.verifier {
            Some(verifier) => verifier.agent(headers, path).await?,
            None => Caller { user: LOCAL_USER.into(), ..Caller::default() },
        };
        let user = caller.user.clone();
        let room = self.rate.admit(&user, Instant::now())?;
        if let Some(rule) = self.permissions.obstacle(&caller, &name.provider) {
            return Err(Rejected::NotPermitted(user, rule.clone()));
        }
        let route = self.routes.find(&name).ok_or_else(|| self.no_route(&name))?;

        let id = headers::only(headers, &SESSION).unwrap_or_default();
        let find = || self.sessions.find(&id, &user, &route).ok_or(Rejected::NoSession);
        match (&request.method, headers.contains_key(SESSION).then(find).transpose()?) {
            (&Method::POST, session) => {
                let media_type = headers::only(headers, &header::CONTENT_TYPE).unwrap_or_default();
                if !media_type.to_ascii_lowercase().starts_with("application/json") {
                    return Err(Rejected::NotJson);
                }
                let size = body.size_hint().upper().and_then(|size| size.try_into().ok());
                let room = room.take(size.unwrap_or(MAX_REQUEST_BYTES)).await;
                let body =
                    timeout(READING_TIME, axum::body::to_bytes(body, MAX_REQUEST_BYTES)).await;
                let body = body.map_err(|_| Rejected::TooSlow)?.map_err(|_| Rejected::TooLarge)?;
                let session = session.unwrap_or_else(|| Session::new(user, route));
                let room = room.filter(|_| body.len() > LARGE_REQUEST_BYTES);
                self.post(headers, session, body.into(), room).await
            }
            (&Method::GET, Some(session)) => Ok(session.announcements()),
            (&Method::DELETE, Some(_)) => {
                self.sessions.close(&id);
                Ok(StatusCode::OK.into_response())
            }
            _ => Err(Rejected::WrongVerb),
        }
    }

    fn no_route(&self, wanted: &MethodName) -> Rejected {
        let known = self.routes.known();
        let siblings = known.iter().filter(|route| route.name.provider == wanted.provider);
        let paths = text::listed(siblings.map(|route| self.routes.path(&route.name)), 10);
        let provider = &wanted.provider;
        Rejected::NoRoute(match paths.is_empty() {
            true => format!("the catalog has no provider `{provider}` that loads and gives tools"),
            false => format!("this provider has {paths}"),
        })
    }

    fn reject(&self, request: &Parts, origin: &str, rejected: Rejected) -> Response {
        self.report_refusal(request, &rejected);
        let challenge =
            |error| (header::WWW_AUTHENTICATE, self.challenge(origin, request.uri.path(), error));
        let header = match &rejected {
            Rejected::NoToken(_) => Some(challenge("")),
            Rejected::InvalidToken(_) => Some(challenge("invalid_token")),
            Rejected::NotPermitted(_, rule) => {
                rule.scope().map(|_| challenge("insufficient_scope"))
            }
            Rejected::TooFast(_, seconds) => Some((header::RETRY_AFTER, seconds.to_string())),
            Rejected::WrongVerb => Some((header::ALLOW, "POST".to_owned())),
            _ => None,
        };
        let error = json!({"code": INVALID_REQUEST, "message": rejected.to_string()});
        let body = Json(json!({"jsonrpc": "2.0", "id": null, "error": error}));
        (rejected.status(), header.map(|header| [header]), body).into_response()
    }

    fn challenge(&self, origin: &str, path: &str, error: &str) -> String {
        let metadata = format!("{origin}{METADATA}{path}");
        let scopes = self.scopes_for(self.routes.name_at(path).as_ref()).join(" ");
        let parameters = [("error", error), ("resource_metadata", &metadata), ("scope", &scopes)];
        let given = parameters.iter().filter(|(_, value)| !value.is_empty());
        let spelled = Vec::from_iter(given.map(|(name, value)| format!("{name}=\"{value}\"")));
        format!("Bearer {}", spelled.join(", "))
    }
}
