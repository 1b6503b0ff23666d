//! `up` and `scale`: operations that span services.
//!
//! They keep no progress of their own. Each call to another service carries an `Idempotency-Key` made from the
//! operation's id, so a run that follows a crash gets the earlier run's plan and children back, and waits for them.

mod chain;
mod scale;
mod steps;
mod up;

use service::{Core, Handler, Job, Outcome};
use shared_models::OperationKind;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::steps::Stop;

/// The routes that start them.
pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new().routes(routes!(up::create_rollout)).routes(routes!(scale::create_scaling))
}

/// Runs them.
pub struct Rollouts;

#[service::async_trait]
impl Handler for Rollouts {
    async fn run(&self, job: &Job) -> anyhow::Result<Outcome> {
        let ended = match job.operation.kind {
            OperationKind::Up => up::run(job, job.input()?).await,
            OperationKind::Scale => scale::run(job, job.input()?).await,
            other => anyhow::bail!("the gateway has no operation `{other}`"),
        };
        match ended {
            Ok(rollout) => Ok(Outcome::Succeeded(Some(serde_json::to_value(rollout)?))),
            Err(Stop::Cancelled) => Ok(Outcome::Cancelled),
            Err(Stop::Failed(reason)) => Ok(Outcome::Failed(reason)),
            Err(Stop::Problem(problem)) => Err(problem.into()),
        }
    }
}
