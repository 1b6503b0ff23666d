//! What passes only between services. It is no part of the public API, and may change in any release.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CloudId, PlanId, ProvisionResponse};

/// A plan as the provisioner needs it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InternalPlan<Topology = Value> {
    pub id: PlanId,
    pub name: String,
    pub cloud_id: CloudId,
    /// Every cloud that the topology names, and the plan's own.
    pub clouds: BTreeMap<String, CloudId>,
    pub topology: Topology,
}

/// What the deployer needs to work on a provision.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProvisionAccess {
    pub provision: ProvisionResponse,
    /// The provision's own private key, in OpenSSH's format.
    pub private_key: String,
    /// The private halves of the stored key pairs that machines and jump hosts name.
    pub named_keys: BTreeMap<String, String>,
    /// The public keys of `keyPairIds`.
    pub authorized_keys: Vec<String>,
    /// The text of `scriptId`.
    pub script: Option<String>,
    /// The outputs, unmasked.
    pub outputs: serde_json::Map<String, Value>,
    /// The plan's software, with every expression that can be evaluated replaced by its value.
    pub software: Value,
    /// The sensitive texts among the outputs and the software, to be kept out of what is stored and shown.
    pub secrets: Vec<String>,
    /// What each machine's security groups admit, by machine name. A machine without port security is missing.
    pub ingress: BTreeMap<String, Vec<Ingress>>,
}

/// Traffic that a machine admits.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ingress {
    /// Any when absent.
    pub protocol: Option<String>,
    /// The first and last port; all when absent.
    pub ports: Option<(u16, u16)>,
    /// An address range; absent when the source is a security group.
    pub source: Option<String>,
}

/// Tells the deployer which machines are about to go.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DrainRequest {
    pub machine_ids: Vec<String>,
    /// The plan that is about to be applied; absent for a destroy.
    pub next_plan_id: Option<PlanId>,
}
