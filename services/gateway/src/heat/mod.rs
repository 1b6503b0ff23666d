//! Heat's API, and taking a stack over.

use utoipa_axum::router::OpenApiRouter;

use service::{Core, Handler, Job, Outcome, Service};

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new()
}

pub fn serve(gateway: Service, _core: &Core) -> Service {
    gateway
}

pub struct Imports;

#[service::async_trait]
impl Handler for Imports {
    async fn run(&self, job: &Job) -> anyhow::Result<Outcome> {
        anyhow::bail!("the gateway has no operation `{}`", job.operation.kind)
    }
}
