//! Templates that others may launch without seeing the cloud.

use utoipa_axum::router::OpenApiRouter;

use service::{Core, Handler, Job, Outcome};

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
}

pub struct Launches;

#[service::async_trait]
impl Handler for Launches {
    async fn run(&self, job: &Job) -> anyhow::Result<Outcome> {
        anyhow::bail!("the gateway has no operation `{}`", job.operation.kind)
    }
}
