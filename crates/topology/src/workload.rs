//! What a template leaves to the planner: machines to connect, components to place and deadlines to meet.

use serde::{Deserialize, Serialize};

/// The planner's input beyond the resources.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Workload {}
