//! The client commands. Each is its arguments and a `run`.

pub mod account;
pub mod adopt;
pub mod ansible;
pub mod apply;
pub mod cloud;
pub mod cluster;
pub mod consent;
pub mod convert;
pub mod demo;
pub mod deploy;
pub mod destroy;
pub mod drift;
pub mod key;
pub mod login;
pub mod objects;
pub mod operation;
pub mod plan;
pub mod price_list;
pub mod provision;
pub mod recover;
pub mod sandbox;
pub mod schedule;
pub mod script;
pub mod ssh;
pub mod up;
pub mod validate;
