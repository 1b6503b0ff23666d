//! The notes that clients keep on clouds and key pairs.

use service::{Problem, Result};
use shared_models::Labels;
use sqlx::types::Json;

const MOST: usize = 100;
const LONGEST: usize = 1024;

/// The labels as they are stored, if they are within the limits.
pub fn checked(labels: Labels) -> Result<Json<Labels>> {
    if labels.len() > MOST || labels.iter().any(|(name, value)| name.len().max(value.len()) > LONGEST) {
        return Err(Problem::invalid(format!(
            "an object has at most {MOST} labels, with names and values of at most {LONGEST} bytes"
        )));
    }
    Ok(Json(labels))
}
