//! From a request to a plan: checks it, gathers its input, and plans it on each cloud that is in question.

pub mod other_outputs;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::join_all;
use service::{Caller, Core, Problem, Result, check_name};
use shared_models::{CloudCredentials, CloudId, OwnerId, PlanId, PlanRequest, ProvisionResponse, TemplateBundle};
use template::{Options, OtherOutputs};
use url::Url;

use self::other_outputs::Outputs;
use crate::gather::Gatherer;
use crate::planning::choices::Previous;
use crate::planning::compare::{self, Attempt};
use crate::planning::reading::Source;
use crate::planning::site::{Site, listing};
use crate::planning::{self, Input, Planned, kept, login, retired};
use crate::work::{compute, refusal};
use crate::{plans, templates};

/// A plan with all that is stored beside it.
pub struct Answer {
    /// With what it took from a base plan filled in.
    pub request: PlanRequest,
    pub planned: Planned,
    pub cloud_id: CloudId,
    pub clouds: BTreeMap<String, CloudId>,
    pub previous_plan_id: Option<PlanId>,
}

/// What planning on any one cloud starts from.
struct Common {
    request: PlanRequest,
    template: TemplateBundle,
    previous: Option<Previous>,
    public_url: Option<Url>,
}

/// Plans what the request asks for.
pub async fn answer(core: &Core, caller: &Caller, owner: OwnerId, request: PlanRequest) -> Result<Answer> {
    check(&request)?;
    let pinned_by = request.base_plan_id.filter(|_| !request.sizes.is_empty());
    let (mut request, base_cloud) = with_base(core, owner, request).await?;
    // A stored template can be replaced, so a plan keeps the files beside the id, and a replan takes those.
    let stored = request.template_id.filter(|_| request.template.is_none());
    let template = templates::given(core, owner, request.template.take(), stored).await?;
    request.template = Some(template.clone());
    let gatherer = Gatherer::new(core, caller, owner).await?;
    gatherer.check_keys(&request.logins).await?;
    let provision = gatherer.provision(&request.name).await?;
    let mut previous = match &provision {
        Some(provision) => Some(gatherer.previous(provision).await?),
        None => None,
    };
    if request.identities.is_none() {
        request.identities = previous.as_ref().and_then(|it| it.request.identities.clone());
    }
    for (group, members) in &request.remove {
        let nothing = || format!("there is no provision `{}` to remove members of `{group}` from", request.name);
        let retired = previous.as_mut().ok_or_else(nothing).and_then(|it| retired::retire(it, group, members));
        retired.map_err(Problem::invalid)?;
    }
    if let Some(earlier) = previous.as_ref().filter(|_| request.keep_parameters).map(|it| it.request.clone()) {
        let (given, is_edited) = (request.parameters.clone(), request.template != earlier.template);
        request = compute(owner, move || {
            kept::keep_all(&mut request, &earlier);
            request
        })
        .await?;
        // A template of the sender's choice could spell a hidden value out in what the plan does.
        let is_kept = |name: &&String| request.parameters.contains_key(*name) && !given.contains_key(*name);
        if let Some(name) = request.hidden_parameters.iter().find(is_kept).filter(|_| is_edited && caller.only_plans())
        {
            return Err(Problem::forbidden(format!(
                "this API token can only plan, so it cannot keep the hidden `{name}` for an edited template; give it a value"
            )));
        }
    }
    let common = Arc::new(Common { request, template, previous, public_url: core.public_url().parse().ok() });
    let clouds = candidates(&gatherer, &common, provision.as_ref(), base_cloud).await?;

    let fetches: Vec<_> = clouds.iter().map(|cloud| gatherer.site(cloud)).collect();
    let (mut sites, mut unreachable) = (Vec::new(), Vec::new());
    for (cloud, site) in clouds.iter().zip(join_all(fetches).await) {
        match site {
            Ok(site) => sites.push(site),
            Err(problem) => unreachable.push((cloud.name.as_str(), problem)),
        }
    }
    if let Some((_, problem)) = unreachable.first().filter(|_| sites.is_empty()) {
        return Err(problem.clone());
    }
    check_comparable(&sites)?;

    let (name, provision) = (common.request.name.as_str(), provision.as_ref());
    let outputs = Outputs { core, caller, gatherer: &gatherer, name, provision, pinned_by };
    let (mut attempts, mut ids) = (Vec::new(), Vec::new());
    for site in sites {
        let id = site.id;
        let (attempt, clouds) = attempt(&gatherer, &outputs, &common, site).await?;
        attempts.push(attempt);
        ids.push((id, clouds));
    }
    let entry = &common.template.entry;
    attempts
        .extend(unreachable.into_iter().map(|(cloud, problem)| Attempt::unreachable(cloud, entry, &problem.detail)));
    let (index, planned) = compare::cheapest(attempts).map_err(refusal)?;
    let (cloud_id, clouds) = ids.swap_remove(index);
    // A recovery is told of moves too, and has no provision yet.
    if let Some(Previous { existing, .. }) = &common.previous {
        let check = |old: &String| topology::moves::check(&planned.topology.moves, old, existing, &planned.topology);
        // A software node has no resource to show what it was called.
        let of_resources =
            common.request.moves.iter().filter(|(_, new)| !planned.topology.software.nodes.contains_key(*new));
        of_resources.map(|(old, _)| old).try_for_each(check).map_err(Problem::invalid)?;
    }
    outputs.log_secrets(&planned.topology.reads).await?;
    let previous_plan_id = provision.and_then(|provision| provision.plan_id);
    Ok(Answer { request: common.request.clone(), planned, cloud_id, clouds, previous_plan_id })
}

/// Plans on one cloud, and returns the ids of the clouds that such a plan uses.
async fn attempt(
    gatherer: &Gatherer,
    outputs: &Outputs<'_>,
    common: &Arc<Common>,
    mut home: Site,
) -> Result<(Attempt, BTreeMap<String, CloudId>)> {
    // Only a reading tells which outputs the template needs and what it has renamed, and then it is read again.
    let (mut known, mut moved) = (OtherOutputs::new(), None::<Previous>);
    let (names, source) = loop {
        let shared = Arc::clone(common);
        let read = move || {
            let previous = moved.as_ref().or(shared.previous.as_ref());
            let source = Source::for_plan(&shared.template, &shared.request, &home.catalog, previous, known.clone());
            (source.clouds(), source, home, known, moved)
        };
        let (names, source);
        (names, source, home, known, moved) = compute(gatherer.owner, read).await?;
        let mut moves = source.reading.topology.moves.clone();
        moves.extend(common.request.moves.clone());
        let unmoved = common.previous.as_ref().filter(|_| moved.is_none() && !moves.is_empty());
        moved = moved.or(unmoved.map(|previous| previous.moved(&moves)));
        if !outputs.complete(&mut known, &source.reading.topology.reads).await? && unmoved.is_none() {
            break (names, source);
        }
    };
    let named = gatherer.sites(&names, &home).await?;
    let ids = named.values().chain([&home]).map(|site| (site.name.clone(), site.id)).collect();
    let shared = Arc::clone(common);
    let plan = move || {
        let Common { request, previous, public_url, .. } = &*shared;
        let previous = moved.as_ref().or(previous.as_ref());
        let input = Input { request, home: &home, named: &named, previous, public_url: public_url.as_ref() };
        Attempt { cloud: home.name.clone(), unit: home.unit().to_owned(), outcome: planning::plan(source, &input) }
    };
    Ok((compute(gatherer.owner, plan).await?, ids))
}

fn check(request: &PlanRequest) -> Result<()> {
    check_name(&request.name)?;
    let has_own_template = request.template.is_some() || request.template_id.is_some();
    let base_gives_template =
        request.base_plan_id.is_some() && !(has_own_template && request.base_parameters.is_some());
    let sources = [request.template.is_some(), request.template_id.is_some(), base_gives_template];
    let faults = [
        (sources.iter().filter(|given| **given).count() != 1, "give one of `template`, `templateId` and `basePlanId`"),
        (request.base_parameters.is_some() && request.base_plan_id.is_none(), "`baseParameters` needs `basePlanId`"),
        (request.cloud.is_some() && !request.clouds.is_empty(), "give `cloud` or `clouds`, not both"),
        (request.deadline_seconds.is_some_and(|seconds| seconds <= 0.0), "the deadline must be more than 0 seconds"),
        (request.budget.is_some_and(|budget| budget < 0.0), "the budget must not be negative"),
        (request.fallback_margin.is_some_and(|margin| margin < 0.0), "the fallback margin must not be negative"),
        (
            request.moves.iter().any(|(old, new)| old.is_empty() || new.is_empty() || old == new),
            "a move needs two different paths",
        ),
        (request.max_machines == Some(0), "the limit on machines must be 1 or more"),
    ];
    if let Some((_, fault)) = faults.into_iter().find(|(applies, _)| *applies) {
        return Err(Problem::invalid(fault));
    }
    request.logins.iter().try_for_each(|(target, login)| {
        login::check(login).map_err(|fault| Problem::invalid(format!("the login for `{target}` is not valid: {fault}")))
    })
}

/// Fills a request in from its base plan, and returns that plan's cloud too.
async fn with_base(core: &Core, owner: OwnerId, mut request: PlanRequest) -> Result<(PlanRequest, Option<CloudId>)> {
    let Some(id) = request.base_plan_id else { return Ok((request, None)) };
    let (mut base, cloud) = plans::request(core, owner, id).await?;
    if let Some(names) = &request.base_parameters {
        base.parameters.retain(|name, _| names.contains(name));
        (base.deadline_seconds, base.budget, base.max_machines) = (None, None, None);
    }
    let taken = Vec::from_iter(base.parameters.keys().filter(|name| !request.parameters.contains_key(*name)).cloned());
    let hidden = base.hidden_parameters.iter().filter(|name| taken.contains(name));
    request.hidden_parameters.extend(hidden.cloned());
    if request.template.is_some() || request.template_id.is_some() {
        let earlier = base.clone();
        request = compute(owner, move || {
            kept::keep_secret(&mut request, &earlier, &taken);
            request
        })
        .await?;
        (base.template, base.template_id) = (request.template.clone(), request.template_id);
    }
    base.parameters.extend(request.parameters.clone());
    let request = PlanRequest {
        template: base.template,
        template_id: base.template_id,
        base_plan_id: None,
        base_parameters: None,
        parameters: base.parameters,
        deadline_seconds: request.deadline_seconds.or(base.deadline_seconds),
        budget: request.budget.or(base.budget),
        max_machines: request.max_machines.or(base.max_machines),
        fallback_margin: request.fallback_margin.or(base.fallback_margin),
        seed: request.seed.or(base.seed),
        ..request
    };
    Ok((request, Some(cloud)))
}

/// The clouds to plan on: those asked for, or else the one that can only be meant.
async fn candidates<'g>(
    gatherer: &'g Gatherer,
    common: &Arc<Common>,
    provision: Option<&ProvisionResponse>,
    base_cloud: Option<CloudId>,
) -> Result<Vec<&'g CloudCredentials>> {
    let mut asked: Vec<&CloudCredentials> = Vec::new();
    for reference in common.request.cloud.iter().chain(&common.request.clouds) {
        let cloud = gatherer.cloud(reference)?;
        if !asked.contains(&cloud) {
            asked.push(cloud);
        }
    }
    let current = provision.and_then(|provision| provision.cloud_id);
    if asked.len() > 1
        && let Some(current) = current
    {
        asked.retain(|cloud| cloud.object.id == current);
        if asked.is_empty() {
            let name = &common.request.name;
            return Err(Problem::conflict(format!("`{name}` is on none of these clouds, and a provision cannot move")));
        }
    }
    if !asked.is_empty() {
        return Ok(asked);
    }
    match (current.or(base_cloud), &gatherer.clouds[..]) {
        (Some(id), _) => Ok(vec![gatherer.cloud(&id.to_string())?]),
        (None, []) => Err(Problem::invalid("no cloud is stored; add one first (command line: `runnel cloud add`)")),
        (None, [only]) => Ok(vec![only]),
        (None, several) => {
            let shared = Arc::clone(common);
            let options =
                Options { parameters: shared.request.parameters.clone(), partial: true, ..Options::default() };
            let named = compute(gatherer.owner, move || Source::read(&shared.template, &options).clouds()).await?;
            let unclear = || {
                Problem::invalid(format!(
                    "say which cloud (command line: --cloud; API: cloud): {}",
                    listing(several.iter().map(|c| &c.name))
                ))
            };
            Ok(vec![gatherer.cloud(named.first().ok_or_else(unclear)?)?])
        }
    }
}

fn check_comparable(sites: &[Site]) -> Result<()> {
    let Some((first, other)) = sites.first().zip(sites.iter().find(|site| site.unit() != sites[0].unit())) else {
        return Ok(());
    };
    Err(Problem::invalid(format!(
        "`{}` is priced in {} and `{}` in {}; to compare them, give both a price list in one currency",
        first.name,
        first.unit(),
        other.name,
        other.unit()
    )))
}
