//! `runnel deploy`: a playbook, a script, a cluster or the template's own software.

mod cluster;
pub mod files;
pub mod folder;
pub mod standing;
mod variables;

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Result, bail};
use clap::ArgGroup;
use shared_models::{
    DeployRequest, DeployResponse, LifecycleRun, Operation, OperationState, PlaybookRepresentation, PlaybookRun,
    Script, ScriptRun,
};

use self::{
    cluster::{KubernetesOptions, SiteOptions, SwarmOptions},
    variables::Variables,
};
use crate::{api::Api, arguments, context::Context, output, progress, view};

/// Put software on a provision's machines; with no program, run whatever is stale, failed or missing
#[derive(clap::Args)]
#[command(
    group(ArgGroup::new("what")
        .args(["playbook", "stored_playbook", "script", "stored_script", "swarm", "kubernetes", "lifecycle"])),
    group(ArgGroup::new("of_a_program").multiple(true).requires("what").args(["name", "timeout", "connect_timeout", "force", "entry"])),
    group(ArgGroup::new("ansible").multiple(true).requires("what")
        .args(["check", "limit", "tags", "skip_tags", "vault_password_file", "ask_vault_password"])
        .conflicts_with_all(["script", "stored_script", "swarm", "kubernetes", "lifecycle"])),
    group(ArgGroup::new("per_machine").multiple(true).requires("what").args(["machines", "once", "new_machines_only", "become_root"])
        .conflicts_with_all(["swarm", "kubernetes", "lifecycle"])),
)]
pub struct Deploy {
    /// The provision's name
    provision: String,
    /// Run a playbook: a file, with what it uses beside it, or a whole folder
    #[arg(long, value_name = "PATH")]
    playbook: Option<PathBuf>,
    /// Run a playbook that `runnel playbook add` stored
    #[arg(long, value_name = "NAME")]
    stored_playbook: Option<String>,
    /// Run a script
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Run a script that `runnel script add` stored
    #[arg(long, value_name = "NAME")]
    stored_script: Option<String>,
    /// Form a Docker Swarm, and deploy a Compose file or else the template's containers
    #[arg(long, value_name = "COMPOSE")]
    swarm: Option<Option<PathBuf>>,
    /// Form a Kubernetes cluster, and apply a manifest (a file or a folder) or else the template's containers
    #[arg(long, value_name = "MANIFEST")]
    kubernetes: Option<Option<PathBuf>>,
    /// Install the template's own software, as `runnel up` does
    #[arg(long)]
    lifecycle: bool,

    /// The deployment's name, which is also a Swarm's stack's [default: from the file, or the provision]
    #[arg(long)]
    name: Option<String>,
    /// Only these machines, by name, template node or role
    #[arg(long = "machine", short, value_name = "MACHINE", value_delimiter = ',')]
    machines: Vec<String>,
    /// Do not give it to machines that come later
    #[arg(long)]
    once: bool,
    /// Run a playbook once on each machine, and not again everywhere when machines come, go or change
    #[arg(long, conflicts_with = "once")]
    new_machines_only: bool,
    /// Run the script, or every task, as root
    #[arg(long = "become", short = 'b')]
    become_root: bool,
    /// The limit on a script, a playbook, or each step of setting up a cluster [default: 1h; 10m for a cluster]
    #[arg(long, value_name = "TIME", value_parser = arguments::seconds)]
    timeout: Option<u32>,
    /// How long to wait for a machine's SSH
    #[arg(long, value_name = "TIME", value_parser = arguments::seconds)]
    connect_timeout: Option<u32>,
    /// With --lifecycle, also run the operations that have run before
    #[arg(long, conflicts_with_all = ["playbook", "stored_playbook", "script", "stored_script", "swarm", "kubernetes"])]
    force: bool,
    #[command(flatten)]
    variables: Variables,

    /// The playbook's file within the folder [default: site.yml, playbook.yml or main.yml]
    #[arg(long, value_name = "FILE", help_heading = "Ansible",
          conflicts_with_all = ["stored_playbook", "script", "stored_script", "swarm", "kubernetes", "lifecycle"])]
    entry: Option<String>,
    /// Report what would change, and change nothing
    #[arg(long, help_heading = "Ansible")]
    check: bool,
    /// Only the hosts that match an Ansible pattern
    #[arg(long, value_name = "PATTERN", help_heading = "Ansible")]
    limit: Option<String>,
    /// Only the tasks with these tags
    #[arg(long, value_delimiter = ',', help_heading = "Ansible")]
    tags: Vec<String>,
    /// Not the tasks with these tags
    #[arg(long, value_name = "TAGS", value_delimiter = ',', help_heading = "Ansible")]
    skip_tags: Vec<String>,
    /// The file that holds the Vault password
    #[arg(long, value_name = "FILE", help_heading = "Ansible")]
    vault_password_file: Option<PathBuf>,
    /// Ask for the Vault password
    #[arg(long, conflicts_with = "vault_password_file", help_heading = "Ansible")]
    ask_vault_password: bool,

    #[command(flatten)]
    site: SiteOptions,
    #[command(flatten)]
    swarm_options: SwarmOptions,
    #[command(flatten)]
    kubernetes_options: KubernetesOptions,
}

impl Deploy {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        if !self.has_program() {
            return standing::update(context, &api, &self.provision).await;
        }
        let request = self.request(&api).await?;
        follow(context, &api, api.post("/v1/deployments", &request).await?).await
    }

    fn has_program(&self) -> bool {
        let has_file = self.playbook.is_some() || self.script.is_some();
        let is_stored = self.stored_playbook.is_some() || self.stored_script.is_some();
        has_file || is_stored || self.swarm.is_some() || self.kubernetes.is_some() || self.lifecycle
    }

    async fn request(&self, api: &Api) -> Result<DeployRequest> {
        let file =
            self.playbook.as_ref().or(self.script.as_ref()).or(self.kubernetes.as_ref().and_then(Option::as_ref));
        let mut request = DeployRequest {
            name: self.name.clone(),
            suggested_name: file.and_then(|file| folder::name_of(file, self.entry.as_deref())),
            source: file.and_then(|file| folder::source_of(file, self.entry.as_deref())),
            machines: self.machines.clone(),
            once: self.once,
            new_machines_only: self.new_machines_only,
            timeout_seconds: self.timeout.map(Into::into),
            connect_timeout_seconds: self.connect_timeout.map(Into::into),
            ..DeployRequest::new(api.provision(&self.provision).await?.object.id)
        };
        if let Some(compose) = &self.swarm {
            request.swarm = Some(self.swarm_options.run(&self.site, compose.as_deref(), &self.variables)?);
        } else if let Some(manifest) = &self.kubernetes {
            request.kubernetes = Some(self.kubernetes_options.run(&self.site, manifest.as_deref())?);
        } else if self.lifecycle {
            request.lifecycle = Some(LifecycleRun { force: self.force, ..Default::default() });
        } else if self.script.is_some() || self.stored_script.is_some() {
            request.script = Some(self.script_run(api).await?);
        } else {
            request.playbook = Some(self.playbook_run(api).await?);
        }
        Ok(request)
    }

    async fn script_run(&self, api: &Api) -> Result<ScriptRun> {
        let (variables, secret_variables) = self.variables.as_text()?;
        let mut run = ScriptRun { variables, secret_variables, become_root: self.become_root, ..Default::default() };
        run.contents = self.script.as_ref().map(output::read_text).transpose()?;
        if let Some(name) = &self.stored_script {
            run.script_id = Some(api.find::<Script>("/v1/scripts", "script", name).await?.object.id);
        }
        Ok(run)
    }

    async fn playbook_run(&self, api: &Api) -> Result<PlaybookRun> {
        let (variables, secret_variables) = self.variables.read()?;
        let mut run = PlaybookRun {
            folder: self.playbook.as_ref().map(|path| folder::read(path, self.entry.as_deref())).transpose()?,
            variables,
            secret_variables,
            vault_password: self.vault_password_file.as_ref().map(output::read_text).transpose()?,
            check: self.check,
            become_root: self.become_root,
            limit: self.limit.clone(),
            tags: self.tags.clone(),
            skip_tags: self.skip_tags.clone(),
            ..Default::default()
        };
        if self.ask_vault_password {
            run.vault_password = Some(output::ask_secret("the Vault password")?);
        }
        if let Some(name) = &self.stored_playbook {
            let stored: PlaybookRepresentation = api.find("/v1/playbooks", "playbook", name).await?;
            run.playbook_id = Some(stored.object.id);
        }
        Ok(run)
    }
}

/// Shows a deployment's progress, and then its results, whether it succeeded or not.
pub async fn follow(context: &Context, api: &Api, operation: Operation) -> Result<ExitCode> {
    let operation = progress::watch(api, operation).await?;
    let deployment: DeployResponse = api.get(&format!("/v1/deployments/{}", operation.subject_id)).await?;
    let printed = context.print(&deployment, || view::deployment::results(&deployment))?;
    match deployment.state {
        OperationState::Succeeded => Ok(printed),
        OperationState::Cancelled => bail!("the deployment {} was cancelled", deployment.name),
        _ => bail!("the deployment {} failed: {}", deployment.name, deployment.error.unwrap_or_default()),
    }
}
