//! Checks a version of an offering by planning it, so that its faults reach the operator and not a launcher.

use client::Client;
use client::planner::{self, PLANS};
use serde_json::{Map, Value};
use service::{Caller, Core, Peers, Problem, Result, check_name};
use shared_models::{
    CloudId, Cost, HourlyCost, OfferedDeployment, OfferingLimits, OfferingRequest, OwnerId, PlanRequest, PlanResponse,
    Question, ValidationRequest,
};
use topology::{HIDDEN, Presence, Topology};

use super::questions::{self, is_text};
use super::store::{Definition, Summary};

/// The attributes that free text may end up in, since none of them names another object.
const PROSE: [&str; 3] = ["description", "metadata", "user_data"];

/// A version that is fit to be stored.
pub struct Version {
    pub cloud: CloudId,
    pub description: Option<String>,
    pub summary: Summary,
    pub definition: Definition,
}

/// None unless all of it has a price, since a launcher sees no warning of what a total leaves out.
pub fn hourly_cost(cost: &Cost) -> Option<HourlyCost> {
    (cost.from_price_list && cost.unpriced.is_empty())
        .then(|| HourlyCost { per_hour: cost.per_hour, currency: cost.unit.clone() })
}

pub fn check_limits(limits: &OfferingLimits) -> Result<()> {
    const TEN_YEARS: u32 = 3650 * 86_400;
    let longest = limits.max_lifetime_seconds.unwrap_or(limits.lifetime_seconds);
    let faults = [
        (
            limits.per_person == 0 || limits.total == Some(0),
            "a limit must be 1 or more; to allow none, close the offering",
        ),
        (limits.lifetime_seconds == 0 || longest > TEN_YEARS, "a lifetime must be more than 0, and at most ten years"),
        (longest < limits.lifetime_seconds, "the longest lifetime must not be shorter than the lifetime"),
    ];
    faults.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, fault)| Err(Problem::invalid(fault)))
}

pub async fn prepare(core: &Core, caller: &Caller, owner: OwnerId, request: OfferingRequest) -> Result<Version> {
    let OfferingRequest { name, description, cloud, template, mut parameters, ask, deployments, reveal, limits } =
        request;
    check_name(&name)?;
    limits.as_ref().map(check_limits).transpose()?;
    check_deployments(&deployments)?;
    let peers = core.peers_for(owner, caller);
    let reading = ValidationRequest { template: Some(template.clone()), partial: true, ..ValidationRequest::default() };
    let reading = peers.call(planner::validate(&reading)).await?;
    if !reading.valid {
        return Err(Problem::invalid("the template has mistakes").with("diagnostics", reading.diagnostics));
    }
    let declared = |name: &str| reading.parameters.iter().find(|parameter| parameter.name == name);

    let mut asked: Vec<Question> = Vec::new();
    for ask in &ask {
        let parameter = declared(&ask.name)
            .ok_or_else(|| Problem::invalid(format!("the template has no parameter `{}`", ask.name)))?;
        if asked.iter().any(|question| question.name == ask.name) {
            return Err(Problem::invalid(format!("`{}` is asked for twice", ask.name)));
        }
        asked.push(questions::question(ask, parameter, parameters.remove(&ask.name)).map_err(Problem::invalid)?);
    }

    let mut request = PlanRequest {
        name: format!("offering-{}", hex::encode(rand::random::<[u8; 6]>())),
        template: Some(template.clone()),
        parameters: parameters.clone(),
        cloud: Some(cloud),
        ..PlanRequest::default()
    };
    request.parameters.extend(asked.iter().map(|question| (question.name.clone(), sample(question))));
    let (plan, topology) = try_plan(&peers, &request).await?;
    if let Some(unknown) = reveal.iter().find(|name| !topology.outputs.contains_key(*name)) {
        return Err(Problem::invalid(format!("the template has no output `{unknown}` to reveal")));
    }
    check_texts(&peers, request, &asked).await?;

    let shown = |(name, value): (&String, &Value)| {
        (name.clone(), if declared(name).is_some_and(|it| !it.hidden) { value.clone() } else { HIDDEN.into() })
    };
    let summary = Summary {
        questions: asked,
        cost: hourly_cost(&plan.summary.cost),
        parameters: parameters.iter().map(shown).collect::<Map<_, _>>(),
        deployments: deployments.iter().map(|deployment| deployment.name.clone()).collect(),
        reveal,
        warnings: plan.summary.diagnostics,
    };
    let definition = Definition { template, parameters, deployments };
    Ok(Version { cloud: plan.cloud_id, description: description.or(reading.description), summary, definition })
}

fn check_deployments(deployments: &[OfferedDeployment]) -> Result<()> {
    for (index, OfferedDeployment { name, playbook, script, .. }) in deployments.iter().enumerate() {
        check_name(name)?;
        // A stored one could be replaced or deleted, and a version never changes.
        let is_whole = match (playbook, script) {
            (Some(run), None) => {
                run.playbook_id.is_none() && run.contents.is_some() != run.folder.is_some() && !run.check
            }
            (None, Some(run)) => run.script_id.is_none() && run.contents.is_some(),
            _ => false,
        };
        if !is_whole {
            return Err(Problem::invalid(format!(
                "the deployment `{name}` needs the contents of one playbook or one script"
            )));
        }
        if deployments[..index].iter().any(|earlier| earlier.name == *name) {
            return Err(Problem::invalid(format!("two deployments are named `{name}`")));
        }
    }
    Ok(())
}

/// An answer to plan with.
fn sample(question: &Question) -> Value {
    let first = || question.allowed.first().cloned().or(question.min.map(Value::from));
    question.default.clone().or_else(first).unwrap_or_else(|| probe(0).into())
}

/// A text that stands for an answer, and can be found again in a plan. It is long enough for a password.
fn probe(index: usize) -> String {
    format!("anytext{index}here")
}

/// Makes a plan only to look at it.
async fn try_plan(peers: &Peers, request: &PlanRequest) -> Result<(PlanResponse, Topology)> {
    let plan = peers.call(planner::plan(request)).await?;
    let stored = peers.call(planner::whole_plan::<Value>(plan.object.id)).await?;
    peers.call(PLANS.delete(plan.object.id)).await?;
    Ok((plan, serde_json::from_value(stored.topology)?))
}

/// Plans with a probe for each free text, and refuses one that lands where it would choose an object or a host.
/// A condition may hide such a place, so each listed value and each end of a range is tried too.
async fn check_texts(peers: &Peers, mut request: PlanRequest, asked: &[Question]) -> Result<()> {
    let texts: Vec<_> =
        asked.iter().filter(|question| is_text(question)).map(|question| question.name.as_str()).collect();
    if texts.is_empty() {
        return Ok(());
    }
    request.parameters.extend(texts.iter().enumerate().map(|(index, name)| ((*name).to_owned(), probe(index).into())));
    let others = asked.iter().flat_map(|question| {
        let values =
            question.allowed.iter().cloned().chain(question.min.into_iter().chain(question.max).map(Value::from));
        values.filter(|value| *value != sample(question)).map(|value| Some((question.name.clone(), value)))
    });
    for other in [None].into_iter().chain(others).collect::<Vec<_>>() {
        let mut request = request.clone();
        request.parameters.extend(other);
        let (_, topology) = try_plan(peers, &request).await.map_err(|problem| match problem.status.as_u16() {
            422 => Problem {
                detail: format!(
                    "the template cannot be planned with any text for {}, so list the values to allow: {}",
                    texts.join(", "),
                    problem.detail
                ),
                ..problem
            },
            _ => problem,
        })?;
        for (index, name) in texts.iter().enumerate() {
            if let Some(place) = place_of(&probe(index), &topology)? {
                return Err(Problem::invalid(format!(
                    "`{name}` is used in {place}, where any text could name what is someone else's; list the values to allow"
                )));
            }
        }
    }
    Ok(())
}

/// The first place outside prose, outputs and software that holds the probe.
fn place_of(probe: &str, topology: &Topology) -> Result<Option<String>> {
    let has_probe = |text: String| text.to_lowercase().contains(probe);
    for (path, resource) in &topology.resources {
        for (attribute, value) in &resource.attributes {
            let is_prose = resource.presence == Presence::Managed && PROSE.contains(&attribute.as_str());
            if !is_prose && has_probe(serde_json::to_string(value)?) {
                return Ok(Some(format!("the {attribute} of {path}")));
            }
        }
    }
    Ok(has_probe(serde_json::to_string(&topology.machines)?).then(|| "the way to a machine".to_owned()))
}
