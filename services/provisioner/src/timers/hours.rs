//! When a provision's hours begin and end.

use chrono::{DateTime, Datelike, Days, NaiveDateTime, NaiveTime, TimeDelta, TimeZone, Utc};
use chrono_tz::Tz;
use shared_models::{Day, Hours, Power};

/// Hours that have been checked.
pub struct Timetable {
    days: Vec<Day>,
    from: NaiveTime,
    to: NaiveTime,
    zone: Tz,
}

fn time_of_day(text: &str) -> Result<NaiveTime, String> {
    let parsed = NaiveTime::parse_from_str(if text == "24:00" { "00:00" } else { text }, "%H:%M");
    parsed.map_err(|_| format!("`{text}` is not a time of day such as 08:00"))
}

impl Timetable {
    pub fn new(hours: &Hours) -> Result<Self, String> {
        let name = &hours.time_zone;
        let zone = name.parse().map_err(|_| format!("`{name}` is not a time zone such as Europe/Amsterdam or UTC"))?;
        match hours {
            _ if hours.days.is_empty() => Err("the hours need at least one day".into()),
            _ if hours.otherwise == Power::Running => Err("outside the hours, machines are stopped or shelved".into()),
            _ if hours.from == "24:00" => Err("hours that begin at midnight begin at 00:00".into()),
            _ => Ok(Self {
                days: hours.days.clone(),
                from: time_of_day(&hours.from)?,
                to: time_of_day(&hours.to)?,
                zone,
            }),
        }
    }

    /// The first moment at which the zone's clocks show this time or a later one. So a time that daylight saving
    /// repeats counts once, and one that it skips counts when the clocks jump.
    fn moment(&self, local: NaiveDateTime) -> DateTime<Utc> {
        let mut later = (0..=48 * 60).map(|minutes| local + TimeDelta::minutes(minutes));
        later
            .find_map(|local| self.zone.from_local_datetime(&local).earliest())
            .map_or(local.and_utc(), |it| it.to_utc())
    }

    /// The start and the end of each period, from yesterday's to that of a week from tomorrow.
    fn periods(&self, now: DateTime<Utc>) -> impl Iterator<Item = (DateTime<Utc>, DateTime<Utc>)> {
        let days = (now.with_timezone(&self.zone).date_naive() - Days::new(1)).iter_days().take(10);
        days.filter(|day| self.days.contains(&Day::ALL[day.weekday().num_days_from_monday() as usize])).map(|day| {
            let last_day = day + Days::new(u64::from(self.to <= self.from));
            (self.moment(day.and_time(self.from)), self.moment(last_day.and_time(self.to)))
        })
    }

    pub fn is_open(&self, now: DateTime<Utc>) -> bool {
        self.periods(now).any(|(start, end)| start <= now && now < end)
    }

    /// The next start or end of a period.
    pub fn next_change(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.periods(now).flat_map(|(start, end)| [start, end]).filter(|moment| *moment > now).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hours(days: &[Day], from: &str, to: &str, zone: &str) -> Hours {
        let (days, from, to, time_zone) = (days.to_vec(), from.into(), to.into(), zone.into());
        Hours { days, from, to, time_zone, otherwise: Power::Shelved }
    }

    /// The next changes after `start` in UTC, each with whether the machines run from then on.
    fn changes(hours: &Hours, start: &str, count: usize) -> Vec<String> {
        let table = Timetable::new(hours).unwrap();
        let moments = std::iter::successors(start.parse().ok(), |now| table.next_change(*now));
        let word = |now| if table.is_open(now) { "on" } else { "off" };
        moments.skip(1).take(count).map(|now| format!("{} {}", now.format("%a %H:%M"), word(now))).collect()
    }

    #[test]
    fn office_hours_follow_the_local_clock_across_both_changes_of_daylight_saving() {
        let office = hours(&Day::ALL[..5], "08:00", "18:00", "Europe/Amsterdam");
        let spring = changes(&office, "2027-03-26T00:00:00Z", 4);
        assert_eq!(spring, ["Fri 07:00 on", "Fri 17:00 off", "Mon 06:00 on", "Mon 16:00 off"]);
        let autumn = changes(&office, "2027-10-29T00:00:00Z", 4);
        assert_eq!(autumn, ["Fri 06:00 on", "Fri 16:00 off", "Mon 07:00 on", "Mon 17:00 off"]);
    }

    #[test]
    fn a_skipped_time_counts_when_the_clocks_jump_and_a_repeated_one_counts_once() {
        let night = hours(&[Day::Sun], "02:30", "05:00", "Europe/Amsterdam");
        assert_eq!(changes(&night, "2027-03-27T00:00:00Z", 2), ["Sun 01:00 on", "Sun 03:00 off"]);
        assert_eq!(changes(&night, "2027-10-30T00:00:00Z", 3), ["Sun 00:30 on", "Sun 04:00 off", "Sun 01:30 on"]);
    }

    #[test]
    fn hours_may_pass_midnight_and_whole_days_join_up() {
        let late = hours(&[Day::Fri], "22:00", "06:00", "Pacific/Auckland");
        assert_eq!(changes(&late, "2027-01-04T00:00:00Z", 2), ["Fri 09:00 on", "Fri 17:00 off"]);
        let weekend = hours(&Day::ALL[5..], "00:00", "24:00", "UTC");
        assert_eq!(changes(&weekend, "2027-01-04T12:00:00Z", 3), ["Sat 00:00 on", "Sun 00:00 on", "Mon 00:00 off"]);
    }

    #[test]
    fn mistakes_are_named() {
        let fault = |hours| Timetable::new(&hours).err().unwrap();
        assert!(fault(hours(&Day::ALL, "08:00", "18:00", "Amsterdam")).contains("`Amsterdam` is not a time zone"));
        assert!(fault(hours(&Day::ALL, "08:00", "25:00", "UTC")).contains("`25:00` is not a time"));
        assert!(fault(hours(&[], "08:00", "18:00", "UTC")).contains("at least one day"));
    }
}
