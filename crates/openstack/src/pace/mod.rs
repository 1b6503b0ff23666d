//! How hard one cloud is pressed: a limit on calls in flight, a limit on their rate, and a pause that all share.

mod rate;
mod window;

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{sync::Semaphore, time::Instant};

use self::rate::Rate;
use self::window::{START, Window};
use crate::{Class, Error};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_STATED_PAUSE: Duration = Duration::from_secs(3600);

struct State {
    window: Window,
    rate: Rate,
    /// Permits in circulation. It exceeds the limit after a cut, until enough calls have ended.
    issued: usize,
    paused_until: Instant,
    next_pause: Duration,
}

impl State {
    fn is_over_limit(&self) -> bool {
        self.issued > self.window.limit
    }
}

pub(crate) struct Pace {
    permits: Semaphore,
    /// Ordinary calls wait for a turn one at a time, so urgent ones pass all but one of them.
    ordinary: tokio::sync::Mutex<()>,
    /// Held by the call that waits for the next time at which one may be sent.
    next_up: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

/// A call's place in the queue.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Priority {
    Ordinary,
    Urgent,
}

/// The right to have one call in flight.
pub(crate) struct Turn<'a> {
    pace: &'a Pace,
    round: u64,
    granted: Instant,
}

impl Pace {
    pub fn new() -> Self {
        let state = State {
            window: Window::new(),
            rate: Rate::default(),
            issued: START,
            paused_until: Instant::now(),
            next_pause: FIRST_PAUSE,
        };
        let (ordinary, next_up) = Default::default();
        Self { permits: Semaphore::new(START), ordinary, next_up, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for a turn, first come first served within a priority. Fails if the cloud has asked for a pause beyond
    /// `timeout`.
    pub async fn turn(&self, priority: Priority, timeout: Duration) -> Result<Turn<'_>, Error> {
        loop {
            let _place = if priority == Priority::Ordinary { Some(self.ordinary.lock().await) } else { None };
            self.permits.acquire().await.map_err(|_| Error::cancelled())?.forget();

            let mut turn = Turn { pace: self, round: 0, granted: Instant::now() };
            let _next_up = self.next_up.lock().await;
            // A cut has made this permit one too many. It is not worth a wait.
            if self.state().is_over_limit() {
                continue;
            }
            let due = self.state().rate.next().filter(|due| *due > Instant::now());
            if let Some(due) = due {
                tokio::time::sleep_until(due).await;
            }
            self.wait_for_pause(timeout).await?;
            let mut state = self.state();
            if !state.is_over_limit() {
                (turn.round, turn.granted) = (state.window.round, Instant::now());
                state.rate.sent(turn.granted);
                return Ok(turn);
            }
        }
    }

    pub async fn wait_for_pause(&self, timeout: Duration) -> Result<(), Error> {
        loop {
            let left = self.state().paused_until.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Ok(());
            }
            if left > timeout {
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
        let State { window, rate, .. } = &mut *self.pace.state();
        if delay.is_some_and(|delay| !delay.is_zero()) {
            rate.exceeded(self.granted, Instant::now());
        }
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

    #[tokio::test]
    async fn refusals_of_one_round_halve_the_limit_once() {
        let pace = Pace::new();
        let mut turns = Vec::new();
        for _ in 0..START {
            turns.push(pace.turn(Priority::Ordinary, Duration::ZERO).await.unwrap());
        }
        turns.into_iter().for_each(|turn| turn.throttled(Some(Duration::from_secs(900))));
        assert_eq!(pace.permits.available_permits(), START / 2);
        assert_eq!(
            pace.turn(Priority::Ordinary, Duration::from_secs(60)).await.err().map(|error| error.class),
            Some(Class::Unreachable)
        );
        assert_eq!(pace.permits.available_permits(), START / 2);
    }

    #[tokio::test]
    async fn an_urgent_call_passes_all_but_one_of_those_that_wait() {
        let (pace, order) = (Pace::new(), Mutex::new(Vec::new()));
        let mut in_flight = Vec::new();
        for _ in 0..START {
            in_flight.push(pace.turn(Priority::Ordinary, Duration::ZERO).await.unwrap());
        }
        let call = async |name, priority| {
            let _turn = pace.turn(priority, Duration::ZERO).await.unwrap();
            order.lock().unwrap().push(name);
        };
        tokio::join!(
            biased;
            call("first", Priority::Ordinary),
            call("second", Priority::Ordinary),
            call("urgent", Priority::Urgent),
            async { drop(in_flight.pop()) }
        );
        assert_eq!(*order.lock().unwrap(), ["first", "urgent", "second"]);
    }
}
