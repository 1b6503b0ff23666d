//! Reads TOSCA, CloudFormation and HOT into a [`Topology`](topology::Topology), with diagnostics.
//!
//! Nothing here does I/O: every file comes in a [`Bundle`]. Broken input is ordinary input, so [`read`] always
//! returns, with every mistake that it found.

mod bundle;
mod csar;
mod diagnostic;
pub mod document;
pub mod entity;
mod expression;
pub mod heat;
pub mod limits;
mod moved;
mod offline;
mod other_outputs;
mod parameters;
mod pattern;
mod reader;
mod reading;
mod tosca;
mod units;

pub use bundle::{Bundle, resolve};
pub use csar::{ArchiveError, is_archive};
pub use diagnostic::{did_you_mean, nearest, render};
pub use offline::validate;
pub use other_outputs::OtherOutputs;
pub use parameters::parse_parameters;
pub use reading::{History, Options, Reading, missing_files, read};
pub use shared_models::{DeclaredResource, Diagnostic, Dialect, ParameterDescription, Severity, ValidationReport};
pub use tosca::{GalaxyItem, GalaxyKind, KnownMachine, Needs};
