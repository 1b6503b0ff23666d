//! The reconciler: read the cloud ([`observe`]), decide what to do ([`decide`]), and then do exactly that ([`Run`]).
//!
//! An operation that is taken up again after a crash does the same three things; nothing else resumes it.

mod approval;
mod clearing;
mod converge;
mod create;
mod decide;
mod describe;
mod foresight;
mod judge;
mod observe;
mod prepare;
mod quota;
pub mod recover;
mod remove;
pub mod report;
mod run;
pub mod sweep;
mod walk;
mod world;

pub use approval::moved;
pub use decide::{Decision, Options, decide};
pub use quota::shortfalls;
pub use run::Run;
pub use world::World;
