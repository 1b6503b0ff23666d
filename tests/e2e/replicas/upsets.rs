//! What may befall two of each service in the middle of their work.

use nix::sys::signal::Signal;

use super::fleet::Fleet;
use super::work::{Work, has_run};
use crate::harness::eventually;

#[tokio::test]
async fn the_work_is_shared_and_any_one_process_can_be_killed() {
    let mut fleet = Fleet::start(8).await;
    for first in [0, 2, 4, 6] {
        let work = Work::begin(&fleet).await;
        for provisioner in &fleet.processes[4..6] {
            assert!(work.applies.iter().any(|apply| has_run(provisioner, apply)), "a provisioner is idle");
        }
        // Of a service's two, the one that has something to lose.
        let is_busy = [&work.rollout, &work.applies[0], &work.playbook].map(|it| has_run(&fleet.processes[first], it));
        let victim = if is_busy.contains(&true) { first } else { first + 1 };
        let loses_script = has_run(&fleet.processes[victim], &work.script);
        fleet.processes[victim].kill();
        // Planning needs a gateway, a planner and a provisioner, over connections that may have gone with the victim.
        for _ in 0..2 {
            super::plan(&fleet.ann, "meanwhile", "sky", 1).await;
        }
        let script = work.finish(&fleet).await;
        assert_eq!(script, if loses_script { "unknown" } else { "succeeded" }, "{}", fleet.processes[victim].serves);
        fleet.processes[victim].start().await;
    }
}

#[tokio::test]
async fn a_rolling_restart_hands_all_work_over_and_lets_a_script_end() {
    // No lease runs out within the test, so only work that is handed over can go on.
    let mut fleet = Fleet::start(3600).await;
    let work = Work::begin(&fleet).await;
    let last = fleet.processes.iter().position(|process| has_run(process, &work.script)).unwrap();
    for (_, process) in fleet.processes.iter_mut().enumerate().filter(|(index, _)| *index != last) {
        assert!(process.stop().await.success());
        process.start().await;
    }
    let mut deployer = fleet.processes.remove(last);
    let log = fleet.files.path(&format!("deployer-{}.log", last % 2 + 1));
    let end_script = async {
        let is_waiting = || std::fs::read_to_string(&log).unwrap().contains("waiting for a step");
        eventually("the deployer waits for its script", async || is_waiting().then_some(())).await;
        // Through the other deployer, since this one has stopped serving.
        fleet.on_host("touch /tmp/go-on").await;
    };
    assert!(tokio::join!(deployer.stop(), end_script).0.success());
    deployer.start().await;
    assert_eq!(work.finish(&fleet).await, "succeeded");
    assert_eq!(fleet.logged("cut short"), 0);
}

#[tokio::test]
async fn a_restart_of_postgres_within_the_lease_stops_no_script() {
    let fleet = Fleet::start(25).await;
    let work = Work::begin(&fleet).await;
    fleet.stop_postgres(Signal::SIGINT).await;
    fleet.ann.get("/v1/provisions").await.refused(503);
    fleet.start_postgres().await;
    assert_eq!(work.finish(&fleet).await, "succeeded");
}

#[tokio::test]
async fn all_work_resumes_after_postgres_has_crashed_and_stayed_away() {
    let fleet = Fleet::start(6).await;
    let work = Work::begin(&fleet).await;
    let earlier = fleet.logged("cut short");
    fleet.stop_postgres(Signal::SIGQUIT).await;
    // The servers are made now, and nobody can write that down.
    Work::release_cloud(&fleet);
    // Four applies, their rollout and two deployments.
    eventually("every run has ended", async || (fleet.logged("cut short") >= earlier + 7).then_some(())).await;
    fleet.start_postgres().await;
    assert_eq!(work.finish(&fleet).await, "unknown");
}
