//! When a provision expires, and the hours that it keeps.

use std::process::ExitCode;

use anyhow::{Result, bail};
use shared_models::{Day, ExpiryAction, ExpiryRequest, Hours, Power, ProvisionResponse};

use crate::{api::Usage, arguments, context::Context, output, view};

#[derive(clap::Subcommand)]
pub enum TimerCommand {
    Expire(Expire),
    Hours(KeepHours),
}

impl TimerCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Expire(command) => command.run(context).await,
            Self::Hours(command) => command.run(context).await,
        }
    }
}

/// Have a provision shelved or destroyed after a time, or extend that time
#[derive(clap::Args)]
pub struct Expire {
    /// The provision's name
    name: String,
    /// How long from now: a time such as 12h or 30d, or `never`
    #[arg(long = "in", value_name = "TIME", value_parser = lifetime)]
    lifetime: Lifetime,
    /// What then becomes of it [default: shelve]
    #[arg(long, value_parser = ["shelve", "destroy"])]
    then: Option<String>,
    /// Do not ask before a destroy is set
    #[arg(long, short)]
    yes: bool,
}

/// Seconds; none for ever.
#[derive(Clone, Copy)]
struct Lifetime(Option<u32>);

fn lifetime(text: &str) -> Result<Lifetime, String> {
    match text {
        "never" => Ok(Lifetime(None)),
        _ => arguments::lifetime(text).map(|seconds| Lifetime(Some(seconds))).map_err(|why| why + ", or `never`"),
    }
}

impl Expire {
    async fn run(self, context: &Context) -> Result<ExitCode> {
        if self.lifetime.0.is_none() && self.then.is_some() {
            bail!(Usage("--then means nothing with `--in never`".into()));
        }
        let api = context.api()?;
        let provision = api.provision(&self.name).await?;
        let path = format!("/v1/provisions/{}/expiry", provision.object.id);
        let then = if self.then.as_deref() == Some("destroy") { ExpiryAction::Destroy } else { ExpiryAction::Shelve };
        // The server refuses it for a protected one, so there is nothing to ask.
        if then == ExpiryAction::Destroy && !provision.protected {
            let question = format!("When it expires, destroy {} and all that it then has, with its data?", self.name);
            output::confirm_unless(self.yes, &question)?;
        }
        let provision: ProvisionResponse = match self.lifetime.0 {
            None => api.delete(&path).await?,
            in_seconds => api.put(&path, &ExpiryRequest { at: None, in_seconds, then }).await?,
        };
        context.print(&provision, || match &provision.expiry {
            Some(expiry) => view::timers::expiry(&provision, expiry),
            None => format!("{} does not expire.", self.name),
        })
    }
}

/// Run a provision's machines only at set hours
#[derive(clap::Args)]
#[command(
    override_usage = "runnel hours <NAME> <DAYS> <FROM-TO> --zone <ZONE> [--stop]\n       runnel hours <NAME> off"
)]
pub struct KeepHours {
    /// The provision's name
    name: String,
    /// `weekdays`, `weekends`, `daily`, or days as in `mon-wed,fri`; or `off` to keep no hours
    #[arg(value_parser = days)]
    days: Days,
    /// As in `8-18` or `08:30-17:45`; hours may pass midnight
    #[arg(value_name = "FROM-TO", value_parser = span, requires = "zone")]
    span: Option<(String, String)>,
    /// The time zone, as in Europe/Amsterdam
    #[arg(long, requires = "span")]
    zone: Option<String>,
    /// At other times only stop the machines, instead of shelving them
    #[arg(long, requires = "span")]
    stop: bool,
}

/// Empty for `off`.
#[derive(Debug, Clone, PartialEq)]
struct Days(Vec<Day>);

fn days(text: &str) -> Result<Days, String> {
    let position = |name: &str| {
        let found = Day::ALL.iter().position(|day| output::word(day) == name);
        found.ok_or_else(|| format!("`{name}` is not one of mon, tue, wed, thu, fri, sat and sun"))
    };
    let lower = text.to_lowercase();
    let listed = match lower.as_str() {
        "off" => return Ok(Days(Vec::new())),
        "weekdays" => "mon-fri",
        "weekends" => "sat-sun",
        "daily" => "mon-sun",
        other => other,
    };
    let mut all = Vec::new();
    for part in listed.split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last) = (position(first)?, position(last)?);
        all.extend(Day::ALL.iter().cycle().skip(first).take((last + 7 - first) % 7 + 1));
    }
    Ok(Days(all))
}

fn span(text: &str) -> Result<(String, String), String> {
    let time = |text: &str| {
        let (hour, minute) = text.split_once(':').unwrap_or((text, "00"));
        let (hour, minute) = (hour.parse::<u8>().ok()?, minute.parse::<u8>().ok().filter(|_| minute.len() == 2)?);
        (hour < 24 && minute < 60 || (hour, minute) == (24, 0)).then(|| format!("{hour:02}:{minute:02}"))
    };
    let both = text.split_once('-').and_then(|(from, to)| time(from).zip(time(to)));
    both.ok_or_else(|| "expected two times of day, as in 8-18 or 08:30-17:45".into())
}

impl KeepHours {
    async fn run(self, context: &Context) -> Result<ExitCode> {
        let otherwise = if self.stop { Power::Stopped } else { Power::Shelved };
        let hours = match (self.days.0, self.span.zip(self.zone)) {
            (days, None) if days.is_empty() => None,
            (days, Some(((from, to), time_zone))) if !days.is_empty() => {
                Some(Hours { days, from, to, time_zone, otherwise })
            }
            _ => bail!(Usage(
                "give days, times and a zone, as in `weekdays 8-18 --zone Europe/Amsterdam`; or `off`".into()
            )),
        };
        let api = context.api()?;
        let path = format!("/v1/provisions/{}/hours", api.provision(&self.name).await?.object.id);
        let provision: ProvisionResponse = match &hours {
            Some(hours) => api.put(&path, hours).await?,
            None => api.delete(&path).await?,
        };
        context.print(&provision, || match &provision.hours {
            Some(hours) => format!("{} That counts from now.", view::timers::hours(&self.name, hours)),
            None => format!("{} keeps no hours. Its machines stay as they are.", self.name),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_and_times_are_read_as_people_write_them() {
        assert_eq!(days("weekdays"), Ok(Days(Day::ALL[..5].to_vec())));
        assert_eq!(days("Sat-Mon,wed"), Ok(Days(vec![Day::Sat, Day::Sun, Day::Mon, Day::Wed])));
        assert!(days("monday").is_err() && days("").is_err());
        assert_eq!(span("8-17:30"), Ok(("08:00".into(), "17:30".into())));
        assert!(["8", "8-25", "8:5-9", "8:60-9", "-"].iter().all(|text| span(text).is_err()));
    }
}
