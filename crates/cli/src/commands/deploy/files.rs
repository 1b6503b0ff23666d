//! `runnel files`: what playbooks have fetched from machines.

use std::{
    path::{Component, Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context as _, Result, bail, ensure};
use reqwest::Method;
use shared_models::{DeployResponse, DeploymentKind};

use crate::{
    api::Api,
    commands::ansible::{find_deployment, write_private},
    context::Context,
    output,
};

/// List or download the files that a playbook has fetched
#[derive(clap::Args)]
pub struct Files {
    /// The provision's name
    provision: String,
    /// By its id or as the newest of a name [default: the newest that has fetched any]
    #[arg(long)]
    deployment: Option<String>,
    /// Write them into this folder, over any of the same names; the server logs this
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
}

impl Files {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let deployment = self.deployment(&api).await?;
        if let Some(folder) = &self.output {
            download(&api, &deployment, folder).await?;
            output::note(format_args!(
                "wrote {} into {}",
                output::count(deployment.files.len(), "file"),
                folder.display()
            ));
        }
        let rows = deployment.files.iter().map(|file| [file.path.clone(), file.size_bytes.to_string()]);
        context.print_list(&deployment.files, || output::table(&["path", "bytes"], rows))
    }

    async fn deployment(&self, api: &Api) -> Result<DeployResponse> {
        let provision = api.provision(&self.provision).await?.object.id.to_string();
        let all: Vec<DeployResponse> = api.list("/v1/deployments", &[("provisionId", &provision)]).await?;
        if let Some(wanted) = &self.deployment {
            let id = find_deployment(&all, &self.provision, wanted)?;
            return api.get(&format!("/v1/deployments/{id}")).await;
        }
        let runs_playbooks = [DeploymentKind::Playbook, DeploymentKind::Lifecycle, DeploymentKind::Drain];
        for listed in all.iter().filter(|listed| runs_playbooks.contains(&listed.kind)) {
            let deployment: DeployResponse = api.get(&format!("/v1/deployments/{}", listed.object.id)).await?;
            if !deployment.files.is_empty() {
                return Ok(deployment);
            }
        }
        bail!("no deployment to {} has fetched a file", self.provision)
    }
}

async fn download(api: &Api, deployment: &DeployResponse, folder: &Path) -> Result<()> {
    for file in &deployment.files {
        let stays_inside = Path::new(&file.path).components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(stays_inside, "the path {} would lead out of {}", file.path, folder.display());
        let request =
            api.request(Method::GET, &format!("/v1/deployments/{}/files/{}", deployment.object.id, file.number));
        let contents = api.send(request).await?.bytes().await?;
        let path = folder.join(&file.path);
        let parent = path.parent().unwrap_or(folder);
        std::fs::create_dir_all(parent).with_context(|| format!("cannot make {}", parent.display()))?;
        write_private(&path, contents)?;
    }
    Ok(())
}
