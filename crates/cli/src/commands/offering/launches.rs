//! `runnel launches`.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use anyhow::{Context as _, Result, bail};
use serde_json::{Map, Value, json};
use shared_models::{Launch, LaunchExtension, LaunchId, LaunchPower, LaunchUpdate, PowerAction, User};

use super::{
    launch::{Answers, public_key},
    price, reach,
};
use crate::{
    api::{Api, Refusal},
    arguments,
    context::Context,
    output::{self, word},
    view,
};

#[derive(clap::Args)]
pub struct Which {
    /// The launch's name; or its offering's, if you have one launch of that
    launch: String,
}

#[derive(clap::Subcommand)]
pub enum LaunchesCommand {
    /// List your launches, or for a team's operator everyone's
    List {
        /// Only those of this offering
        offering: Option<String>,
    },
    /// Show how to reach a launch
    Show(Which),
    /// Show the sensitive outputs that its offering reveals, such as a password
    Secrets(Which),
    /// Stop its machines
    Stop {
        #[command(flatten)]
        which: Which,
        /// Also give up their hosts, which most clouds then stop billing
        #[arg(long)]
        shelve: bool,
    },
    /// Start its machines again
    Start(Which),
    /// Reboot its machines
    Reboot(Which),
    /// Put off its end
    Extend {
        #[command(flatten)]
        which: Which,
        /// By how long [default: the offering's lifetime, or as far as its limit allows]
        #[arg(long, value_name = "TIME", value_parser = arguments::lifetime)]
        by: Option<u32>,
    },
    /// Bring it to the offering's newest version, change its answers or key, or carry on after a failure
    Update {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        answers: Answers,
        /// Another public SSH key, in place of the one that it has
        #[arg(long, value_name = "FILE")]
        key: Option<PathBuf>,
        /// Go ahead although machines or volumes lose their data
        #[arg(long)]
        allow_data_loss: bool,
    },
    /// Delete its machines and their data
    Destroy {
        #[command(flatten)]
        which: Which,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
}

impl Which {
    async fn find(&self, context: &Context, api: &Api) -> Result<Launch> {
        let (name, all) = (&self.launch, api.list::<Launch>("/v1/launches", &[reach(context)]).await?);
        let me: User = api.get("/v1/me").await?;
        let is_meant = |it: &&Launch| {
            it.name == *name || it.object.id.to_string() == *name || it.offering == *name && it.user_id == me.id
        };
        match all.iter().filter(is_meant).collect::<Vec<_>>()[..] {
            [only] => Ok(only.clone()),
            [] => bail!(
                "there is no launch `{name}`{}",
                template::did_you_mean(name, all.iter().map(|it| it.name.as_str()))
            ),
            ref several => {
                let each: Vec<_> = several.iter().map(|it| format!("{} ({})", it.name, it.object.id)).collect();
                bail!("`{name}` could be any of {}; name one", each.join(", "))
            }
        }
    }
}

impl LaunchesCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let path = async |which: Which, rest: &str| {
            anyhow::Ok(format!("/v1/launches/{}/{rest}", which.find(context, &api).await?.object.id))
        };
        let power = async |which, action| api.post(&path(which, "power").await?, &LaunchPower { action }).await;
        let launch: Launch = match self {
            Self::List { offering } => return list(context, &api, offering).await,
            Self::Show(which) => {
                let launch = which.find(context, &api).await?;
                return context.print(&launch, || describe(&launch));
            }
            Self::Secrets(which) => {
                let secrets: Map<String, Value> = api.get(&path(which, "secrets").await?).await?;
                return context.print(&secrets, || {
                    if secrets.is_empty() { "Its offering reveals none.".into() } else { pairs("output", &secrets) }
                });
            }
            Self::Stop { which, shelve } => {
                power(which, if shelve { PowerAction::Shelve } else { PowerAction::Stop }).await?
            }
            Self::Start(which) => power(which, PowerAction::Start).await?,
            Self::Reboot(which) => power(which, PowerAction::Reboot).await?,
            Self::Extend { which, by } => {
                let launch: Launch = api.post(&path(which, "extend").await?, &LaunchExtension { seconds: by }).await?;
                return context.print(&launch, || describe(&launch));
            }
            Self::Update { which, answers, key, allow_data_loss } => {
                let public_key = key.as_deref().map(public_key).transpose()?;
                api.post(
                    &path(which, "update").await?,
                    &LaunchUpdate { parameters: answers.into_map(), public_key, allow_data_loss },
                )
                .await?
            }
            Self::Destroy { which, yes } => {
                return destroy(context, &api, &which.find(context, &api).await?, yes).await;
            }
        };
        follow(context, &api, &launch).await
    }
}

async fn list(context: &Context, api: &Api, offering: Option<String>) -> Result<ExitCode> {
    let all: Vec<Launch> = match offering {
        Some(name) => {
            api.list("/v1/launches", &[("offeringId", &super::find(context, api, &name).await?.object.id.to_string())])
                .await?
        }
        None => api.list("/v1/launches", &[reach(context)]).await?,
    };
    let rows = all.iter().map(|it| {
        let version = format!("{}{}", it.version, if it.outdated { " (outdated)" } else { "" });
        [
            it.name.clone(),
            it.username.clone(),
            word(&it.state),
            version,
            it.expires_at.map_or_else(|| "never".into(), output::time),
        ]
    });
    context.print_list(&all, || match all.is_empty() {
        true => "No launches.".into(),
        false => output::table(&["name", "person", "state", "version", "expires"], rows),
    })
}

async fn destroy(context: &Context, api: &Api, launch: &Launch, yes: bool) -> Result<ExitCode> {
    let Launch { name, username, machines, .. } = launch;
    output::confirm_unless(
        yes,
        &format!("Destroy {name} of {username}, and lose the data of {}?", output::count(machines.len(), "machine")),
    )?;
    api.delete::<Value>(&format!("/v1/launches/{}", launch.object.id)).await?;
    if let Some(left) = settled(api, launch.object.id).await? {
        bail!("{name} is still there: {}", left.message.unwrap_or_default());
    }
    context.print(&json!({"destroyed": name}), || format!("Destroyed {name}."))
}

/// Waits until no work on a launch is under way. It is `None` once it has gone.
pub async fn settled(api: &Api, id: LaunchId) -> Result<Option<Launch>> {
    let mut said = None;
    loop {
        match api.get::<Launch>(&format!("/v1/launches/{id}")).await {
            Ok(launch) if launch.state.is_busy() => {
                if let Some(message) = launch.message.as_ref().filter(|_| launch.message != said) {
                    output::note(format_args!("{}: {message}", launch.name));
                }
                said = launch.message;
            }
            Err(error) if Refusal::status_of(&error) == Some(404) => return Ok(None),
            ended => return ended.map(Some),
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

/// Waits for the work on a launch, and shows how to reach it.
pub async fn follow(context: &Context, api: &Api, launch: &Launch) -> Result<ExitCode> {
    let name = &launch.name;
    let launch =
        settled(api, launch.object.id).await?.with_context(|| format!("{name} has been destroyed meanwhile"))?;
    if let Some(failure) = launch.message.as_ref().filter(|_| launch.last_change_failed) {
        let hint = if launch.operation_id.is_none() { "; the team's operators can see more" } else { "" };
        bail!("{name}: {failure}{hint}");
    }
    context.print(&launch, || describe(&launch))
}

fn pairs(noun: &str, values: &Map<String, Value>) -> String {
    let rows = values.iter().map(|(name, value)| [name.clone(), word(value)]);
    if values.is_empty() { String::new() } else { output::table(&[noun, "value"], rows) }
}

fn describe(launch: &Launch) -> String {
    let Launch { name, offering, version, .. } = launch;
    let message = launch.message.as_ref().map(|message| format!(" ({message})")).unwrap_or_default();
    let newer = if launch.outdated { "; `runnel launches update` brings a newer one" } else { "" };
    let end = launch
        .expires_at
        .map_or_else(|| "never".into(), |at| format!("{}; then {}", output::time(at), word(&launch.then)));
    let head = format!(
        "{name}: {}{message}\nOffering:  {offering}, version {version}{newer}\nCost:      {}\nExpires:   {end}",
        word(&launch.state),
        price(launch.cost.as_ref()),
    );
    let logins =
        launch.machines.iter().map(|it| [it.name.clone(), it.ssh.clone().or(it.address.clone()).unwrap_or_default()]);
    view::paragraphs([
        head,
        if launch.machines.is_empty() { String::new() } else { output::table(&["machine", "to log in"], logins) },
        pairs("output", &launch.outputs),
        pairs("parameter", &launch.parameters),
        if launch.secrets.is_empty() {
            String::new()
        } else {
            format!("For {}: runnel launches secrets {name}", launch.secrets.join(", "))
        },
    ])
}
