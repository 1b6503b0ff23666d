//! The examples that are built into the server.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{DeploymentKind, TemplateBundle};

/// A template to start from.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Example {
    /// Fit to be the name of a template or a provision.
    pub name: String,
    pub title: String,
    pub description: String,
    pub template: TemplateBundle,
    /// Something to deploy onto its machines afterwards.
    pub software: Option<ExampleSoftware>,
}

/// A playbook, a Compose file or a Kubernetes manifest that goes with an example.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExampleSoftware {
    pub kind: DeploymentKind,
    pub contents: String,
}
