//! Random edits under random faults and kills. `RUNNEL_TEST_RUNS` sets how many runs, and `RUNNEL_TEST_SEED` the first.

use std::collections::BTreeMap;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sandbox::Faults;
use serde_json::{Value, json};

use super::everything::{Knob, everything};
use super::rig::{Cloud, Rig, topology};
use crate::harness::{eventually, text};

/// About a minute's worth on two cores.
const RUNS: u64 = 36;
/// Between a run's create and its destroy. Each edit turns a quarter of the knobs.
const EDITS_PER_RUN: usize = 1;
const LANES: u64 = 6;
const MOST_TRIES: usize = 20;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Applies `resources`, or destroys, again and again until that succeeds, with kills at random calls.
async fn insist(rig: &mut Rig, random: &mut StdRng, resources: Option<&Value>) -> Result<(), String> {
    let mut errors = Vec::new();
    while errors.len() < MOST_TRIES {
        let reply = match resources {
            Some(resources) => rig.request(resources, json!({"allowDataLoss": true})).await,
            None => rig.client.delete(&rig.at("").await).await,
        };
        if reply.status != 202 {
            errors.push(reply.text);
            continue;
        }
        while random.random_bool(0.5) {
            let call = rig.sandbox().call_count() + random.random_range(0..80);
            let reached = async {
                while rig.sandbox().call_count() < call {
                    tokio::time::sleep(Duration::from_millis(2)).await;
                }
            };
            tokio::select! {
                () = reached => {}
                _ = rig.finished(&reply.body) => break,
            }
            rig.crash().await;
        }
        match rig.finished(&reply.body).await {
            ended if ended["state"] == "succeeded" => return Ok(()),
            ended => errors.push(text(&ended, "error")),
        }
    }
    Err(errors.join("\n"))
}

/// How many of each kind the cloud has, leaving out what Neutron makes by itself and the groups' own rules.
fn counts(rig: &Rig) -> BTreeMap<&'static str, usize> {
    let mut counts = BTreeMap::new();
    for item in rig.sandbox().inventory() {
        let is_neutrons = item.json["device_owner"].as_str().is_some_and(|owner| owner.starts_with("network:"));
        if !is_neutrons && item.kind != "security_group_rule" {
            *counts.entry(item.kind).or_default() += 1;
        }
    }
    counts
}

/// Stops the faults, and waits until every request has landed and the cloud has just what is declared.
async fn assert_exactly(rig: &Rig, resources: &Value, seed: u64) {
    let has_no_object =
        ["router_gateway", "router_interface", "route", "floating_ip_association", "security_group_rule"];
    let is_elsewhere = ["volume_attachment", "value", "random_string", "wait_handle"];
    let mut expected = BTreeMap::new();
    for kind in topology(resources).resources.values().map(|resource| resource.kind.spec().name) {
        if !has_no_object.contains(&kind) && !is_elsewhere.contains(&kind) {
            *expected.entry(kind).or_default() += 1;
        }
    }
    rig.sandbox().set_faults(Faults::default());
    eventually("every late request has landed", async || (rig.sandbox().pending() == 0).then_some(())).await;
    for _ in 0..600 {
        if counts(rig) == expected {
            return;
        }
        sqlx::query("UPDATE tombstones SET next_sweep = now()").execute(&rig.core.db).await.unwrap();
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let writes = rig.sandbox().calls().into_iter().filter(|call| call.is_write());
    let writes = Vec::from_iter(writes.map(|call| format!("{} {} {}", call.method, call.path, call.body)));
    assert_eq!(counts(rig), expected, "seed {seed}, after\n{}", writes.join("\n"));
}

/// The part of `all` that has these resources, and what they stand on.
fn part(all: &Value, roots: &[String]) -> Value {
    let needs = topology(all).graph().unwrap().needs;
    let (mut pending, mut part) = (roots.to_vec(), json!({}));
    while let Some(path) = pending.pop() {
        if let Some(needed) = needs.get(&path).filter(|_| part.get(&path).is_none()) {
            part[&path] = all[&path].clone();
            pending.extend(needed.iter().cloned());
        }
    }
    part
}

async fn run(rig: &mut Rig, seed: u64) {
    let mut random = StdRng::seed_from_u64(seed);
    let chance = random.random_range(0.0..0.04);
    let faults = Faults {
        throttled: chance / 10.0,
        late_by: Duration::from_millis(300),
        failed_boot: 0.05,
        ..Faults::each(chance)
    };
    let mut turned: Vec<Knob> = Knob::ALL.into_iter().filter(|_| random.random_bool(0.5)).collect();
    // Every tenth run has all the resources. The others have a random part, which an edit adds to and takes from.
    let paths: Vec<String> = topology(&everything(&[])).resources.into_keys().collect();
    let share = if seed.is_multiple_of(10) { 1.0 } else { 0.12 };
    let mut roots: Vec<_> = paths.iter().filter(|_| random.random_bool(share)).cloned().collect();
    for _ in 0..=EDITS_PER_RUN {
        let resources = part(&everything(&turned), &roots);
        roots.retain(|_| random.random_bool(0.9));
        roots.push(paths[random.random_range(0..paths.len())].clone());
        rig.sandbox().set_faults(faults);
        insist(rig, &mut random, Some(&resources))
            .await
            .unwrap_or_else(|errors| panic!("seed {seed}, {turned:?}:\n{errors}"));
        // Half the time the next edit begins while late requests are still on their way.
        if random.random_bool(0.5) {
            assert_exactly(rig, &resources, seed).await;
        }
        turned = Knob::ALL.into_iter().filter(|knob| turned.contains(knob) != random.random_bool(0.25)).collect();
    }
    rig.sandbox().set_faults(faults);
    insist(rig, &mut random, None).await.unwrap_or_else(|errors| panic!("seed {seed}, destroy:\n{errors}"));
    assert_exactly(rig, &json!({}), seed).await;
    assert_eq!(rig.leftovers(), [""; 0], "seed {seed}");
    sqlx::query("DELETE FROM tombstones").execute(&rig.core.db).await.unwrap();
    rig.sandbox().clear_calls();
}

#[tokio::test]
async fn leave_no_twin_and_no_orphan() {
    let (first, runs) = (setting("RUNNEL_TEST_SEED", 0), setting("RUNNEL_TEST_RUNS", RUNS));
    // A run mostly waits out back-offs, so several share the thread.
    let lanes = (0..LANES.min(runs)).map(|lane| async move {
        let config = sandbox::Config { seed: first + lane, ..Default::default() };
        let mut rig = Rig::start(Cloud::simulated(config), "admin").await;
        for seed in (first + lane..first + runs).step_by(LANES as usize) {
            run(&mut rig, seed).await;
            if seed % 100 == 0 {
                println!("seed {seed} holds");
            }
        }
    });
    futures::future::join_all(lanes).await;
}
