//! Works out what importing a stack would do. Nothing in the cloud changes.

use client::provisioner::{self, CLOUDS, PROVISIONS};
use client::{Client, planner};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use service::{Problem, Result, check_name};
use shared_models::stack::{self, AdoptionRequest, LiveStack, StackQuery};
use shared_models::{
    Action, Change, CloudId, Diagnostic, HeatStack, Impact, ImportPreview, ImportRequest, PlanRequest, PreviewRequest,
    ProblemType, ProvisionResponse, ProvisionState, Severity,
};
use topology::Kind;
use topology::kind::Identity;

use crate::services::Services;

/// A request, with the cloud and the stack that it names. It is an import's input.
#[derive(Serialize, Deserialize)]
pub struct Target {
    pub request: ImportRequest,
    pub cloud_id: CloudId,
    pub stack: HeatStack,
}

pub async fn provision_named(services: &Services, name: &str) -> Result<Option<ProvisionResponse>> {
    Ok(services.call(PROVISIONS.named(name)).await?.items.pop())
}

impl Target {
    /// Finds the cloud and the stack, and the provision that an earlier import of it has left.
    pub async fn find(services: &Services, request: ImportRequest) -> Result<(Self, Option<ProvisionResponse>)> {
        check_name(&request.name)?;
        let ImportRequest { name, cloud, stack: asked, .. } = &request;
        let clouds = services.all(CLOUDS.list()).await?;
        let found = clouds.iter().find(|it| it.name == *cloud || it.object.id.to_string() == *cloud);
        let cloud_id = found.ok_or_else(|| Problem::not_found(format!("there is no cloud `{cloud}`")))?.object.id;
        let provision = provision_named(services, name).await?;
        // A release that was cut short may have deleted the stack already, so its name is not looked up again.
        let stack = match &provision {
            None => services.call(provisioner::find_stack(cloud_id, asked)).await?,
            Some(provision) => {
                let holding = provision.held_by.as_deref().and_then(HeatStack::holding);
                let is_meant =
                    |it: &HeatStack| [&it.name, &it.id].contains(&asked) && provision.cloud_id == Some(cloud_id);
                Some(holding.filter(is_meant).ok_or_else(|| name_taken(name))?)
            }
        };
        let stack = stack.ok_or_else(|| Problem::not_found(format!("Heat on `{cloud}` has no stack `{asked}`")))?;
        Ok((Self { request, cloud_id, stack }, provision))
    }

    pub async fn survey(&self, services: &Services, provision: Option<&ProvisionResponse>) -> Result<ImportPreview> {
        if provision.is_some_and(|provision| provision.held_by != Some(self.stack.hold())) {
            return Err(name_taken(&self.request.name));
        }
        let mut found = ImportPreview { stack: self.stack.clone(), ..ImportPreview::default() };
        let query = StackQuery { stack: self.stack.clone(), parameters: self.request.parameters.clone() };
        let Some(mut live) = services.call(provisioner::read_stack(self.cloud_id, &query)).await? else {
            found.obstacles.extend(provision.is_none().then(|| "the stack is being deleted".to_owned()));
            return Ok(found);
        };
        found.nested_stacks = live.resources.iter().filter_map(|resource| resource.nested.clone()).collect();
        // Once a release has changed every policy to Retain, the template in Heat is no longer the user's.
        if live.retains_all && provision.is_some_and(|provision| provision.state == ProvisionState::Ready) {
            return Ok(found);
        }
        (found.obstacles, found.warnings) = (std::mem::take(&mut live.obstacles), std::mem::take(&mut live.warnings));
        found.template = Some(stack::bundle(format!("{:#}", live.template), &live.environment, live.files.clone()));
        let kept = kept_parameters(services, provision, &live).await?;
        let given: Map<_, _> = kept.into_iter().chain(self.request.parameters.clone()).collect();
        let hidden = live.hidden_parameters.iter().chain(&live.hidden_defaults);
        found.missing_parameters = hidden.filter(|name| !given.contains_key(*name)).cloned().collect();
        found.missing_parameters.sort();
        found.missing_parameters.dedup();
        if found.obstacles.is_empty() && found.missing_parameters.is_empty() {
            self.preview(services, live, &given, &mut found).await?;
        }
        Ok(found)
    }

    fn plan_request(&self, live: &LiveStack, hidden: &Map<String, Value>) -> PlanRequest {
        let values = |names: &[String]| Map::from_iter(names.iter().map(|name| (name.clone(), hidden[name].clone())));
        let mut environment = live.environment.clone();
        for (name, value) in values(&live.hidden_defaults) {
            environment["parameter_defaults"][name] = value;
        }
        let mut parameters = environment["parameters"].as_object().cloned().unwrap_or_default();
        parameters.extend(values(&live.hidden_parameters));
        PlanRequest {
            name: self.request.name.clone(),
            cloud: Some(self.cloud_id.to_string()),
            template: Some(stack::bundle(format!("{:#}", live.template), &environment, live.files.clone())),
            parameters,
            sizes: live.sizes.clone(),
            identities: Some(live.identities.clone()),
            ..PlanRequest::default()
        }
    }

    async fn preview(
        &self,
        services: &Services,
        live: LiveStack,
        hidden: &Map<String, Value>,
        found: &mut ImportPreview,
    ) -> Result<()> {
        let plan = match services.call(planner::plan(&self.plan_request(&live, hidden))).await {
            Ok(plan) => plan,
            Err(problem) => return note_refusal(problem, found),
        };
        found.warnings.extend(plan.summary.diagnostics.iter().map(|warning| warning.message.clone()));
        if live.retains_all && !live.resources.is_empty() {
            found.warnings.push("every resource has the policy Retain, so a destroy will leave it in the cloud".into());
        }
        let plan_id = plan.object.id;
        let request = AdoptionRequest { plan_id, resources: live.resources };
        let adoption = services.call(provisioner::match_stack(&request)).await?;
        found.obstacles.extend(adoption.obstacles);
        found.warnings.extend(adoption.warnings);
        if !found.obstacles.is_empty() {
            return Ok(());
        }
        let request =
            PreviewRequest { adopt: adoption.ids, adopt_secrets: adoption.secrets, ..PreviewRequest::new(plan_id) };
        let preview = match services.call(provisioner::preview(&request)).await {
            Ok(preview) => preview,
            Err(problem) => return note_refusal(problem, found),
        };
        let in_the_cloud = preview.changes.iter().filter(|change| !adoption.remade.contains(&change.path));
        found.obstacles.extend(in_the_cloud.filter_map(|change| obstacle(change, self.request.allow_changes)));
        found.warnings.extend(preview.warnings.iter().cloned());
        found.preview = Some(preview);
        Ok(())
    }
}

fn name_taken(name: &str) -> Problem {
    Problem::conflict(format!("there is a provision `{name}` already, and this stack does not hold it"))
        .of_type(ProblemType::NameTaken)
}

/// The hidden values that an earlier import was given.
async fn kept_parameters(
    services: &Services,
    provision: Option<&ProvisionResponse>,
    live: &LiveStack,
) -> Result<Map<String, Value>> {
    let Some(plan) = provision.and_then(|provision| provision.plan_id) else { return Ok(Map::new()) };
    let PlanRequest { mut parameters, template, .. } = services.call(planner::plan_request(plan)).await?;
    parameters.retain(|name, _| live.hidden_parameters.contains(name));
    let environment = template.and_then(|it| serde_json::from_str(it.files.get(it.environments.first()?)?).ok());
    let environment: Value = environment.unwrap_or_default();
    let default = |name: &String| Some((name.clone(), environment["parameter_defaults"].get(name)?.clone()));
    Ok(live.hidden_defaults.iter().filter_map(default).chain(parameters).collect())
}

/// What the planner or the provisioner refuses of the stack is an obstacle. Anything else is a failure.
fn note_refusal(problem: Problem, found: &mut ImportPreview) -> Result<()> {
    if problem.status != axum::http::StatusCode::UNPROCESSABLE_ENTITY {
        return Err(problem);
    }
    match Vec::<Diagnostic>::deserialize(problem.extensions.get("diagnostics").unwrap_or(&json!(null))) {
        Ok(all) => {
            found.obstacles.extend(all.iter().filter(|it| it.severity == Severity::Error).map(ToString::to_string))
        }
        Err(_) => found.obstacles.extend(problem.detail.lines().map(str::to_owned)),
    }
    if found.obstacles.is_empty() {
        found.obstacles.push(problem.detail);
    }
    Ok(())
}

/// Why an import may not make this change, if it may not.
fn obstacle(change: &Change, allow_changes: bool) -> Option<String> {
    let Change { path, kind, action, attributes, .. } = change;
    let names = Vec::from_iter(attributes.iter().map(|attribute| format!("`{}`", attribute.name))).join(", ");
    match action {
        _ if change.impact == Impact::LosesData => Some(format!("{path}: the {kind} would lose data")),
        Action::Adopt | Action::Wait if attributes.is_empty() => None,
        // Heat has dropped a mere value since an earlier import.
        Action::Delete if Kind::named(kind).is_some_and(|it| it.identity() == Identity::Local) => None,
        Action::Adopt | Action::Update => (!allow_changes).then(|| {
            format!(
                "{path}: the {kind} differs from the template in {names}; mend that, or let the import change it \
                 (command line: --allow-changes; API: allowChanges)"
            )
        }),
        _ => Some(format!("{path}: the import would {} the {kind}", json!(action).as_str().unwrap_or("change"))),
    }
}
