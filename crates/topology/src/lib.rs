//! Resources, deferred expressions and the dependency graph behind every dialect.
//!
//! A template front end lowers to a [`Topology`], the planner fills in its choices, and the provisioner makes the
//! cloud match it. Nothing here does I/O.

mod budget;
mod choice;
pub mod diff;
mod expr;
mod graph;
mod guards;
pub mod kind;
mod model;
pub mod moves;
pub mod software;
pub mod workload;

pub use budget::{Budget, Cost, MAX_DEPTH, OUTPUT_BYTES, PROVISION_BYTES};
pub use choice::{Choice, FlavorNeed, GpuNeed, ImageNeed, Need};
pub use expr::{Context, EvalError, Evaluated, Expr, HIDDEN, NothingKnown, Scope};
pub use functions as function;
pub use graph::{BYTES_PER_DEPENDENCY, Graph, InvalidResource};
pub use guards::Guards;
pub use kind::{Effect, Kind};
pub use model::{
    CloudExpectation, FORMAT, Machine, Origin, Output, OutputRead, Path, Presence, Removal, Resource, Rolling, Topology,
};
