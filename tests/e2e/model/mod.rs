//! The model-based test: seeded sequences of what users do, each step judged by what it did to the sandbox.
//!
//! `RUNNEL_TEST_RUNS` sets how many sequences are played, and `RUNNEL_TEST_SEED` the first one's seed.

mod actions;
pub mod backup;
mod consent;
mod day_two;
mod design;
mod hand;
mod judge;
mod sequence;
mod services;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;

use futures::FutureExt;

use self::sequence::{Sequence, Story};
use self::services::Services;

/// About a minute's worth in a debug build.
const RUNS: u64 = 20;
/// A sequence mostly waits for polls and back-offs, so several share the thread.
const LANES: u64 = 4;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap())
}

#[tokio::test]
async fn nothing_is_lost_taken_or_leaked_without_consent() {
    let first = setting("RUNNEL_TEST_SEED");
    let runs = setting("RUNNEL_TEST_RUNS").unwrap_or(if first.is_some() { 1 } else { RUNS });
    let seeds = RefCell::new((first.unwrap_or(0)..).take(runs as usize));
    let (failed, outcomes) = (RefCell::new(Vec::new()), RefCell::new(BTreeMap::new()));
    let lanes = (0..LANES.min(runs)).map(|_| async {
        let mut services = Services::start().await;
        let next = || seeds.borrow_mut().next();
        while let Some(seed) = next() {
            let mut story = Story::default();
            let play = async { Sequence::start(&mut services, seed, &mut story).await.play().await };
            if AssertUnwindSafe(play).catch_unwind().await.is_err() {
                story.faults.push("the test panicked".into());
            }
            if !story.faults.is_empty() {
                failed.borrow_mut().push(seed);
            }
            if !story.faults.is_empty() || runs == 1 {
                println!("RUNNEL_TEST_SEED={seed}\n{story}");
            }
            for outcome in story.outcomes {
                *outcomes.borrow_mut().entry(outcome).or_insert(0) += 1;
            }
        }
    });
    futures::future::join_all(lanes).await;

    let outcomes = outcomes.into_inner();
    println!("{runs} sequences: {outcomes:?}");
    assert_eq!(failed.into_inner(), [0; 0], "these seeds broke a promise; their steps are printed above");
    // A Runnel that refused everything would break no promise.
    let verbs = ["apply", "rollback", "scale", "repair", "recover", "destroy", "power", "replace", "move", "expire"];
    for verb in verbs.into_iter().filter(|_| runs >= RUNS) {
        assert!(outcomes.contains_key(&(verb, "succeeded".to_owned())), "no {verb} succeeded");
    }
}
