//! What the deployer installs on the machines: lifecycle operations and containers.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::Expr;

/// The software that a template describes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Software {
    /// One entry for each node on each of its machines: `app`, `app-2` and so on.
    pub nodes: IndexMap<String, SoftwareNode>,
    /// By template node.
    pub containers: IndexMap<String, Container>,
    /// The cluster that the machines form. The planner opens its ports.
    pub cluster: Option<ClusterKind>,
    /// The names by which machines know each other, by machine. Playbooks get the Infrastructure Manager's variables
    /// for these machines.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub names: IndexMap<String, HostName>,
    /// Ansible roles and collections in base64, by their paths from a playbook's folder. They are held once for all
    /// the steps that have the input [`LIBRARY_DIGEST`].
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub library: BTreeMap<String, String>,
    /// The topology's moves, where there are nodes. A renamed node is not removed and installed again.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub moves: crate::moves::Moves,
}

/// The input of a playbook that uses [`Software::library`]. It changes with the library, so that the step runs again.
pub const LIBRARY_DIGEST: &str = "runnel_library_digest";

/// What a machine is called on the machines themselves.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostName {
    /// As in [`Workload::numbers`](crate::workload::Workload).
    pub number: u32,
    /// With its domain. It stands for the machine's private address.
    pub private: String,
    /// With its domain. It stands for the machine's public address.
    pub public: Option<String>,
    pub is_public: bool,
}

impl Software {
    /// Whether the deployer has nothing to do.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.containers.is_empty() && self.names.is_empty()
    }

    /// Every expression inside, for rewriting and evaluation.
    pub fn expressions_mut(&mut self) -> Vec<&mut Expr> {
        let steps = self.nodes.values_mut().flat_map(|node| node.install.iter_mut().chain(&mut node.uninstall));
        let environments = self.containers.values_mut().flat_map(|container| container.environment.values_mut());
        steps.flat_map(|step| step.inputs.values_mut()).chain(environments).collect()
    }
}

/// What runs containers across machines.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClusterKind {
    Swarm,
    Kubernetes,
}

/// The roles of the machines that manage a cluster.
pub const MANAGER_ROLES: [&str; 3] = ["manager", "master", "control-plane"];
/// The least that kubeadm accepts for a control plane.
pub const CONTROL_PLANE_CPUS: u32 = 2;
pub const CONTROL_PLANE_RAM_MIB: u64 = 1700;

/// Where something runs.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    /// A key of [`Topology::machines`](crate::Topology::machines). Every plan has it.
    pub machine: Option<String>,
    /// The component whose placement decides the machine, where the template names none.
    pub component: Option<String>,
}

/// One node on one machine.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SoftwareNode {
    /// Its name in the template.
    pub node: String,
    pub host: Host,
    /// Keys of [`Software::nodes`] that are installed before it and removed after it.
    pub depends_on: BTreeSet<String>,
    /// Copied to the machine before the first step.
    pub files: Vec<DeployedFile>,
    /// `create`, `configure` and `start`, with its relationships' operations among them, in the order to run them.
    pub install: Vec<Step>,
    /// Its relationships' `remove_target` and `remove_source`, then `stop` and `delete`.
    pub uninstall: Vec<Step>,
}

/// One operation, ready to run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// Unique within its node: `configure`, or `pre_configure_source db` for a relationship's.
    pub name: String,
    /// The key in [`Software::nodes`] of the node on whose machine it runs, if that is not its own.
    pub runs_on: Option<String>,
    pub runner: Runner,
    pub implementation: Artifact,
    /// Further files, to be put beside the implementation under their own relative names.
    pub dependencies: Vec<Artifact>,
    /// Environment variables for a script (JSON text unless the value is text), variables for a playbook.
    pub inputs: IndexMap<String, Expr>,
    /// Further inputs, whose values earlier steps leave.
    pub passed: IndexMap<String, StepOutput>,
    /// The variables that a script exports, or the facts that a playbook sets, which later steps read.
    pub outputs: BTreeSet<String>,
    pub timeout_seconds: Option<u64>,
}

/// How an implementation is run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Runner {
    /// By its `#!` line, or else by bash.
    Shell,
    Ansible,
}

/// A value that a step leaves: TOSCA's `get_operation_output`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepOutput {
    /// A key of [`Software::nodes`].
    pub node: String,
    pub step: String,
    pub name: String,
}

/// A file from the template's bundle.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Artifact {
    /// A relative path with no `..` in it.
    pub name: String,
    pub text: String,
    /// Whether `text` is the base64 of a file that is not text. An implementation never is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_base64: bool,
}

/// A file that a node needs on its machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeployedFile {
    /// An absolute path on the machine.
    pub path: String,
    pub base64: String,
}

/// A container node.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Container {
    pub image: String,
    /// The image's own when empty.
    pub command: Vec<String>,
    pub environment: IndexMap<String, Expr>,
    pub ports: Vec<PublishedPort>,
    /// Where each replica runs.
    pub replicas: Vec<Host>,
    /// Other containers that it uses.
    pub depends_on: BTreeSet<String>,
}

/// A container's port, and the machine's port that leads to it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublishedPort {
    pub published: u16,
    pub target: u16,
    /// `tcp`, `udp` or `sctp`.
    pub protocol: String,
}
