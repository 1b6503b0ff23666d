//! `/metrics`. Users reach the gateway, so there it takes the operator's token.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::routing::{MethodRouter, get};
use secrecy::ExposeSecret;

use crate::telemetry::METRICS;
use crate::{Core, Problem, Result, ServiceName, token};

pub(super) fn route(service: ServiceName) -> MethodRouter<Core> {
    if service == ServiceName::Gateway { get(behind_token) } else { get(async || METRICS.render()) }
}

async fn behind_token(State(core): State<Core>, headers: HeaderMap) -> Result<String> {
    // A Secret that was made from a file ends in a newline.
    let expected = core.config.metrics_token.as_ref().map(|token| token.expose_secret().trim());
    let is_right = expected.filter(|expected| !expected.is_empty()).zip(token::bearer(&headers)).is_some_and(
        |(expected, sent)| verify_slices_are_equal(&token::digest(expected), &token::digest(sent)).is_ok(),
    );
    if !is_right {
        return Err(Problem::unauthorized("set RUNNEL_METRICS_TOKEN, and send it as `Authorization: Bearer TOKEN`"));
    }
    Ok(METRICS.render())
}
