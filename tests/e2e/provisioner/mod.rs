//! The provisioner by itself, in this process, on real Postgres. Its plans are written as kinds, not in a dialect.

mod crashes;
mod custody;
mod economy;
pub mod entities;
pub mod everything;
mod inventory;
pub mod kills;
mod lifecycle;
mod neighbours;
mod random_edits;
pub mod rig;
pub mod scenarios;
