//! The options of `runnel deploy --swarm` and `--kubernetes`, and the files that they name.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use serde_json::Value;
use shared_models::{KubernetesRun, PodNetwork, RegistryLogin, SwarmRun};

use super::variables::Variables;
use crate::{output, session::variable};

const NOT_CLUSTERS: [&str; 5] = ["playbook", "stored_playbook", "script", "stored_script", "lifecycle"];

#[derive(clap::Args)]
#[command(next_help_heading = "Clusters")]
#[group(requires = "what", conflicts_with_all = NOT_CLUSTERS)]
pub struct SiteOptions {
    /// Download nothing: the programs and the images are on the machines
    #[arg(long)]
    offline: bool,
    /// Which address a node tells the others: fixed (the default), floating, or the one in a range
    #[arg(long, value_name = "WHICH")]
    advertise: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Swarm")]
#[group(requires = "what", conflicts_with_all = NOT_CLUSTERS, conflicts_with = "kubernetes")]
pub struct SwarmOptions {
    /// Log in to a registry. Its password is asked for, unless it is the only one and RUNNEL_REGISTRY_PASSWORD is set
    #[arg(long = "registry", value_name = "USER@SERVER")]
    registries: Vec<String>,
    /// A mirror of Docker Hub
    #[arg(long, value_name = "URL")]
    registry_mirror: Option<String>,
    /// The range that overlay networks take their addresses from
    #[arg(long, value_name = "CIDR")]
    address_pool: Option<String>,
}

impl SwarmOptions {
    pub fn run(&self, site: &SiteOptions, compose: Option<&Path>, variables: &Variables) -> Result<SwarmRun> {
        let login = |given: &String| {
            let (username, server) = given.rsplit_once('@').context("--registry takes USER@SERVER")?;
            let password = variable("RUNNEL_REGISTRY_PASSWORD").filter(|_| self.registries.len() == 1);
            let password = password.map_or_else(|| output::ask_secret(&format!("the password of {given}")), Ok)?;
            Ok(RegistryLogin { server: server.to_owned(), username: username.to_owned(), password })
        };
        let (variables, secret_variables) = variables.as_text()?;
        let text = compose.map(output::read_text).transpose()?;
        Ok(SwarmRun {
            files: compose
                .zip(text.as_ref())
                .map(|(path, text)| named_files(path, text))
                .transpose()?
                .unwrap_or_default(),
            compose: text,
            variables,
            secret_variables,
            registries: self.registries.iter().map(login).collect::<Result<_>>()?,
            registry_mirror: self.registry_mirror.clone(),
            offline: site.offline,
            advertise: site.advertise.clone(),
            address_pool: self.address_pool.clone(),
            cluster_only: false,
        })
    }
}

/// The `configs`, `secrets` and `env_file`s of a Compose file. An absolute path names a file on the manager.
fn named_files(path: &Path, text: &str) -> Result<BTreeMap<String, String>> {
    let compose: Value = serde_saphyr::from_str(text).with_context(|| format!("{} is not YAML", path.display()))?;
    let entries = |section: &str| compose[section].as_object().into_iter().flat_map(|section| section.values());
    let files = entries("configs").chain(entries("secrets")).map(|entry| &entry["file"]);
    let environments = entries("services").map(|service| &service["env_file"]);
    let environments =
        environments.flat_map(|named| named.as_array().map_or(std::slice::from_ref(named), Vec::as_slice));
    let read = |name: &str| {
        if name.split('/').any(|part| part == "..") {
            bail!("{} names {name}, which is outside its folder", path.display());
        }
        Ok((name.trim_start_matches("./").to_owned(), output::read_text(path.with_file_name(name))?))
    };
    files.chain(environments).filter_map(Value::as_str).filter(|name| !name.starts_with('/')).map(read).collect()
}

#[derive(clap::Args)]
#[command(next_help_heading = "Kubernetes")]
#[group(requires = "what", conflicts_with_all = NOT_CLUSTERS, conflicts_with = "swarm")]
pub struct KubernetesOptions {
    /// The minor version to install where kubeadm is missing
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<String>,
    /// kubeadm's own configuration
    #[arg(long, value_name = "FILE")]
    kubeadm_config: Option<PathBuf>,
    /// flannel, routes, or the manifest of another [default: flannel; routes when offline]
    #[arg(long, value_name = "WHICH")]
    pod_network: Option<String>,
    /// The pods' address range
    #[arg(long, value_name = "CIDR")]
    pod_cidr: Option<String>,
}

impl KubernetesOptions {
    pub fn run(&self, site: &SiteOptions, manifest: Option<&Path>) -> Result<KubernetesRun> {
        let (pod_network, pod_network_manifest) = match self.pod_network.as_deref() {
            None => (None, None),
            Some("flannel") => (Some(PodNetwork::Flannel), None),
            Some("routes") => (Some(PodNetwork::Routes), None),
            Some(file) => (None, Some(output::read_text(file).context("--pod-network is flannel, routes or a file")?)),
        };
        Ok(KubernetesRun {
            manifest: manifest.map(read_manifests).transpose()?,
            version: self.kubernetes_version.clone(),
            offline: site.offline,
            advertise: site.advertise.clone(),
            kubeadm_config: self.kubeadm_config.as_ref().map(output::read_text).transpose()?,
            pod_network,
            pod_network_manifest,
            pod_cidr: self.pod_cidr.clone(),
            cluster_only: false,
        })
    }
}

/// A file, or a folder's YAML and JSON files in the order of their names, as `kubectl apply -f` takes them.
fn read_manifests(path: &Path) -> Result<String> {
    if !path.is_dir() {
        return output::read_text(path);
    }
    let mut files = std::fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| {
        file.extension().is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|known| extension == *known))
    });
    files.sort();
    files.iter().map(|file| Ok(format!("---\n{}\n", output::read_text(file)?))).collect()
}
