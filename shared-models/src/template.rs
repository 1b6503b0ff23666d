//! What reading a template tells its author.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

/// The language that a template is written in.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(type_name = "text", rename_all = "lowercase"))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Dialect {
    #[default]
    Tosca,
    CloudFormation,
    Hot,
    /// A DAX or WfFormat file.
    Workflow,
}

/// An error makes a template unusable; a warning does not.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    Error,
    Warning,
}

/// A mistake or a trap, and its place. Lines and columns count from 1; columns count characters.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl std::fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { severity, message, file, line, column } = self;
        let severity = match severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
        };
        write!(formatter, "{file}:{line}:{column}: {severity}: {message}")
    }
}

/// A resource or node as the template declares it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct DeclaredResource {
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
}

/// A parameter or input, described well enough to draw a form for it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ParameterDescription {
    pub name: String,
    /// As the template spells it.
    #[serde(rename = "type")]
    pub type_name: String,
    pub label: Option<String>,
    pub description: Option<String>,
    /// Absent for a hidden parameter.
    pub default: Option<Value>,
    /// Whether a plan needs a value for it.
    pub required: bool,
    /// Whether its value is never shown.
    pub hidden: bool,
    /// Any value is allowed when this is empty.
    pub allowed_values: Vec<Value>,
    /// Its other constraints, in words.
    pub constraints: Vec<String>,
}

/// The verdict on a template, reached without a cloud.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ValidationReport {
    pub valid: bool,
    pub diagnostics: Vec<Diagnostic>,
    pub resources: Vec<DeclaredResource>,
    /// The outputs that are known without a cloud, unmasked.
    #[schema(value_type = Object)]
    pub outputs: Map<String, Value>,
}
