//! The topology: what should exist, whichever dialect it was written in.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::function::size;
use crate::moves::Moves;
use crate::software::Software;
use crate::workload::Workload;
use crate::{Effect, Evaluated, Expr, Guards, Kind};

/// The version of the stored form of a [`Topology`].
pub const FORMAT: u32 = 1;

/// Names a resource within a provision, and keeps its identity from plan to plan.
///
/// Segments are joined by `/`: `app/db` is `db` in the nested template `app`, and `web/port` is a port that `web`
/// implies.
pub type Path = String;

/// Everything that a provision should hold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Topology {
    pub format: u32,
    pub resources: BTreeMap<Path, Resource>,
    pub outputs: IndexMap<String, Output>,
    /// How to log in to each server, by the machine's name in the template.
    pub machines: BTreeMap<String, Machine>,
    /// What the template says of the stored clouds that it names.
    pub clouds: BTreeMap<String, CloudExpectation>,
    pub software: Software,
    pub workload: Workload,
    #[serde(default, skip_serializing_if = "Guards::is_empty")]
    pub guards: Guards,
    /// What has been renamed since earlier plans.
    #[serde(default, skip_serializing_if = "Moves::is_empty")]
    pub moves: Moves,
    /// The outputs of other provisions whose values have gone into it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<OutputRead>,
}

impl Default for Topology {
    fn default() -> Self {
        Self {
            format: FORMAT,
            resources: BTreeMap::new(),
            outputs: IndexMap::new(),
            machines: BTreeMap::new(),
            clouds: BTreeMap::new(),
            software: Software::default(),
            workload: Workload::default(),
            guards: Guards::default(),
            moves: Moves::new(),
            reads: Vec::new(),
        }
    }
}

impl Topology {
    /// Every top-level expression, for passes that rewrite them with [`Expr::rewrite`].
    pub fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let attributes = self.resources.values_mut().flat_map(|resource| resource.attributes.values_mut());
        let outputs = self.outputs.values_mut().map(|output| &mut output.value);
        let addresses = self.machines.values_mut().filter_map(|machine| machine.address.as_mut());
        let immutable = self.guards.immutable.values_mut();
        attributes.chain(outputs).chain(addresses).chain(immutable).chain(self.software.expressions_mut())
    }
}

/// One thing that should exist (or not).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    pub kind: Kind,
    /// The type as the template spelt it, or the kind's name for an implied resource.
    pub type_name: String,
    /// The innermost group or nested template that holds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Path>,
    /// By the names in the kind's [`Spec`](crate::kind::Spec). Null counts as absent.
    pub attributes: BTreeMap<String, Expr>,
    /// The name of a stored cloud; the provision's own cloud when absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cloud: Option<String>,
    /// Order that neither a reference nor OpenStack's own rules imply.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub depends_on: BTreeSet<Path>,
    #[serde(default)]
    pub presence: Presence,
    #[serde(default)]
    pub removal: Removal,
    /// Overrides what a change of an attribute does, as Heat's `*_update_policy` properties do.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub effects: BTreeMap<String, Effect>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rolling: Option<Rolling>,
    /// Overrides how long the provisioner waits for this resource to settle or to be let go of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "patience_seconds")]
    pub timeout_seconds: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

impl Resource {
    /// A managed resource with no attributes.
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            type_name: kind.spec().name.to_owned(),
            parent: None,
            attributes: BTreeMap::new(),
            cloud: None,
            depends_on: BTreeSet::new(),
            presence: Presence::default(),
            removal: Removal::default(),
            effects: BTreeMap::new(),
            rolling: None,
            timeout_seconds: None,
            origin: None,
        }
    }

    /// The memory that its attributes take, with the names whose length a template decides.
    pub fn bytes(&self) -> usize {
        let names = [Some(&self.type_name), self.cloud.as_ref(), self.origin.as_ref().map(|origin| &origin.file)];
        let names: usize = names.into_iter().flatten().map(|name| size::allocation(name.len())).sum();
        names + self.attributes.values().map(Expr::bytes).sum::<usize>()
    }

    /// Sets one attribute.
    #[must_use]
    pub fn with(mut self, attribute: &str, value: impl Into<Expr>) -> Self {
        self.attributes.insert(attribute.to_owned(), value.into());
        self
    }
}

/// What the provisioner may do to a resource.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    /// Created, changed and deleted by the provision.
    #[default]
    Managed,
    /// Found by its `name` attribute (a name or an id), and never changed.
    Borrowed,
    /// Must not exist: deleted, whatever its [`Removal`], if the provision owns it.
    Absent,
}

/// What happens to a resource that is replaced, dropped from the template or destroyed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Removal {
    #[default]
    Delete,
    /// Left in the cloud, without its marker.
    Retain,
    /// Saved (a volume as a backup, a server as an image), then deleted.
    Snapshot,
}

/// A resource's place in a rolling update: its change waits for the earlier batches of its group.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rolling {
    pub group: Path,
    pub batch: usize,
    pub pause_seconds: u64,
}

/// Where a template declares something. Lines and columns count from 1.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// A value that a provision reports.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub value: Expr,
    pub description: Option<String>,
}

/// An output of another provision of the same owner, as it was when the template was read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OutputRead {
    pub provision: String,
    pub output: String,
    pub value: Evaluated,
}

/// How the deployer reaches a server. Changing it never touches the cloud.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    /// The server resource.
    pub server: Path,
    /// The template node or scaling group that it comes from.
    pub node: String,
    pub user: Option<String>,
    /// The server's floating address when absent, or else its first fixed one.
    pub address: Option<Expr>,
    /// 22 when absent.
    pub port: Option<u16>,
    pub role: Option<String>,
    /// The name of a stored key pair to log in with; the provision's own key when absent.
    pub key_pair: Option<String>,
}

/// Facts that the stored cloud of this name must agree with.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CloudExpectation {
    pub auth_url: Option<String>,
    pub project: Option<String>,
    pub user: Option<String>,
}
