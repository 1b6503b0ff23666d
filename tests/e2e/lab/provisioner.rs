//! The provisioner's tests that the lab can stage.

use super::Lab;
use crate::provisioner::rig::Cloud;
use crate::provisioner::scenarios::{data, identity, interruptions, ordering};
use crate::provisioner::{entities, kills};

impl Lab {
    /// How many requests for a change Runnel's client has sent, by the services' own logs.
    pub fn writes(&self) -> usize {
        let paths = std::fs::read_dir(super::state().join("logs")).unwrap().map(|entry| entry.unwrap().path());
        let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "access"));
        let is_read = |line: &str| [" GET ", " HEAD ", "/auth/tokens "].iter().any(|mark| line.contains(mark));
        let logs: Vec<_> = paths.map(|path| std::fs::read_to_string(path).unwrap()).collect();
        logs.iter().flat_map(|log| log.lines()).filter(|line| line.contains("\"runnel/") && !is_read(line)).count()
    }

    /// Runs the standard client as `demo` or `admin`.
    pub fn openstack(&self, user: &str, arguments: &[&str]) {
        let mut command = std::process::Command::new("openstack");
        command.env("OS_CLIENT_CONFIG_FILE", self.clouds_yaml()).env("OS_CLOUD", format!("lab-{user}"));
        let output = command.args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

macro_rules! on_lab {
    ($module:ident, $name:ident) => {
        #[tokio::test]
        #[ignore = "needs the lab"]
        async fn $name() {
            $module::$name(Cloud::Lab(Lab::take())).await;
        }
    };
}
pub(super) use on_lab;
crate::staged_scenarios!(on_lab);
on_lab!(entities, every_kind_goes_through_its_life);
on_lab!(kills, work_resumes_after_a_kill_in_the_middle_of_an_apply);
on_lab!(kills, twenty_kills_at_random_moments_leave_no_twin_and_no_orphan);
on_lab!(kills, a_process_frozen_past_its_lease_does_no_harm_when_it_thaws);
