//! What Runnel's services exchange and store: plain data with camelCase JSON, and no I/O.
//!
//! A `…Request` is the body of a POST, and a `…Response` is what GET returns. Enums in replies may gain values.

mod account;
mod ansible;
mod bundle;
mod cloud;
mod cloud_check;
mod common;
mod consent;
mod credentials;
mod deployment;
mod example;
mod id;
pub mod internal;
mod key;
mod login;
mod operation;
mod plan;
mod preview;
mod price;
mod problem;
mod provision;
mod script;
mod software;
mod template;

pub use account::*;
pub use ansible::*;
pub use bundle::*;
pub use cloud::*;
pub use cloud_check::*;
pub use common::*;
pub use consent::*;
pub use credentials::*;
pub use deployment::*;
pub use example::*;
pub use id::*;
pub use key::*;
pub use login::*;
pub use operation::*;
pub use plan::*;
pub use preview::*;
pub use price::*;
pub use problem::*;
pub use provision::*;
pub use script::*;
pub use software::*;
pub use template::*;
