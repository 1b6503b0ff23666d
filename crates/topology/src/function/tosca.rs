//! TOSCA's functions.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A function of TOSCA's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Function {}

impl Function {
    pub(super) fn name(&self) -> &'static str {
        match *self {}
    }

    pub(super) fn apply(&self, _arguments: Vec<Value>) -> Result<Value, String> {
        match *self {}
    }
}
