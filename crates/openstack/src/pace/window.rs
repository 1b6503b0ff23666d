//! How many calls may be in flight: more while the cloud's latency stays flat, fewer when it rises.

use std::collections::HashMap;

pub const START: usize = 4;
const CEILING: usize = 256;
/// Added to both sides of a comparison of latencies, so that jitter on quick calls does not look like load.
const JITTER: f64 = 0.02;
/// The limit grows while calls take less than this many times their best, and shrinks above `STRAINED`.
const FLAT: f64 = 1.5;
const STRAINED: f64 = 3.0;

/// The rule for the limit, apart from any clock or lock.
pub struct Window {
    pub limit: usize,
    /// Above this the limit grows by one a round instead of doubling: it is where the cloud last pushed back.
    caution: usize,
    good_calls: usize,
    /// The best latency of each sort of call, in seconds. A create is slower than a read without any load.
    best: HashMap<String, f64>,
    /// A moving average of latency over best latency.
    strain: f64,
    /// Counts the cuts. Calls that began before a cut say nothing about the limit after it.
    pub round: u64,
}

impl Window {
    pub fn new() -> Self {
        Self { limit: START, caution: CEILING, good_calls: 0, best: HashMap::new(), strain: 1.0, round: 0 }
    }

    pub fn observe(&mut self, sort: &str, seconds: f64, round: u64, saturated: bool) {
        let best = self.best.entry(sort.to_owned()).or_insert(seconds);
        // With so few calls in flight the slowness is not our doing, so the best is allowed to age.
        *best = seconds.min(if self.limit <= START { *best + (seconds - *best) * 0.1 } else { *best });
        let ratio = (seconds + JITTER) / (*best + JITTER);
        if round != self.round {
            return;
        }
        self.strain += (ratio.min(2.0 * STRAINED) - self.strain) * 0.2;
        if self.strain > STRAINED && self.limit > START {
            self.cut((self.limit * 3 / 4).max(START));
        } else if saturated && (self.strain < FLAT || self.limit < START) {
            self.good_calls += 1;
            if self.limit < self.caution || self.good_calls >= self.limit {
                self.limit = (self.limit + 1).min(CEILING);
                self.good_calls = 0;
            }
        }
    }

    pub fn cut(&mut self, limit: usize) {
        (self.limit, self.caution, self.good_calls) = (limit, limit, 0);
        self.strain = self.strain.min(FLAT);
        self.round += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limit after many calls to a cloud that serves `workers` at once and queues the rest.
    fn settled_limit(workers: usize) -> usize {
        let mut window = Window::new();
        for _ in 0..5000 {
            let queueing = (window.limit as f64 / workers as f64).max(1.0);
            window.observe("create", 0.5 * queueing, window.round, true);
            window.observe("read", 0.1 * queueing, window.round, true);
        }
        window.limit
    }

    #[test]
    fn the_limit_settles_near_what_the_cloud_can_serve() {
        assert_eq!(settled_limit(1000), CEILING);
        assert!((16..=48).contains(&settled_limit(16)), "{}", settled_limit(16));
    }

    #[test]
    fn the_limit_shrinks_when_latency_rises() {
        let mut window = Window::new();
        (0..100).for_each(|_| window.observe("read", 0.1, window.round, true));
        let before = window.limit;
        (0..20).for_each(|_| window.observe("read", 2.0, window.round, true));
        assert!(window.limit < before / 2, "{before} became {}", window.limit);
    }
}
