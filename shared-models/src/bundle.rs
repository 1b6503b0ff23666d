//! Templates as clients send them and as the planner stores them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use crate::{DeclaredResource, Diagnostic, Dialect, KeyValueHolder, OwnedObject, ParameterDescription, TemplateId};

/// A template with every file that it needs. The server reads nothing else.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TemplateBundle {
    /// The file to start from: TOSCA, a CSAR, CloudFormation, HOT, or a DAX or WfFormat workflow.
    pub entry: String,
    /// Text, by the path or URL that the template knows it by.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    /// Files that are not text, such as a CSAR, in base64.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub binary_files: BTreeMap<String, String>,
    /// Which of the files are Heat environments; a later one overrides an earlier one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub environments: Vec<String>,
    /// Which of the files are TOSCA add-ons, to be merged into the entry in this order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub add_ons: Vec<String>,
}

// The files may hold secrets.
impl std::fmt::Debug for TemplateBundle {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("TemplateBundle").field("entry", &self.entry).finish_non_exhaustive()
    }
}

/// Stores a template.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TemplateRequest {
    pub name: String,
    pub template: TemplateBundle,
}

/// A stored template of any dialect. Its original text, which may hold secrets, is at `/v1/templates/{id}/source`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ToscaRepresentation {
    #[serde(flatten)]
    pub object: OwnedObject<TemplateId>,
    /// The type of each resource, by its name.
    #[serde(flatten)]
    pub resources: KeyValueHolder,
    pub name: String,
    pub dialect: Dialect,
    pub description: Option<String>,
    pub entry: String,
    /// The paths of its files.
    pub paths: Vec<String>,
    pub parameters: Vec<ParameterDescription>,
    /// Its warnings.
    pub diagnostics: Vec<Diagnostic>,
}

/// Checks a template without a cloud. Give `template` or `templateId`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ValidationRequest {
    pub template: Option<TemplateBundle>,
    pub template_id: Option<TemplateId>,
    #[schema(value_type = Object)]
    pub parameters: Map<String, Value>,
    /// Accepts parameters that have no value yet.
    pub partial: bool,
}

/// What is wrong with a template, and what it takes and makes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplateValidation {
    pub valid: bool,
    /// Null if it could not be told.
    pub dialect: Option<Dialect>,
    pub diagnostics: Vec<Diagnostic>,
    pub parameters: Vec<ParameterDescription>,
    pub resources: Vec<DeclaredResource>,
    pub description: Option<String>,
    /// The files that it names and the bundle lacks.
    pub missing_files: Vec<String>,
}
