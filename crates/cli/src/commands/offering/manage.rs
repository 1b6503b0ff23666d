//! `runnel offering`.

use std::process::ExitCode;

use anyhow::{Result, bail};
use serde_json::json;
use shared_models::{BulkAction, BulkRequest, BulkResult, Offering, OfferingLimits, OfferingUpdate, Page, Question};

use super::{
    find, launches, price,
    publish::{Contents, Limits},
    reach,
};
use crate::{
    api::Api,
    context::Context,
    output::{self, word},
    sources::Sources,
    view,
};

#[derive(clap::Subcommand)]
pub enum OfferingCommand {
    /// Publish a template for the launchers of the team in --team
    Add {
        name: String,
        /// The cloud that launches are made on
        #[arg(long)]
        cloud: String,
        #[command(flatten)]
        contents: Box<Contents>,
    },
    /// Publish a next version, stated whole but for its cloud and limits; launches keep theirs until updated
    Update {
        name: String,
        /// Another cloud, while there are no launches
        #[arg(long)]
        cloud: Option<String>,
        #[command(flatten)]
        contents: Box<Contents>,
    },
    /// Change its limits
    Limit {
        name: String,
        #[command(flatten)]
        limits: Limits,
    },
    /// List what is offered to you, and what it costs
    List,
    /// Show what an offering asks for, and its limits
    Show { name: String },
    /// Take no new launches
    Close { name: String },
    /// Take new launches again
    Open { name: String },
    /// Stop all its launches
    StopAll { name: String },
    /// Shelve all its launches
    ShelveAll { name: String },
    /// Start all its launches
    StartAll { name: String },
    /// Destroy all its launches, with their data
    DestroyAll {
        name: String,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Delete an offering that has no launches
    Delete { name: String },
}

fn path(offering: &Offering) -> String {
    format!("/v1/offerings/{}", offering.object.id)
}

impl OfferingCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let find = async |name: &str| find(context, &api, name).await;
        let set_open = async |name: &str, open| {
            api.patch(&path(&find(name).await?), &OfferingUpdate { open: Some(open), ..OfferingUpdate::default() })
                .await
        };
        let offering: Offering = match self {
            Self::Add { name, cloud, contents } => {
                let (request, sources) = contents.request(name, cloud, OfferingLimits::default())?;
                let made: Offering =
                    api.post("/v1/offerings", &request).await.map_err(|error| sources.explain(error))?;
                report(&sources, &made);
                if made.team.is_none() {
                    output::warn("without --team, only you can launch it");
                }
                made
            }
            Self::Update { name, cloud, contents } => {
                let old = find(&name).await?;
                let cloud = cloud.or(old.setup.as_ref().map(|setup| setup.cloud_id.to_string())).unwrap_or_default();
                let (request, sources) = contents.request(old.name.clone(), cloud, old.limits)?;
                let made = api.put(&path(&old), &request).await.map_err(|error| sources.explain(error))?;
                report(&sources, &made);
                made
            }
            Self::Limit { name, limits } => {
                let old = find(&name).await?;
                api.patch(
                    &path(&old),
                    &OfferingUpdate { limits: Some(limits.over(old.limits)), ..OfferingUpdate::default() },
                )
                .await?
            }
            Self::Show { name } => find(&name).await?,
            Self::Close { name } => set_open(&name, false).await?,
            Self::Open { name } => set_open(&name, true).await?,
            Self::List => return list(context, &api).await,
            Self::StopAll { name } => return change_all(context, &api, &find(&name).await?, BulkAction::Stop).await,
            Self::ShelveAll { name } => {
                return change_all(context, &api, &find(&name).await?, BulkAction::Shelve).await;
            }
            Self::StartAll { name } => return change_all(context, &api, &find(&name).await?, BulkAction::Start).await,
            Self::DestroyAll { name, yes } => {
                let offering = find(&name).await?;
                let question =
                    format!("Destroy all {} launches of {name}, with their machines and data?", offering.launches);
                output::confirm_unless(yes || offering.setup.is_none(), &question)?;
                if !yes && find(&name).await?.launches > offering.launches {
                    bail!("{name} has been launched again meanwhile, so nothing was destroyed");
                }
                return change_all(context, &api, &offering, BulkAction::Destroy).await;
            }
            Self::Delete { name } => {
                api.delete::<()>(&path(&find(&name).await?)).await?;
                return context.print(&json!({"deleted": name}), || format!("Deleted the offering {name}."));
            }
        };
        context.print(&offering, || describe(&offering))
    }
}

fn report(sources: &Sources, offering: &Offering) {
    sources.report(offering.setup.as_ref().map_or(&[], |setup| &setup.warnings));
}

async fn list(context: &Context, api: &Api) -> Result<ExitCode> {
    let all: Vec<Offering> = api.list("/v1/offerings", &[reach(context)]).await?;
    let rows = all.iter().map(|it| {
        let about = it.description.as_deref().unwrap_or_default().split(['\n', '.']).next().unwrap_or_default();
        [it.name.clone(), it.team.clone().unwrap_or_default(), price(it.cost.as_ref()), taken(it), about.to_owned()]
    });
    context.print_list(&all, || match all.is_empty() {
        true => "No offerings.".into(),
        false => output::table(&["name", "team", "cost", "launches", "about"], rows),
    })
}

/// Begins the work on every launch, waits for all of it, and fails if any part did.
async fn change_all(context: &Context, api: &Api, offering: &Offering, action: BulkAction) -> Result<ExitCode> {
    let Page::<BulkResult> { mut items, .. } =
        api.post(&format!("{}/launches", path(offering)), &BulkRequest { action }).await?;
    for item in items.iter_mut().filter(|item| item.error.is_none()) {
        let launch = launches::settled(api, item.launch_id).await?;
        item.error = launch.filter(|launch| launch.last_change_failed).and_then(|launch| launch.message);
    }
    let rows = items.iter().map(|item| [item.name.clone(), item.error.clone().unwrap_or_else(|| "done".into())]);
    context.print_list(&items, || {
        if items.is_empty() { "No launches.".into() } else { output::table(&["launch", "result"], rows) }
    })?;
    Ok(if items.iter().any(|item| item.error.is_some()) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn taken(offering: &Offering) -> String {
    let total = offering.limits.total.map(|total| format!(" of {total}")).unwrap_or_default();
    format!("{}{total}{}", offering.launches, if offering.open { "" } else { ", closed" })
}

/// A length of time as an option would give it.
fn span(seconds: u32) -> String {
    let (unit, size) = [('d', 86_400), ('h', 3600), ('m', 60)]
        .into_iter()
        .find(|(_, size)| seconds.is_multiple_of(*size))
        .unwrap_or(('s', 1));
    format!("{}{unit}", seconds / size)
}

fn bounds(question: &Question) -> String {
    match question.min.zip(question.max) {
        Some((min, max)) => format!("{min} to {max}"),
        None if question.allowed.is_empty() => "text".into(),
        None => question.allowed.iter().map(word).collect::<Vec<_>>().join(", "),
    }
}

fn describe(offering: &Offering) -> String {
    let Offering { name, version, limits, questions, .. } = offering;
    let extension = limits
        .max_lifetime_seconds
        .map(|most| format!(", which can be extended to {}", span(most)))
        .unwrap_or_default();
    let head = format!(
        "{name}, version {version}\nCost:      {}\nLaunches:  {}; {} for each person\nLifetime:  {}{extension}; then {}",
        price(offering.cost.as_ref()),
        taken(offering),
        limits.per_person,
        span(limits.lifetime_seconds),
        word(&limits.then),
    );
    let asked = questions.iter().map(|it| {
        let about = it.description.as_deref().or(it.label.as_deref()).unwrap_or_default().trim();
        [it.name.clone(), bounds(it), it.default.as_ref().map(word).unwrap_or_default(), about.to_owned()]
    });
    let fixed: Vec<_> = offering
        .setup
        .iter()
        .flat_map(|setup| &setup.parameters)
        .map(|(name, value)| [name.clone(), word(value)])
        .collect();
    view::paragraphs([
        head,
        offering.description.as_deref().unwrap_or_default().trim().to_owned(),
        if questions.is_empty() {
            String::new()
        } else {
            output::table(&["asks for", "values", "default", "about"], asked)
        },
        if fixed.is_empty() { String::new() } else { output::table(&["fixed", "value"], fixed) },
    ])
}
