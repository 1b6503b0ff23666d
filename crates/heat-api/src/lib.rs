//! Heat's REST API v1, as a translation onto Runnel's own.
//!
//! A stack is a provision, and an action is an operation on it. Whoever mounts [`routes`] authenticates each request
//! and gives it a [`Context`], whose [`Backend`] reaches the services and keeps what only Heat has a word for.

mod actions;
mod backend;
mod catalog;
mod changes;
mod definition;
mod error;
mod events;
mod previews;
mod resources;
mod session;
mod software;
mod stack;
mod stacks;
mod validate;

use axum::Router;
use axum::routing::{MethodRouter, any, get, post, put};
use serde_json::{Value, json};

pub use self::backend::{Action, Backend, DocumentKind, RollBackIf, Selection, Settings, StackRecord, Verb};
pub use self::error::Error;
pub use self::session::Context;

/// The routes below `/v1/{project}`.
pub fn routes() -> Router {
    let mut router = Router::new()
        .route("/stacks", get(stacks::list).post(changes::create))
        .route("/stacks/detail", get(stacks::list))
        .route("/stacks/preview", post(previews::create))
        .route("/validate", post(validate::validate))
        .route("/resource_types", get(catalog::list_types))
        .route("/resource_types/{type}", get(catalog::show_type))
        .route("/resource_types/{type}/template", get(catalog::type_template))
        .route("/template_versions", get(catalog::list_versions))
        .route("/template_versions/{version}/functions", get(catalog::list_functions))
        .route("/build_info", get(catalog::build_info))
        .merge(software::routes())
        .route("/{*rest}", any(async || Error::not_found("The resource could not be found.")));
    for rest in ["", "/resources", "/events", "/template", "/environment", "/files", "/outputs", "/actions", "/preview"]
    {
        router = router.route(&format!("/stacks/{{name}}{rest}"), any(move |session| stacks::redirect(session, rest)));
    }
    let off = |feature: &'static str| -> MethodRouter { any(move || async move { Error::not_supported(feature) }) };
    let of_stack = [
        ("", get(stacks::show).put(changes::put).patch(changes::patch).delete(changes::delete)),
        ("/preview", put(previews::put).patch(previews::patch)),
        ("/actions", post(actions::act)),
        ("/template", get(stacks::template)),
        ("/environment", get(stacks::environment)),
        ("/files", get(stacks::files)),
        ("/outputs", get(stacks::list_outputs)),
        ("/outputs/{key}", get(stacks::show_output)),
        ("/events", get(events::list)),
        ("/resources", get(resources::list)),
        ("/resources/{resource}", get(resources::show).patch(resources::mark)),
        ("/resources/{resource}/metadata", get(resources::metadata)),
        ("/resources/{resource}/signal", post(resources::signal)),
        ("/resources/{resource}/events", get(events::list)),
        ("/resources/{resource}/events/{event}", get(events::show)),
        ("/abandon", off("Stack Abandon")),
        ("/export", off("Stack Abandon")),
        ("/snapshots", off("Stack Snapshot")),
        ("/snapshots/{*rest}", off("Stack Snapshot")),
    ];
    of_stack
        .into_iter()
        .fold(router, |router, (rest, route)| router.route(&format!("/stacks/{{name}}/{{id}}{rest}"), route))
}

/// The document by which a client discovers the API at `url`, which ends in `/v1`.
pub fn versions(url: &str) -> Value {
    json!({"versions": [{"id": "v1.0", "status": "CURRENT", "links": [{"rel": "self", "href": format!("{url}/")}]}]})
}
