//! A provision's hours: four bytes for the time now, one for the days, and then the start, the end and the zone.
#![no_main]

use chrono::DateTime;
use chrono_tz::TZ_VARIANTS;
use shared_models::{Day, Hours, Power};

// The file alone, since its crate would bring a web server and a database driver.
#[path = "../../../services/provisioner/src/timers/hours.rs"]
mod timetable;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&[a, b, c, d, days], rest)) = input.split_first_chunk() else { return };
    let now = DateTime::from_timestamp(u32::from_le_bytes([a, b, c, d]).into(), 0).unwrap();
    let text = String::from_utf8_lossy(rest);
    let [from, to, zone] = text.trim_end().splitn(3, ' ').collect::<Vec<_>>()[..] else { return };
    // A number picks a zone, since mutations seldom spell one.
    let zone = zone.parse().map_or(zone, |number: usize| TZ_VARIANTS[number % TZ_VARIANTS.len()].name());
    let days = (0..7).filter(|day| days >> day & 1 == 1).map(|day| Day::ALL[day]).collect();
    let hours = Hours { days, from: from.into(), to: to.into(), time_zone: zone.into(), otherwise: Power::Shelved };
    if let Ok(table) = timetable::Timetable::new(&hours) {
        let next = table.next_change(now).expect("hours always have a next change");
        assert!(next > now);
        assert_eq!(table.is_open(now + (next - now) / 2), table.is_open(now), "{hours:?} changed before {next}");
    }
});
