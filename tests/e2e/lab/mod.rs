//! Tests on real OpenStack. They are ignored by default: `make test-lab` brings the lab up and runs them.

mod clouds;
mod clusters;
mod contract;
mod dashboard;
mod day_two;
mod deadline;
mod deployer;
mod drip;
mod federation;
mod heat;
mod moving;
mod offerings;
mod provisioner;
mod safety;
mod services;
mod systems;
mod tosca;
mod tripwire;

use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Output};

use openstack::config::{Source, import};
use openstack::{Client, CloudLogin, Options};

use crate::harness::repository;

/// The range for a provision's own network whose fixed addresses the guests hold, so that they reach each other.
pub const GUEST_CIDR: &str = "198.18.128.0/24";

/// The lab, freshly seeded and for one test alone.
pub struct Lab {
    _turn: File,
}

fn state() -> PathBuf {
    std::env::var_os("OPENSTACK_LAB_STATE").unwrap_or("/var/tmp/openstack-lab".into()).into()
}

impl Lab {
    /// The lab with no guests: servers boot nothing, so no user data runs.
    pub fn take() -> Self {
        assert!(state().join("clouds.yaml").exists(), "the lab is not up: run `make test-lab`");
        let turn = File::create(state().join("test.lock")).unwrap();
        turn.lock().unwrap();
        let lab = Self { _turn: turn };
        lab.run(&["reset"]);
        lab
    }

    /// The lab with a Debian 12 guest behind each server.
    pub fn with_guests() -> Self {
        let lab = Self::take();
        lab.run(&["guests", "on"]);
        lab
    }

    /// The path of a `clouds.yaml` with the entries `lab-demo` and `lab-admin`.
    pub fn clouds_yaml(&self) -> String {
        state().join("clouds.yaml").to_str().unwrap().to_owned()
    }

    /// The credentials of `demo` or `admin`.
    pub fn login(&self, user: &str) -> CloudLogin {
        let text = std::fs::read_to_string(self.clouds_yaml()).unwrap();
        import(Source { name: "clouds.yaml", text: &text }, None, Some(&format!("lab-{user}"))).unwrap().login
    }

    /// A client for `demo` or `admin`, to look at the cloud or change it behind Runnel's back.
    pub fn client(&self, user: &str) -> Client {
        Client::new(&self.login(user), Options::loopback()).unwrap()
    }

    /// The kind, id and name of everything beyond the seed, read from OpenStack's databases.
    pub fn leftovers(&self) -> Vec<[String; 3]> {
        let output = self.output(&["leftovers"]);
        assert!(matches!(output.status.code(), Some(0 | 1)), "{}", String::from_utf8_lossy(&output.stderr));
        let columns = |line: &str| std::array::from_fn(|index| line.split('\t').nth(index).unwrap().to_owned());
        String::from_utf8_lossy(&output.stdout).lines().map(columns).collect()
    }

    #[track_caller]
    pub fn assert_no_leftovers(&self) {
        let leftovers = self.leftovers();
        assert!(leftovers.is_empty(), "the lab still has {leftovers:#?}");
    }

    /// The output of an `openstack-lab` command that must succeed.
    pub fn run(&self, arguments: &[&str]) -> String {
        let output = self.output(arguments);
        assert!(output.status.success(), "openstack-lab {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn output(&self, arguments: &[&str]) -> Output {
        Command::new(repository("tests/lab/openstack-lab")).args(arguments).output().unwrap()
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        self.output(&["guests", "off"]);
    }
}
