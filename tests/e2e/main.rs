//! The tests that need Postgres, HTTP or the `runnel` binary: one program, with a module for each topic.

pub mod harness;

mod accounting;
mod accounts;
mod cli;
mod cloud_client;
mod cloud_logins;
mod clouds;
mod contract;
pub mod dashboard;
mod day_two;
mod demo;
mod deploying;
pub mod drip;
mod groups;
mod heat;
mod heat_api;
mod hosts;
mod jobs;
pub mod lab;
mod limits;
mod manual;
mod model;
mod planning;
pub mod provisioner;
mod release;
mod replicas;
mod safety;
mod schedule;
mod services;
mod serving;
mod storage;
mod trust;
