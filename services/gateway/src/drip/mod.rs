//! DRIP's v1.0 and v0.0 APIs, as a translation onto the services' own.
//!
//! Every call to a service is made as the user who logged in, so the services decide who may do what. The only rows
//! of this module's own are [`actions`]: plans that a client uploads before there is a cloud to plan them for.

mod actions;
mod api;
mod collections;
mod credentials;
mod deployments;
mod documents;
mod front;
mod outputs;
mod plans;
mod provisions;
mod session;
mod users;
mod v0;

use axum::{Router, middleware};
use serde_json::Value;
use service::{Core, Problem, Result, Service};

use self::api::Api;

const PREFIX: &str = "/drip-api";

fn api() -> Api {
    let mut api = Api::default();
    for add in [
        credentials::add,
        documents::add,
        plans::add,
        provisions::add,
        deployments::add,
        outputs::add,
        collections::add,
        users::add,
        v0::add,
    ] {
        add(&mut api);
    }
    api
}

/// The OpenAPI document of DRIP's APIs.
pub fn document() -> Value {
    api().finish().1
}

/// Adds the routes and their document to the gateway, unless the operator has turned them off.
pub(crate) fn serve(gateway: Service, core: &Core) -> Service {
    if !core.config.drip_api {
        return gateway;
    }
    let (routes, document) = api().finish();
    let routes = routes.route_layer(middleware::from_fn_with_state(core.clone(), front::admit));
    gateway.document("/drip-api/openapi.json", document).plain_routes(Router::new().nest(PREFIX, routes))
}

/// A field that a request must have.
fn required<T>(value: Option<T>, field: &str) -> Result<T> {
    value.ok_or_else(|| Problem::bad_request(format!("the request has no `{field}`")))
}

/// Reads an id. One that is not ours, such as an id from a DRIP server, names nothing.
fn parse_id<Id: From<uuid::Uuid>>(text: &str, noun: &str) -> Result<Id> {
    let id = text.trim().parse::<uuid::Uuid>();
    id.map(Id::from).map_err(|_| Problem::not_found(format!("there is no {noun} with such an id: ids are UUIDs")))
}

/// A name for an object that DRIP leaves nameless.
fn new_name() -> String {
    format!("drip-{}", hex::encode(rand::random::<[u8; 6]>()))
}

/// Whether [`new_name`] made this name.
fn is_generated(name: &str) -> bool {
    name.strip_prefix("drip-").is_some_and(|rest| rest.len() == 12 && hex::decode(rest).is_ok())
}

/// Reads a client's document off the async threads, since it may be large.
async fn compute<T: Send + 'static>(work: impl FnOnce() -> drip::Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?.map_err(Problem::bad_request)
}
