//! Makes a plan, previews it and applies it, for `up` and `scale`.

use client::Client;
use client::planner::PLANS;
use client::provisioner::{self, PREVIEWS};
use service::Job;
use shared_models::{
    PlanId, PlanRequest, PlanResponse, Preview, PreviewId, PreviewRequest, ProvisionId, ProvisionRequest,
};

use super::steps::{self, Stop};

/// How far the caller has come by itself.
pub enum Start {
    Request(Box<PlanRequest>),
    Plan(PlanId),
    Preview(PreviewId),
}

/// A plan with its preview, ready to be applied.
pub struct Previewed {
    pub plan: PlanResponse,
    pub preview: Preview,
}

/// Takes whichever of the first two steps are left. `terms` says what to replace and move, and what new machines get.
pub async fn preview(job: &Job, start: Start, terms: &ProvisionRequest) -> Result<Previewed, Stop> {
    let peers = job.peers();
    let (plan, moves) = match start {
        Start::Preview(id) => {
            let preview = peers.call(PREVIEWS.get(id)).await?;
            return Ok(Previewed { plan: peers.call(PLANS.get(preview.plan_id)).await?, preview });
        }
        Start::Plan(id) => (peers.call(PLANS.get(id)).await?, terms.moves.clone()),
        Start::Request(mut request) => {
            // The planner has to know, or it would choose afresh for what has only been renamed.
            request.moves.extend(terms.moves.clone());
            (steps::plan(job, &request).await?, Default::default())
        }
    };
    let request = PreviewRequest {
        replace: terms.replace.clone(),
        moves,
        script_id: terms.script_id,
        key_pair_ids: terms.key_pair_ids.clone(),
        ..PreviewRequest::new(plan.object.id)
    };
    Ok(Previewed { plan, preview: steps::call_once(job, provisioner::preview(&request)).await? })
}

impl Previewed {
    /// Applies exactly what was previewed, with the consent in `terms`, and waits until that is done.
    pub async fn apply(&self, job: &Job, terms: ProvisionRequest) -> Result<ProvisionId, Stop> {
        let request = ProvisionRequest {
            preview_id: Some(self.preview.object.id),
            plan_id: None,
            replace: Vec::new(),
            moves: Default::default(),
            ..terms
        };
        let applied = steps::run_child(job, provisioner::apply(&request)).await?;
        Ok(applied.subject_id.into())
    }
}
