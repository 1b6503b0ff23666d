//! A thin OpenStack client on JSON values: login, catalog, paging, retries and pacing.
//!
//! Its one firm rule is that a call which may have been executed is never repeated unless repeating it is harmless.
//! The caller learns of such a call through [`Class::Unknown`].

mod catalog;
mod client;
pub mod config;
mod error;
mod guard;
mod login;
mod oidc;
mod pace;
mod paging;
mod profile;
mod tls;
mod token_request;
mod transport;

pub use catalog::Api;
pub use client::{Client, Headers, Options, segment};
pub use error::{Class, Error};
pub use guard::{Barred, Guard};
pub use login::Identity;
pub use oidc::DeviceLogin;
pub use shared_models::{AuthType, CloudLogin};
