//! What can go wrong with a request.

use std::time::Duration;

use rand::RngExt;
use rand::rngs::StdRng;
use serde_json::Value;

/// A request as it arrived.
#[derive(Debug, Clone)]
pub struct Call {
    /// Counts from zero.
    pub sequence: usize,
    pub method: String,
    /// As `/network/v2.0/ports`.
    pub path: String,
    /// Still encoded; empty if there is none.
    pub query: String,
    /// Null if there is none.
    pub body: Value,
}

impl Call {
    /// Whether it asks for a token.
    pub fn is_login(&self) -> bool {
        self.method == "POST" && self.path.ends_with("/auth/tokens")
    }

    /// Whether it asks for a change. A login does not.
    pub fn is_write(&self) -> bool {
        !matches!(&*self.method, "GET" | "HEAD") && !self.is_login()
    }
}

/// What becomes of a request. Its effect never depends on whether the client is still connected.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// Served as usual, which includes the rate limit and the random faults.
    Pass,
    /// Served after this long.
    Delay(Duration),
    /// Answered with this status, and not carried out.
    FailBefore(u16),
    /// Carried out, and then answered with this status.
    FailAfter(u16),
    /// Carried out, and answered with its usual status and this text, such as nothing or `{}`, in place of its body.
    ReplaceBody(&'static str),
    /// Answered with 429 and, if given, this many seconds in `Retry-After`.
    Throttle(Option<u32>),
    /// Carried out, and then the connection is cut.
    ResetAfter,
    /// Neither carried out nor answered.
    HangBefore,
    /// Carried out and never answered.
    HangAfter,
    /// Answered with this status now, and carried out at [`crate::Sandbox::release_held`].
    HoldAnswering(u16),
    /// Carried out and answered at [`crate::Sandbox::release_held`].
    HoldHanging,
    /// Answered with 504 now, and carried out after this long.
    Late(Duration),
}

/// The chance of each fault, from 0 to 1.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Faults {
    /// A request gets a 429.
    pub throttled: f64,
    /// A request gets a 500, 502 or 503 and is not carried out.
    pub unavailable: f64,
    /// A write is carried out, and its reply is lost.
    pub lost_reply: f64,
    /// A create gets a 504, and is carried out up to `late_by` later.
    pub late: f64,
    pub late_by: Duration,
    /// A server ends in ERROR.
    pub failed_boot: f64,
}

impl Faults {
    /// Every fault of a request, each with this chance.
    pub fn each(chance: f64) -> Self {
        let late_by = Duration::from_millis(500);
        Self { throttled: chance, unavailable: chance, lost_reply: chance, late: chance, late_by, failed_boot: 0.0 }
    }

    pub(crate) fn draw(&self, call: &Call, random: &mut StdRng) -> Verdict {
        let mut happens = |chance: f64| random.random::<f64>() < chance;
        if happens(self.throttled) {
            Verdict::Throttle(None)
        } else if happens(self.unavailable) {
            Verdict::FailBefore([500, 502, 503][random.random_range(0..3)])
        } else if call.is_write() && happens(self.lost_reply) {
            if happens(0.5) { Verdict::ResetAfter } else { Verdict::FailAfter(502) }
        } else if call.is_write() && call.method == "POST" && happens(self.late) {
            Verdict::Late(self.late_by.mul_f64(random.random()))
        } else {
            Verdict::Pass
        }
    }
}
