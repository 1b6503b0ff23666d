//! `runnel plan`, and the planning that other commands start with.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context as _, Result, bail};
use serde::Serialize;
use shared_models::{Login, PlanRequest, PlanResponse, Preview};

use super::adopt::Adoptions;
use crate::{
    api::{Api, Usage},
    arguments,
    context::Context,
    output,
    sources::{Sources, TemplateOptions},
    view,
};

const WOULD_CHANGE: u8 = 3;

/// What steers the planner.
#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Planning options")]
pub struct PlanOptions {
    /// The cloud to use; name several to take the cheapest. An existing provision keeps its own
    #[arg(long = "cloud", value_name = "CLOUD", value_delimiter = ',')]
    clouds: Vec<String>,
    /// How to log in to a machine, or to all: `web:user=admin,key=mine`, with any of user, key, address, port and
    /// role. Later plans keep it; `web:` drops it
    #[arg(long = "login", value_name = "[MACHINE:]FIELD=VALUE,...", value_parser = login)]
    logins: Vec<(String, Login)>,
    /// Set the size of a scalable group
    #[arg(long = "size", value_name = "GROUP=N", value_parser = size)]
    sizes: Vec<(String, u32)>,
    /// Start from the parameters that were last applied
    #[arg(long)]
    keep_params: bool,
    /// Keep a resource, a group or a nested template that the template has renamed
    #[arg(long = "move", value_name = "OLD=NEW", value_parser = renaming)]
    moves: Vec<(String, String)>,
    /// Override the template's deadline: seconds, or a time such as 20m; a workflow needs one
    #[arg(long, value_name = "TIME", value_parser = deadline)]
    deadline: Option<f64>,
    /// The most that it may cost: an hour, or for one run where there is a schedule
    #[arg(long, value_name = "AMOUNT", value_parser = positive)]
    budget: Option<f64>,
    /// The most machines to use
    #[arg(long, value_name = "N")]
    max_machines: Option<u32>,
    /// How much dearer a flavor may be that is tried when the cloud has no host for the chosen one; 0 tries none
    /// [default: 25]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fallback_margin: Option<f64>,
    /// Choose flavors and placement afresh, even where the present ones still do
    #[arg(long, alias = "reoptimize")]
    reoptimise: bool,
    /// Choose images afresh; a machine whose image changes loses its disk
    #[arg(long)]
    refresh_images: bool,
    /// Start the optimiser's search elsewhere
    #[arg(long)]
    seed: Option<u64>,
    #[command(flatten)]
    template: TemplateOptions,
}

impl PlanOptions {
    /// The request that plans the template at `file` as the provision `name`, and the files that went into it.
    pub fn request(&self, name: &str, file: &Path) -> Result<(PlanRequest, Sources)> {
        let sources = self.template.gather(file, Some(name))?;
        let (cloud, clouds) = match self.clouds.as_slice() {
            [only] => (Some(only.clone()), Vec::new()),
            several => (None, several.to_vec()),
        };
        let moves = BTreeMap::from_iter(self.moves.iter().cloned());
        if let Some((old, _)) = self.moves.iter().find(|(old, new)| moves[old] != *new) {
            bail!(Usage(format!("`{old}` is moved to two places")));
        }
        let logins = merged(&self.logins);
        let is_overruled =
            |(machine, login): &&(String, Login)| *login == Login::default() && logins[machine] != *login;
        if let Some((machine, _)) = self.logins.iter().find(is_overruled) {
            bail!(Usage(format!("the login of `{machine}` is both dropped and set; do that in two applies")));
        }
        let request = PlanRequest {
            keep_parameters: self.keep_params,
            moves,
            name: name.to_owned(),
            template: Some(sources.for_upload()),
            parameters: sources.options.parameters.clone(),
            cloud,
            clouds,
            logins,
            sizes: self.sizes.iter().cloned().collect(),
            deadline_seconds: self.deadline,
            budget: self.budget,
            max_machines: self.max_machines,
            fallback_margin: self.fallback_margin,
            reoptimise: self.reoptimise,
            refresh_images: self.refresh_images,
            seed: self.seed,
            ..PlanRequest::default()
        };
        Ok((request, sources))
    }

    /// Has the server make the plan, and prints its diagnostics.
    pub async fn plan(&self, api: &Api, name: &str, file: &Path) -> Result<PlanResponse> {
        let (request, sources) = self.request(name, file)?;
        let plan: PlanResponse = api.post("/v1/plans", &request).await.map_err(|error| sources.explain(error))?;
        sources.report(&plan.summary.diagnostics);
        Ok(plan)
    }
}

/// Show what a template would cost and change, and change nothing
#[derive(clap::Args)]
pub struct Plan {
    /// The provision's name
    name: String,
    /// A TOSCA, CloudFormation or HOT template, a CSAR archive, or a workflow
    file: PathBuf,
    /// Say why each choice was made, and price each item
    #[arg(long)]
    explain: bool,
    /// Draw the schedule as an SVG file
    #[arg(long, value_name = "FILE")]
    gantt: Option<PathBuf>,
    /// Exit with 3 if anything would change
    #[arg(long)]
    exit_code: bool,
    /// Print it as Markdown, for a pull request
    #[arg(long)]
    markdown: bool,
    #[command(flatten)]
    adoptions: Adoptions,
    #[command(flatten)]
    setup: super::setup::SetupOptions,
    #[command(flatten)]
    options: PlanOptions,
}

#[derive(Serialize)]
struct Outcome<'a> {
    #[serde(flatten)]
    plan: &'a PlanResponse,
    preview: &'a Preview,
}

impl Plan {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        if self.markdown && context.json {
            bail!(Usage("give --markdown or --json, not both".into()));
        }
        let api = context.api()?;
        let plan = self.options.plan(&api, &self.name, &self.file).await?;
        let id = plan.object.id;
        let preview = self.adoptions.preview(&api, id, &self.setup).await?;
        if let Some(path) = &self.gantt {
            plan.summary.schedule.as_ref().context("there is no chart to draw: the template has no deadline")?;
            output::write_file(path, &api.text(&format!("/v1/plans/{id}/gantt")).await?)?;
        }
        context.print(&Outcome { plan: &plan, preview: &preview }, || {
            let team = context.team.as_ref().map(|team| format!(" --team {team}")).unwrap_or_default();
            let command = format!("runnel apply {} --plan {id}{team}", self.name);
            if self.markdown {
                return view::markdown::plan(&plan, &preview, self.explain, &command);
            }
            view::paragraphs([
                view::plan::summary(&plan.summary),
                if self.explain { view::plan::explanation(&plan.summary) } else { String::new() },
                view::changes::preview(&preview),
                format!("To apply exactly this: {command}"),
            ])
        })?;
        Ok(if self.exit_code && preview.has_changes() { ExitCode::from(WOULD_CHANGE) } else { ExitCode::SUCCESS })
    }
}

fn login(text: &str) -> Result<(String, Login), String> {
    let (machine, fields) = text.split_once(':').filter(|(machine, _)| !machine.contains('=')).unwrap_or(("*", text));
    let mut login = Login::default();
    for field in fields.split(',').filter(|field| !field.is_empty()) {
        let (name, value) = arguments::pair(field)?;
        match name.as_str() {
            "user" => login.user = Some(value),
            "key" => login.key_pair = Some(value),
            "address" => login.address = Some(value),
            "role" => login.role = Some(value),
            "port" => login.port = Some(value.parse().map_err(|_| format!("`{value}` is not a port"))?),
            _ => return Err(format!("`{name}` is not one of user, key, address, port and role")),
        }
    }
    Ok((machine.to_owned(), login))
}

/// Several `--login`s for one machine add up.
fn merged(logins: &[(String, Login)]) -> BTreeMap<String, Login> {
    let mut all = BTreeMap::<String, Login>::new();
    for (machine, new) in logins.iter().cloned() {
        let old = all.remove(&machine).unwrap_or_default();
        let login = Login {
            user: new.user.or(old.user),
            key_pair: new.key_pair.or(old.key_pair),
            address: new.address.or(old.address),
            port: new.port.or(old.port),
            role: new.role.or(old.role),
        };
        all.insert(machine, login);
    }
    all
}

fn renaming(text: &str) -> Result<(String, String), String> {
    let (old, new) = text.split_once('=').unwrap_or_default();
    let (old, new) = (old.trim_end_matches('/'), new.trim_end_matches('/'));
    let are_paths = !old.is_empty() && !new.is_empty() && old != new;
    are_paths
        .then(|| (old.to_owned(), new.to_owned()))
        .ok_or_else(|| "expected OLD=NEW, with two different paths".into())
}

fn size(text: &str) -> Result<(String, u32), String> {
    let (group, size) = arguments::pair(text)?;
    Ok((group, size.parse().map_err(|_| format!("`{size}` is not a number of machines"))?))
}

/// JSON has no NaN or infinity, so one would reach the server as no limit at all.
fn deadline(text: &str) -> Result<f64, String> {
    let seconds = arguments::fractional_seconds(text).ok().filter(|seconds| *seconds > 0.0);
    seconds.ok_or_else(|| "expected a number of seconds above 0, or a time such as 20m".into())
}

fn percent(text: &str) -> Result<f64, String> {
    let number = text.trim_end_matches('%').parse::<f64>().ok().filter(|number| number.is_finite() && *number >= 0.0);
    number.ok_or_else(|| "expected a percentage such as 25".into())
}

fn positive(text: &str) -> Result<f64, String> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite() && *number > 0.0);
    number.ok_or_else(|| "expected a number above 0".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn logins_name_a_machine_or_all_and_add_up() {
        let given = ["address=::1", "web:user=ada", "web:port=2222,key=mine", "db:"].map(|text| login(text).unwrap());
        let logins = merged(&given);
        assert_eq!(logins["*"].address.as_deref(), Some("::1"));
        let web =
            Login { user: Some("ada".into()), port: Some(2222), key_pair: Some("mine".into()), ..Login::default() };
        assert_eq!((&logins["web"], &logins["db"]), (&web, &Login::default()));
        assert!(login("web:usr=ada").is_err() && login("web").is_err());
    }
}
