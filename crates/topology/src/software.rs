//! What the deployer installs on the machines: lifecycle operations and containers.

use serde::{Deserialize, Serialize};

/// The software that a template describes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Software {}

impl Software {
    /// Every expression inside, for rewriting and evaluation.
    pub fn expressions_mut(&mut self) -> Vec<&mut crate::Expr> {
        Vec::new()
    }
}
