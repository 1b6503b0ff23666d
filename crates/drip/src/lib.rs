//! The wire formats of DRIP's APIs, and their translation to and from Runnel's models. Nothing here does I/O.

pub mod compose;
pub mod credentials;
pub mod plan;
pub mod v0;
pub mod v1;
pub mod yaml;

/// What is wrong with a client's input, and where.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

/// The result of reading a client's input.
pub type Result<T> = std::result::Result<T, Error>;
