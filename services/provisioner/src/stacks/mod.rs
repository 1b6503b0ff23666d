//! Reading a live Heat stack and making Heat let go of it, and what Heat's API on the gateway needs of a cloud.

mod heat;
mod hidden;
mod implied;
mod matching;
mod read;
mod release;
mod retain;
mod tokens;
mod values;

use axum::routing::{get, post};
use utoipa_axum::router::OpenApiRouter;

use crate::app::App;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .route("/internal/credentials/{id}/stack", get(read::find_stack).post(read::read_stack))
        .route("/internal/credentials/{id}/tokens", post(tokens::validate_token))
        .route("/internal/adoptions", post(matching::match_stack))
        .route("/internal/provisions/{id}/compare", post(values::compare_outputs))
        .route("/internal/provisions/{id}/release", post(release::release))
        .route("/internal/provisions/{id}/values", post(values::evaluate))
}
