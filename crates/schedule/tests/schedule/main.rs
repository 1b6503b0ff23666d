//! The crate's behaviour, through its public interface.

mod examples;
mod packing;
mod properties;
mod reading;

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// The text of a file under `examples/workflows`.
fn example(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../../examples/workflows/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}

/// Every way to split `count` items into groups, as each item's group.
fn partitions(count: usize) -> Vec<Vec<usize>> {
    (0..count).fold(vec![Vec::new()], |found, _| {
        let grow = |groups: Vec<usize>| {
            let used = groups.iter().max().map_or(0, |last| last + 1);
            (0..=used).map(move |group| [&groups[..], &[group]].concat())
        };
        found.into_iter().flat_map(grow).collect()
    })
}

/// Every way to pick one of `choices` for each of `count` places.
fn picks(count: usize, choices: usize) -> impl Iterator<Item = Vec<usize>> {
    (0..choices.pow(count as u32))
        .map(move |code| (0..count).map(|place| code / choices.pow(place as u32) % choices).collect())
}
