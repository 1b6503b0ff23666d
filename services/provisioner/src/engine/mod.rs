//! The reconciler: read the cloud ([`World`]), have [`crate::decide`] say what to do, and then do exactly that ([`Run`]).
//!
//! An operation that is taken up again after a crash does the same three things; nothing else resumes it. No file here
//! names a kind: what differs between kinds is in their definitions and their drivers.

mod answers;
pub mod console;
mod converge;
mod create;
mod events;
mod fallback;
mod gate;
mod lost;
mod moves;
mod narrowing;
mod observe;
mod policies;
pub mod power;
mod quota;
mod reclaim;
pub mod recover;
mod remove;
mod run;
mod signallers;
pub mod sweep;
mod walk;
mod world;

pub use gate::Gate;
pub use lost::check_no_lost_provision;
pub use quota::shortfalls;
pub use run::Run;
pub use world::World;
