//! The tests that need Postgres, HTTP or the `runnel` binary: one program, with a module for each topic.

pub mod harness;

mod accounts;
mod jobs;
mod serving;
mod storage;
