//! What every Runnel service needs: settings, the database, callers, errors, sealed secrets, jobs and serving.
//!
//! A service crate exposes `openapi()` and `start(Core) -> Service`. Its handlers take a [`Caller`], reach their rows
//! through a [`Table`], and fail with a [`Problem`]. Long work is [enqueued](Core::enqueue) in the handler's own
//! transaction and done by a [`Handler`].

mod caller;
mod config;
mod core;
pub mod database;
mod hosts;
mod http;
mod jobs;
pub mod notices;
mod notify;
mod peers;
pub mod postgres;
mod problem;
mod prune;
pub mod rotation;
mod running;
mod seal;
mod slots;
mod table;
pub mod telemetry;
pub mod token;
mod version;

pub use async_trait::async_trait;

pub use self::caller::{Access, Caller, Internal, SentToken, TEAM_HEADER};
pub use self::config::{Config, LogFormat, ServiceName};
pub use self::core::Core;
pub use self::hosts::{HostGuard, HostLimit, HostRefused};
pub use self::http::extract::{Json, Path, Query, check_name};
pub use self::http::openapi;
pub use self::jobs::{Handler, Job, NewEvent, NewOperation, OPERATIONS, Outcome};
pub use self::notify::Watch;
pub use self::peers::Peers;
pub use self::problem::{Problem, Result};
pub use self::running::{Running, Service};
pub use self::seal::{MasterKey, Sealed, Sealer};
pub use self::slots::{HeldSlots, Slots};
pub use self::table::{ListQuery, Table};
pub use self::version::Precondition;
