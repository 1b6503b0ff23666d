//! The options that say what an offering is.

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use serde_json::Value;
use shared_models::{Ask, ExpiryAction, OfferedDeployment, OfferingLimits, OfferingRequest, PlaybookRun, ScriptRun};

use crate::{
    arguments,
    commands::deploy::folder,
    output,
    sources::{Sources, TemplateOptions},
};

#[derive(clap::Args)]
pub struct Contents {
    /// A TOSCA, CloudFormation or HOT template, or a CSAR archive
    file: PathBuf,
    /// What launchers read about it [default: the template's description]
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    /// Let launchers choose a parameter within bounds: `workers=1..8`, `size=small,large` or `title=text`. A boolean,
    /// or one whose values the template lists, needs none. Its --param is then its default; every other is fixed
    #[arg(long = "ask", value_name = "NAME[=BOUNDS]", value_parser = ask)]
    asks: Vec<Ask>,
    /// Let launchers read a sensitive output of their own launch
    #[arg(long, value_name = "OUTPUT")]
    reveal: Vec<String>,
    /// Run a script on each machine, as root, after the template's own software
    #[arg(long = "script", value_name = "FILE")]
    scripts: Vec<PathBuf>,
    /// Run a playbook on each launch, after the scripts
    #[arg(long = "playbook", value_name = "PATH")]
    playbooks: Vec<PathBuf>,
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    template: TemplateOptions,
}

impl Contents {
    /// The request, with `limits` where no option says otherwise, and the files that went into it.
    pub fn request(self, name: String, cloud: String, limits: OfferingLimits) -> Result<(OfferingRequest, Sources)> {
        let sources = self.template.gather(&self.file, Some(&name))?;
        let named = |path: &PathBuf| {
            let name = folder::name_of(path, None)
                .with_context(|| format!("{} gives no name for a deployment", path.display()))?;
            anyhow::Ok(OfferedDeployment { name, ..OfferedDeployment::default() })
        };
        let mut deployments = Vec::new();
        for path in &self.scripts {
            let script =
                ScriptRun { contents: Some(output::read_text(path)?), become_root: true, ..ScriptRun::default() };
            deployments.push(OfferedDeployment { script: Some(script), ..named(path)? });
        }
        for path in &self.playbooks {
            let playbook = PlaybookRun { folder: Some(folder::read(path, None)?), ..PlaybookRun::default() };
            deployments.push(OfferedDeployment { playbook: Some(playbook), ..named(path)? });
        }
        let request = OfferingRequest {
            name,
            description: self.description,
            cloud,
            template: sources.for_upload(),
            parameters: sources.options.parameters.clone(),
            ask: self.asks,
            deployments,
            reveal: self.reveal,
            limits: Some(self.limits.over(limits)),
        };
        Ok((request, sources))
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct Limits {
    /// How many launches one person may have [default: 1]
    #[arg(long, value_name = "N")]
    per_person: Option<u32>,
    /// How many there may be in all, or `none` for no limit [default: none]
    #[arg(long, value_name = "N", value_parser = |text: &str| or_none(text, |text| text.parse().map_err(|_| "expected a number, or none".into())))]
    total: Option<Limit>,
    /// How long a launch lasts [default: 7d]
    #[arg(long, value_name = "TIME", value_parser = arguments::lifetime)]
    lifetime: Option<u32>,
    /// How long after its start a launcher may extend it to, or `none` for no extension [default: none]
    #[arg(long, value_name = "TIME", value_parser = |text: &str| or_none(text, arguments::lifetime))]
    max_lifetime: Option<Limit>,
    /// What happens at the end [default: shelve]
    #[arg(long, value_parser = ["shelve", "destroy"])]
    then: Option<String>,
}

#[derive(Clone, Copy)]
struct Limit(Option<u32>);

fn or_none(text: &str, parse: fn(&str) -> Result<u32, String>) -> Result<Limit, String> {
    (text != "none").then(|| parse(text)).transpose().map(Limit)
}

impl Limits {
    pub fn over(&self, old: OfferingLimits) -> OfferingLimits {
        OfferingLimits {
            per_person: self.per_person.unwrap_or(old.per_person),
            total: self.total.map_or(old.total, |limit| limit.0),
            lifetime_seconds: self.lifetime.unwrap_or(old.lifetime_seconds),
            max_lifetime_seconds: self.max_lifetime.map_or(old.max_lifetime_seconds, |limit| limit.0),
            then: match self.then.as_deref() {
                Some("destroy") => ExpiryAction::Destroy,
                Some(_) => ExpiryAction::Shelve,
                None => old.then,
            },
        }
    }
}

fn ask(text: &str) -> Result<Ask, String> {
    let Some((name, bounds)) = text.split_once('=') else { return Ok(Ask { name: text.to_owned(), ..Ask::default() }) };
    let ask = Ask { name: name.to_owned(), ..Ask::default() };
    let whole =
        |text: &str| text.parse().map(Some).map_err(|_| format!("`{text}` is not a whole number; a range is as 1..8"));
    Ok(match bounds.split_once("..") {
        Some((min, max)) => Ask { min: whole(min)?, max: whole(max)?, ..ask },
        None if bounds == "text" => Ask { text: true, ..ask },
        None => Ask {
            allowed: bounds.split(',').map(str::trim).filter(|it| !it.is_empty()).map(Value::from).collect(),
            ..ask
        },
    })
}
