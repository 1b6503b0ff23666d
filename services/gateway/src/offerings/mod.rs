//! Templates that others may launch without seeing the cloud.
//!
//! A launch is an ordinary provision of the team's. Its launcher has no access to that, or to anything else of the
//! team's: these routes check that a launch is theirs, and then call the services for the team, in their name.

mod actions;
mod apply;
mod catalog;
mod job;
mod launches;
mod publish;
mod questions;
mod store;
mod upkeep;
mod view;

use service::Core;
use utoipa_axum::router::OpenApiRouter;

pub use self::job::Launches;
pub use self::upkeep::upkeep;

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new().merge(catalog::routes()).merge(launches::routes()).merge(actions::routes())
}
