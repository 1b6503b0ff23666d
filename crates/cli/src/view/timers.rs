//! A provision's expiry and hours.

use shared_models::{Day, Expiry, ExpiryAction, Hours, ProvisionResponse};

use crate::output::{time, word};

pub fn expiry(provision: &ProvisionResponse, Expiry { at, then, expired }: &Expiry) -> String {
    let name = &provision.name;
    let fate = match then {
        ExpiryAction::Destroy if provision.protected => "shelved and not destroyed, as it is protected",
        ExpiryAction::Destroy if !provision.read_by.is_empty() => {
            "shelved and not destroyed, as others read its outputs"
        }
        ExpiryAction::Destroy => "destroyed",
        ExpiryAction::Shelve => "shelved",
    };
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
