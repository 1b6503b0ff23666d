//! What passes only between services. It is no part of the public API, and may change in any release.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{CloudId, DeployParameter, PlanId, ProvisionId, ProvisionResponse};

/// Why a provision that was recovered from its markers has no key to log in with.
pub const LOST_KEY: &str = "the provision's own key was lost with its records; apply it with a stored pair that its \
                            machines accept (command line: --login key=KEY)";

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
    /// The provision's own private key, in OpenSSH's format. Empty if it is [lost](LOST_KEY).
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

/// All that decides which software a provision's machines should have. The fields are those of [`ProvisionAccess`].
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Declaration {
    pub id: ProvisionId,
    pub machines: Vec<DeployParameter>,
    pub authorized_keys: Vec<String>,
    pub script: Option<String>,
    pub outputs: serde_json::Map<String, Value>,
    pub software: Value,
    /// A secret of the provision's, so that no sensitive value can be guessed from a stored digest.
    pub salt: String,
}

impl From<&ProvisionAccess> for Declaration {
    fn from(access: &ProvisionAccess) -> Self {
        Self {
            id: access.provision.object.id,
            machines: access.provision.deploy_parameters.clone(),
            authorized_keys: access.authorized_keys.clone(),
            script: access.script.clone(),
            outputs: access.outputs.clone(),
            software: access.software.clone(),
            salt: access.private_key.clone(),
        }
    }
}

/// Asks the deployer what would run where if a plan were applied.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ForecastRequest {
    /// The machines that exist now.
    pub machines: Vec<DeployParameter>,
    /// The provision afterwards. What is not known yet differs from what it is now.
    pub next: Declaration,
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
    /// The machines go whatever fails, so every step is tried and a failure is only a warning.
    #[serde(default)]
    pub ignores_failure: bool,
}
