//! The software of a provision's plan.

use anyhow::Context;
use serde::Deserialize;
use serde_json::Value;
use shared_models::internal::ProvisionAccess;
use topology::software::Software;

/// The software of the provision's plan. Registered machines have none.
pub fn software(access: &ProvisionAccess) -> anyhow::Result<Software> {
    read(&access.software)
}

/// The same, from the form in which it passes between services.
pub fn read(software: &Value) -> anyhow::Result<Software> {
    Ok(Option::<Software>::deserialize(software).context("cannot read the plan's software")?.unwrap_or_default())
}

/// One field of the software, for a step that need not read all the nodes. A plan leaves out one that is empty.
pub fn field<T: serde::de::DeserializeOwned + Default>(access: &ProvisionAccess, name: &str) -> T {
    T::deserialize(&access.software[name]).unwrap_or_default()
}

/// A value as an environment variable holds it.
pub fn as_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
