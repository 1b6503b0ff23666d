//! The tests that need Postgres, HTTP or the `runnel` binary: one program, with a module for each topic.

pub mod harness;

mod accounts;
mod contract;
mod jobs;
pub mod lab;
pub mod provisioner;
mod planning;
mod serving;
mod storage;
mod deploying;
