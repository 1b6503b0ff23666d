//! `runnel playbook`, `runnel results` and `runnel inventory`.

use std::{
    fs::{DirBuilder, OpenOptions},
    io::Write,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context as _, Result};
use shared_models::{
    AnsibleOutput, DeployResponse, DeploymentId, Inventory, InventoryRequest, LoginKeys, Page, PlaybookRepresentation,
    PlaybookRequest, SoftwareDeploymentResult,
};

use super::{deploy::folder, objects::PLAYBOOKS};
use crate::{context::Context, output, view};

/// Store playbooks to deploy by name
#[derive(clap::Subcommand)]
pub enum PlaybookCommand {
    /// Store a playbook: a file, with what it uses beside it, or a whole folder
    Add {
        name: String,
        path: PathBuf,
        /// The playbook's file within the folder
        #[arg(long, value_name = "FILE")]
        entry: Option<String>,
    },
    /// List the playbooks
    List,
    /// Delete a playbook
    Delete { name: String },
}

impl PlaybookCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        match self {
            Self::Add { name, path, entry } => {
                let request =
                    PlaybookRequest { name, contents: None, folder: Some(folder::read(&path, entry.as_deref())?) };
                let stored: PlaybookRepresentation = api.post(PLAYBOOKS.path, &request).await?;
                let files = output::count(stored.paths.len(), "file");
                context.print(&stored, || format!("Stored the playbook {} ({files}).", stored.name))
            }
            Self::List => PLAYBOOKS.list(context, &api, &[]).await,
            Self::Delete { name } => PLAYBOOKS.delete(context, &api, &name).await,
        }
    }
}

/// Search the results of a provision's Ansible tasks, or of its Heat software deployments
#[derive(clap::Args)]
pub struct Results {
    /// The provision's name
    provision: String,
    /// Only those of one deployment, by its id or as the newest of a name
    #[arg(long)]
    deployment: Option<String>,
    /// Only those of one machine
    #[arg(long)]
    machine: Option<String>,
    #[arg(long, value_parser = ["ok", "changed", "skipped", "failed", "ignored", "unreachable"])]
    verdict: Option<String>,
    /// Only tasks whose command or module has this text in it
    #[arg(long, value_name = "TEXT")]
    command: Option<String>,
    /// Show each task's output too
    #[arg(long, short)]
    verbose: bool,
    /// Show what Heat's agents have reported for the template's software deployments instead
    #[arg(long, conflicts_with_all = ["deployment", "verdict", "command"])]
    agents: bool,
}

impl Results {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let provision = api.provision(&self.provision).await?.object.id.to_string();
        if self.agents {
            let path = format!("/v1/provisions/{provision}/software-deployments");
            let mut results = api.get::<Page<SoftwareDeploymentResult>>(&path).await?.items;
            results.retain(|result| self.machine.is_none() || result.server == self.machine);
            return context.print_list(&results, || view::deployment::of_agents(&results, self.verbose));
        }
        let mut deployment = None;
        if let Some(wanted) = &self.deployment {
            let all: Vec<DeployResponse> = api.list("/v1/deployments", &[("provisionId", &provision)]).await?;
            deployment = Some(find_deployment(&all, &self.provision, wanted)?.to_string());
        }
        let filters = [
            ("provisionId", &Some(provision)),
            ("deploymentId", &deployment),
            ("machine", &self.machine),
            ("verdict", &self.verdict),
            ("command", &self.command),
        ];
        let filters = Vec::from_iter(filters.iter().filter_map(|(name, value)| Some((*name, value.as_deref()?))));
        let outputs: Vec<AnsibleOutput> = api.list("/v1/ansible-outputs", &filters).await?;
        context.print_list(&outputs, || view::deployment::tasks(&outputs, self.verbose))
    }
}

/// The deployment with this id, or the newest of this name, among all of a provision's.
pub fn find_deployment(all: &[DeployResponse], provision: &str, wanted: &str) -> Result<DeploymentId> {
    let found = all.iter().find(|found| found.name == wanted || found.object.id.to_string() == wanted);
    Ok(found.with_context(|| format!("{provision} has no deployment {wanted}"))?.object.id)
}

/// Print a provision's Ansible inventory
#[derive(clap::Args)]
pub struct PrintInventory {
    /// The provision's name
    provision: String,
    /// Where to write the private keys and pinned host keys that it refers to; the server logs this
    /// [default: ~/.ssh/runnel/PROVISION-ID]
    #[arg(long, value_name = "DIR")]
    keys: Option<PathBuf>,
    /// Write no keys, and leave them to your own SSH settings
    #[arg(long, conflicts_with = "keys")]
    no_keys: bool,
    /// Where a node's only machine has the node's name, give that name to the group, and call the host NAME-1
    #[arg(long)]
    prefer_groups: bool,
}

impl PrintInventory {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let id = api.provision(&self.provision).await?.object.id;
        let usual = || std::env::home_dir().unwrap_or_default().join(format!(".ssh/runnel/{id}"));
        let folder = (!self.no_keys).then(|| std::path::absolute(self.keys.unwrap_or_else(usual))).transpose()?;
        let request = InventoryRequest {
            provision_id: id,
            key_directory: folder.as_ref().map(|path| path.display().to_string()),
            prefer_groups: self.prefer_groups,
        };
        let inventory: Inventory = api.post("/v1/inventories", &request).await?;
        inventory.warnings.iter().for_each(output::warn);
        if let Some(folder) = &folder {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(folder)
                .with_context(|| format!("cannot make {}", folder.display()))?;
            write_private(&folder.join("known_hosts"), &inventory.known_hosts)?;
            for (machine, host) in &inventory.hosts {
                let keys: LoginKeys =
                    api.query(&format!("/v1/provisions/{id}/private-key"), &[("machine", machine)]).await?;
                write_private(&folder.join(format!("{host}.key")), &keys.private_key)?;
                keys.jump_private_key
                    .iter()
                    .try_for_each(|key| write_private(&folder.join(format!("{host}.jump.key")), key))?;
            }
            output::note(format_args!("the keys that it refers to are in {}", folder.display()));
        }
        context.print(&inventory, || inventory.inventory.clone())
    }
}

/// Writes a file that only its owner can read.
pub fn write_private(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)?;
        if file.metadata()?.is_file() {
            file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        }
        file.write_all(contents.as_ref())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
