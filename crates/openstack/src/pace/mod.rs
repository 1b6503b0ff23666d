//! How hard one cloud is pressed: a concurrency limit that follows its latency, and a pause that all calls share.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{sync::Semaphore, time::Instant};

use crate::{Class, Error};

const START: usize = 4;
const CEILING: usize = 256;
/// Added to both sides of a comparison of latencies, so that jitter on quick calls does not look like load.
const JITTER: f64 = 0.02;
/// The limit grows while calls take less than this many times their best, and shrinks above `STRAINED`.
const FLAT: f64 = 1.5;
const STRAINED: f64 = 3.0;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_STATED_PAUSE: Duration = Duration::from_secs(3600);

/// The rule for the limit, apart from any clock or lock.
struct Window {
    limit: usize,
    /// Above this the limit grows by one a round instead of doubling: it is where the cloud last pushed back.
    caution: usize,
    good_calls: usize,
    /// The best latency of each sort of call, in seconds. A create is slower than a read without any load.
    best: HashMap<String, f64>,
    /// A moving average of latency over best latency.
    strain: f64,
    /// Counts the cuts. Calls that began before a cut say nothing about the limit after it.
    round: u64,
}

impl Window {
    fn new() -> Self {
        Self { limit: START, caution: CEILING, good_calls: 0, best: HashMap::new(), strain: 1.0, round: 0 }
    }

    fn observe(&mut self, sort: &str, seconds: f64, round: u64, saturated: bool) {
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

    fn cut(&mut self, limit: usize) {
        (self.limit, self.caution, self.good_calls) = (limit, limit, 0);
        self.strain = self.strain.min(FLAT);
        self.round += 1;
    }
}

struct State {
    window: Window,
    /// Permits in circulation. It exceeds the limit after a cut, until enough calls have ended.
    issued: usize,
    paused_until: Instant,
    next_pause: Duration,
}

pub(crate) struct Pace {
    permits: Semaphore,
    state: Mutex<State>,
}

/// The right to have one call in flight.
pub(crate) struct Turn<'a> {
    pace: &'a Pace,
    round: u64,
}

impl Pace {
    pub fn new() -> Self {
        let state =
            State { window: Window::new(), issued: START, paused_until: Instant::now(), next_pause: FIRST_PAUSE };
        Self { permits: Semaphore::new(START), state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for a turn, first come first served. Fails if the cloud has asked for a pause beyond `patience`.
    pub async fn turn(&self, patience: Duration) -> Result<Turn<'_>, Error> {
        loop {
            self.permits.acquire().await.map_err(|_| Error::cancelled())?.forget();
            let mut turn = Turn { pace: self, round: 0 };
            self.sit_out_pause(patience).await?;
            let state = self.state();
            if state.issued <= state.window.limit {
                turn.round = state.window.round;
                return Ok(turn);
            }
        }
    }

    pub async fn sit_out_pause(&self, patience: Duration) -> Result<(), Error> {
        loop {
            let left = self.state().paused_until.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Ok(());
            }
            if left > patience {
                let message =
                    format!("the cloud limits the request rate, and asks for a pause of {} s", left.as_secs());
                return Err(Error::new(Class::Unreachable, message));
            }
            tokio::time::sleep(left).await;
        }
    }

    /// Holds back every call, for the stated delay or else for a time that doubles while the cloud keeps refusing.
    pub fn pause(&self, stated: Option<Duration>) {
        let (mut state, now) = (self.state(), Instant::now());
        let delay = match stated.filter(|delay| !delay.is_zero()) {
            Some(delay) => delay.min(LONGEST_STATED_PAUSE),
            None if state.paused_until > now => return,
            None => {
                let delay = state.next_pause;
                state.next_pause = (delay * 2).min(LONGEST_PAUSE);
                delay
            }
        };
        state.paused_until = state.paused_until.max(now + delay);
    }
}

impl Turn<'_> {
    /// Records that a call of this sort succeeded.
    pub fn succeeded(self, sort: &str, latency: Duration) {
        let saturated = self.pace.permits.available_permits() == 0;
        let mut state = self.pace.state();
        if self.round == state.window.round {
            state.next_pause = FIRST_PAUSE;
        }
        state.window.observe(sort, latency.as_secs_f64(), self.round, saturated);
    }

    /// Records that the cloud asked us to slow down.
    pub fn throttled(self, delay: Option<Duration>) {
        self.pace.pause(delay);
        let window = &mut self.pace.state().window;
        if self.round == window.round {
            window.cut((window.limit / 2).max(1));
        }
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut state = self.pace.state();
        let returned = (state.window.limit + 1).saturating_sub(state.issued);
        state.issued = state.issued + returned - 1;
        self.pace.permits.add_permits(returned);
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

    #[tokio::test]
    async fn refusals_of_one_round_halve_the_limit_once() {
        let pace = Pace::new();
        let mut turns = Vec::new();
        for _ in 0..START {
            turns.push(pace.turn(Duration::ZERO).await.unwrap());
        }
        turns.into_iter().for_each(|turn| turn.throttled(Some(Duration::from_secs(900))));
        assert_eq!(pace.permits.available_permits(), START / 2);
        assert_eq!(pace.turn(Duration::from_secs(60)).await.err().map(|error| error.class), Some(Class::Unreachable));
        assert_eq!(pace.permits.available_permits(), START / 2);
    }
}
