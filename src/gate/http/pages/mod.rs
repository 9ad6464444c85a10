//! The Connections page and the Approvals page. They are rendered here, and run no script.
//!
//! Only a person gets in: `visitor` takes no token that an agent can have.

mod approvals;
mod connections;
mod html;
mod visitor;

use std::sync::{Arc, Mutex};

use axum::http::header;
use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Router, middleware};

pub use visitor::SignIn;

use super::Server;
use connections::{Account, Attempts};
use visitor::Visitors;

const STYLE: &str =
    concat!(include_str!("../../../site/assets/site.css"), include_str!("templates/pages.css"));

struct Pages {
    server: Arc<Server>,
    visitors: Visitors,
    attempts: Mutex<Attempts>,
}

pub(super) fn router(server: Arc<Server>, sign_in: SignIn) -> Router {
    let pages =
        Arc::new(Pages { server, visitors: Visitors::new(sign_in), attempts: Mutex::default() });
    Router::new()
        .route("/connections", get(connections::list))
        .route("/connections/{provider}/{method}", get(Account::show))
        .route("/connections/{provider}/{method}/connect", post(Account::connect))
        .route("/connections/{provider}/{method}/callback", get(Account::conclude))
        .route("/connections/{provider}/{method}/disconnect", post(Account::disconnect))
        .route("/approvals", get(approvals::list))
        .route("/approvals/{id}", get(approvals::show))
        .route("/approvals/{id}/{ruling}", post(approvals::decide))
        .route("/sign-out", post(visitor::sign_out))
        // Every path above needs a person, and every form above has to be one of our own.
        .route_layer(middleware::from_fn_with_state(pages.clone(), visitor::admit))
        .route("/", get(Redirect::to("/connections")))
        .route("/pages.css", get(([(header::CONTENT_TYPE, "text/css")], STYLE)))
        .route(visitor::CALLBACK, get(visitor::conclude))
        .route_layer(middleware::map_response(html::protect))
        .with_state(pages)
}
