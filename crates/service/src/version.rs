//! Keeps a save from erasing one that its sender has not seen.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use shared_models::ProblemType;
use utoipa::IntoParams;

use crate::{Problem, Result};

/// The query string of a request that changes a stored object.
#[derive(Debug, Clone, Copy, Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct Precondition {
    /// The `updatedAt` that the edit started from. If the object has changed since, the answer is a 409.
    pub unchanged_since: Option<DateTime<Utc>>,
}

impl Precondition {
    /// Refuses if the object was last changed after the edit began. Hold its row's lock from here to the write.
    pub fn check(self, noun: &str, updated_at: DateTime<Utc>) -> Result<()> {
        if self.unchanged_since.is_some_and(|since| updated_at > since) {
            let detail = format!("this {noun} has been changed since you began to edit it, so nothing was saved");
            return Err(Problem::conflict(detail).of_type(ProblemType::StaleVersion));
        }
        Ok(())
    }
}
