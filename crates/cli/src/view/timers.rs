//! A provision's expiry and hours.

use shared_models::{Day, Expiry, ExpiryAction, Hours};

use crate::output::{time, word};

pub fn expiry(name: &str, Expiry { at, then, expired }: &Expiry) -> String {
    let fate = if *then == ExpiryAction::Destroy { "destroyed" } else { "shelved" };
    match expired {
        true => format!("{name} expired at {}.", time(*at)),
        false => format!("{name} expires at {}, and is then {fate}.", time(*at)),
    }
}

pub fn hours(name: &str, Hours { days, from, to, time_zone, otherwise }: &Hours) -> String {
    let days = match days.as_slice() {
        all if all == Day::ALL => "daily".to_owned(),
        weekdays if weekdays == &Day::ALL[..5] => "on weekdays".to_owned(),
        some => format!("on {}", Vec::from_iter(some.iter().map(word)).join(", ")),
    };
    format!("{name} runs {days} from {from} to {to} ({time_zone}), and is {otherwise} at other times.")
}
