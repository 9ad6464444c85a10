//! The Connections page and the Approvals page. They are rendered here, and run no script.
//!
//! Only a person gets in: `visitor` takes no token that an agent can have.

mod approvals;
mod connections;
mod html;
mod visitor;

use std::sync::Arc;

use axum::http::header;
use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Router, middleware};

pub use visitor::SignIn;

use super::Server;
use connections::Attempts;
use visitor::Visitors;

const STYLE: &str =
    concat!(include_str!("../../../site/assets/site.css"), include_str!("templates/pages.css"));

pub struct Pages {
    server: Arc<Server>,
    visitors: Visitors,
    attempts: Attempts,
}

impl Pages {
    pub fn new(server: Arc<Server>, sign_in: SignIn) -> Self {
        Self { server, visitors: Visitors::new(sign_in), attempts: Attempts::default() }
    }

    pub(super) fn router(self) -> Router {
        let pages = Arc::new(self);
        Router::new()
            .route("/connections", get(connections::list))
            .route("/connections/{provider}/{method}", get(connections::show))
            .route("/connections/{provider}/{method}/connect", post(connections::connect))
            .route("/connections/{provider}/{method}/callback", get(connections::conclude))
            .route("/connections/{provider}/{method}/disconnect", post(connections::disconnect))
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
}
