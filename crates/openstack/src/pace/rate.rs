//! Spaces calls out to just under the rate that a cloud has shown it allows.
//!
//! A refusal with `Retry-After` stops all calls for a second or more, so running into the limit again and again wastes
//! much of what it allows.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

const SECOND: Duration = Duration::from_secs(1);
/// The share of the rate at which the cloud objected that is kept to.
const MARGIN: f64 = 0.97;
/// In calls a second. The limit may be shared with others, who left us nothing in that one second.
const SLOWEST: f64 = 2.0;
/// The rate creeps up at first, has doubled after this many seconds without an objection, and then soon is no limit.
const DOUBLING_SECONDS: f64 = 60.0;
/// The same until two objections in a row agree. Calls that bunch up on their way make the limit look lower than it is.
const UNSURE_DOUBLING_SECONDS: f64 = 8.0;
/// Two rates agree if they differ by less than this share.
const AGREEMENT: f64 = 0.1;
/// How far behind its times the calls may fall and still catch up, since timers fire late.
const SLACK: Duration = Duration::from_millis(20);

/// The rule for the rate, apart from any clock or lock.
#[derive(Default)]
pub struct Rate {
    /// When the calls of the latest second were sent, but for those that were turned away.
    admitted: VecDeque<Instant>,
    /// Calls a second, and when that was learnt.
    learnt: Option<(f64, Instant)>,
    is_confirmed: bool,
    /// The rate under which the latest call was sent.
    earlier: f64,
    next: Option<Instant>,
}

impl Rate {
    /// The earliest time for the next call, if there is a limit.
    pub fn next(&self) -> Option<Instant> {
        self.next
    }

    pub fn sent(&mut self, now: Instant) {
        while self.admitted.front().is_some_and(|oldest| now - *oldest >= SECOND) {
            self.admitted.pop_front();
        }
        self.admitted.push_back(now);
        if let Some((rate, since)) = self.learnt {
            self.earlier = rate;
            let doubling = if self.is_confirmed { DOUBLING_SECONDS } else { UNSURE_DOUBLING_SECONDS };
            let rate = rate * (1.0 + ((now - since).as_secs_f64() / doubling).powi(3));
            let due = self.next.filter(|due| now - *due < SLACK).unwrap_or(now);
            self.next = Some(due + SECOND.div_f64(rate));
        }
    }

    /// Notes that the call sent at `sent` was turned away.
    pub fn exceeded(&mut self, sent: Instant, now: Instant) {
        if let Some(position) = self.admitted.iter().rposition(|time| *time == sent) {
            self.admitted.remove(position);
        }
        let rate = (self.admitted.len() as f64 * MARGIN).max(SLOWEST);
        self.is_confirmed = (rate - self.earlier).abs() < rate * AGREEMENT;
        self.learnt = Some((rate, now));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds that it takes to get 100 seconds' worth of calls past a cloud which counts them second by second.
    fn seconds_under(limit: u32, mut rate: Rate) -> f64 {
        let start = Instant::now();
        let (mut now, mut window, mut served) = (start, (start, 0), 0);
        while served < 100 * limit {
            now = rate.next().unwrap_or(now).max(now + Duration::from_micros(500));
            rate.sent(now);
            window = if now - window.0 >= SECOND { (now, 1) } else { (window.0, window.1 + 1) };
            if window.1 <= limit {
                served += 1;
            } else {
                rate.exceeded(now, now);
                now += SECOND;
            }
        }
        (now - start).as_secs_f64()
    }

    #[test]
    fn most_of_a_limit_is_used_whatever_it_is() {
        for limit in [5, 20, 50, 300] {
            let seconds = seconds_under(limit, Rate::default());
            assert!(seconds < 112.0, "{seconds} s at {limit} a second");
        }
    }

    #[test]
    fn an_objection_at_half_the_limit_costs_little() {
        let (mut rate, now) = (Rate::default(), Instant::now());
        (0..=10).for_each(|_| rate.sent(now));
        rate.exceeded(now, now);
        assert!(seconds_under(20, rate) < 116.0);
    }

    #[test]
    fn a_limit_that_is_not_met_again_is_forgotten() {
        let (mut rate, start) = (Rate::default(), Instant::now());
        rate.exceeded(start, start);
        let later = start + Duration::from_secs(600);
        rate.sent(later);
        assert!(rate.next().unwrap() - later < Duration::from_millis(1));
    }
}
