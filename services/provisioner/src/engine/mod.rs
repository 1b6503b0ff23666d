//! The reconciler: read the cloud ([`observe`]), decide what to do ([`decide`]), and then do exactly that ([`Run`]).
//!
//! An operation that is taken up again after a crash does the same three things; nothing else resumes it.

mod adopt;
mod approval;
mod clearing;
mod converge;
mod create;
mod decide;
mod describe;
mod fallback;
mod forecast;
mod foresight;
mod gate;
mod generations;
mod guards;
mod judge;
mod losses;
mod observe;
mod prepare;
mod quota;
mod reclaim;
pub mod recover;
mod remove;
pub mod report;
mod run;
mod signallers;
pub mod sweep;
mod usage;
mod walk;
mod world;

pub use adopt::Adoptions;
pub use approval::moved;
pub use decide::{Decision, Options, Purpose, decide};
pub use forecast::{Forecast, forecast};
pub use gate::Gate;
pub use quota::shortfalls;
pub use run::Run;
pub use world::World;
