//! The constraints that parameters and properties put on values.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::LazyLock;

use ipnet::IpNet;
use regex::Regex;
use serde::de::IgnoredAny;
use serde_json::Value;
use topology::function::heat::{Type, python};

use super::version::one_of;
use crate::reader::Reader;
use crate::{did_you_mean, limits};

/// A rule about a value.
#[derive(Debug, Clone)]
pub(super) enum Constraint {
    Range(Option<f64>, Option<f64>),
    Length(Option<f64>, Option<f64>),
    Modulo { step: f64, offset: f64 },
    Values(Vec<Value>),
    Pattern(fancy_regex::Regex, String),
    Custom(String),
}

/// What a pair of bounds limits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Measure {
    Value,
    Length,
}

/// The services whose objects a custom constraint can name, as in `nova.flavor`.
const LOOKUPS: &[(&str, &[&str])] = &[
    ("barbican", &["container", "secret"]),
    ("blazar", &["reservation"]),
    ("cinder", &["backup", "qos_specs", "snapshot", "volume", "vtype"]),
    ("designate", &["zone"]),
    ("glance", &["image"]),
    ("ironic", &["node", "portgroup"]),
    ("keystone", &["domain", "group", "project", "region", "role", "service", "user"]),
    ("magnum", &["cluster_template"]),
    ("manila", &["share_network", "share_snapshot", "share_type"]),
    ("mistral", &["workflow"]),
    ("neutron", &["address_scope", "flow_classifier", "network", "port", "port_pair", "port_pair_group", "qos_policy"]),
    ("neutron", &["router", "security_group", "segment", "subnet", "subnetpool", "taas.tap_flow", "taas.tap_service"]),
    ("neutron.lbaas", &["listener", "loadbalancer", "pool", "provider"]),
    ("nova", &["flavor", "host", "keypair", "network", "server"]),
    ("octavia", &["availabilityzone", "availabilityzoneprofile", "flavor", "flavorprofile", "l7policy"]),
    ("octavia", &["listener", "loadbalancer", "pool"]),
    ("trove", &["flavor"]),
    ("zaqar", &["queue"]),
];

type Test = fn(&str) -> bool;

/// The custom constraints that need no cloud.
const FORMATS: &[(&str, &str, Test)] = &[
    ("ip_addr", "an IP address", is_address),
    ("net_cidr", "an address range such as 10.0.0.0/24", is_range),
    ("ip_or_cidr", "an IP address or an address range", |text| is_address(text) || is_range(text)),
    ("mac_addr", "a MAC address", |text| MAC.is_match(text)),
    ("dns_name", "a DNS name", is_dns_name),
    ("rel_dns_name", "a DNS name with no dot at its end", |text| is_dns_name(text) && !text.ends_with('.')),
    ("dns_domain", "a DNS name with a dot at its end", |text| {
        text.is_empty() || is_dns_name(text) && text.ends_with('.')
    }),
    ("iso_8601", "an ISO 8601 time", is_time),
    ("expiration", "an ISO 8601 time", |text| text.is_empty() || is_time(text.trim())),
    ("json_string", "JSON text", |text| text.is_empty() || serde_json::from_str::<IgnoredAny>(text).is_ok()),
    ("cron_expression", "a cron expression", |text| text.is_empty() || is_cron(text)),
    ("timezone", "a time zone such as Europe/Paris", |text| text.is_empty() || ZONE.is_match(text)),
];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static MAC: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^([0-9a-f]{1,2}([:-][0-9a-f]{1,2}){5}|[0-9a-f]{1,4}([:.-][0-9a-f]{1,4}){2}|[0-9a-f]{6}[:-]?[0-9a-f]{6})$",
    )
});
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    let clock = r"[T ]([01]\d|2[0-3])(:?[0-5]\d(:?[0-5]\d([.,]\d+)?)?)?(Z|[+-]\d\d(:?\d\d)?)?";
    pattern(&format!(
        r"^\d{{4}}(-(0?[1-9]|1[0-2])|(-(0?[1-9]|1[0-2])-|0[1-9]|1[0-2])(0?[1-9]|[12]\d|3[01])({clock})?)?$"
    ))
});
static ZONE: LazyLock<Regex> = LazyLock::new(|| {
    let areas = "Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Brazil|Canada|Chile|Etc|\
                 Europe|Indian|Mexico|Pacific|US";
    pattern(&format!(r"^(({areas})(/[A-Z][\w+-]*){{1,2}}|[A-Z][A-Za-z0-9+-]+)$"))
});

fn is_address(text: &str) -> bool {
    text.parse::<IpAddr>().is_ok()
}

fn is_range(text: &str) -> bool {
    text.parse::<IpNet>().is_ok()
}

fn is_time(text: &str) -> bool {
    let date = text.get(..10).filter(|date| date.matches('-').count() == 2 && date.as_bytes()[7] == b'-');
    TIME.is_match(text) && date.is_none_or(|date| date.parse::<chrono::NaiveDate>().is_ok())
}

fn is_dns_name(text: &str) -> bool {
    let name = text.strip_suffix('.').unwrap_or(text);
    let is_label = |label: &str| {
        let is_plain = label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        (1..=63).contains(&label.len()) && is_plain && !label.starts_with('-') && !label.ends_with('-')
    };
    let ends_in_number = name.rsplit_once('.').is_some_and(|(_, last)| last.chars().all(|c| c.is_ascii_digit()));
    text.is_empty() || name.len() <= 255 && name.split('.').all(is_label) && !(text.ends_with('.') && ends_in_number)
}

fn is_cron(text: &str) -> bool {
    const HIGHEST: [u32; 7] = [59, 23, 31, 12, 7, 59, 2099];
    const ALIASES: [&str; 7] = ["@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"];
    let fields: Vec<&str> = text.split_whitespace().take(HIGHEST.len() + 1).collect();
    let fits = |(position, field): (usize, &&str)| {
        field.split([',', '-']).filter_map(|part| part.split(['/', '#']).next()).all(|part| match part.parse::<u32>() {
            Ok(number) => number <= HIGHEST[position],
            Err(_) => matches!(part, "*" | "?") || (2..=4).contains(&position) && (1..=3).contains(&part.len()),
        })
    };
    ALIASES.contains(&text) || (5..=7).contains(&fields.len()) && fields.iter().enumerate().all(fits)
}

fn bounds(low: Option<f64>, high: Option<f64>) -> String {
    match (low, high) {
        (Some(low), Some(high)) => format!("from {low} to {high}"),
        (Some(low), None) => format!("at least {low}"),
        (None, high) => format!("at most {}", high.unwrap_or_default()),
    }
}

fn as_number(value: &Value) -> Option<f64> {
    let number = python::number(value)?;
    number.as_f64().or(number.as_bool().map(f64::from))
}

impl Constraint {
    pub fn is_custom(&self) -> bool {
        matches!(self, Self::Custom(_))
    }

    /// A range or a length, from the bounds as a template writes them.
    pub fn between(low: Option<Value>, high: Option<Value>, measure: Measure) -> Result<Self, String> {
        let bound = |value: Option<Value>| match value.filter(|value| !value.is_null()) {
            Some(value)
                if measure == Measure::Length && python::number(&value).is_some_and(|number| number.is_f64()) =>
            {
                Err("a length must be a whole number")
            }
            Some(value) => as_number(&value).map(Some).ok_or("a bound must be a number"),
            None => Ok(None),
        };
        match (bound(low)?, bound(high)?) {
            (None, None) => Err("it needs a minimum or a maximum".into()),
            (low, high) => {
                Ok(if measure == Measure::Length { Self::Length(low, high) } else { Self::Range(low, high) })
            }
        }
    }

    pub fn modulo(step: Option<Value>, offset: Option<Value>) -> Result<Self, String> {
        let whole = |value: Option<Value>| as_number(&value?).filter(|number| number.fract() == 0.0);
        let (step, offset) = whole(step).zip(whole(offset)).ok_or("`step` and `offset` must be whole numbers")?;
        if offset.abs() >= step.abs() || step * offset < 0.0 {
            return Err("`offset` must lie between 0 and `step`, and `step` must not be 0".into());
        }
        Ok(Self::Modulo { step, offset })
    }

    /// A Python regular expression.
    pub fn pattern(reader: &Reader, text: &str) -> Result<Self, String> {
        if text.len() > limits::PATTERN_BYTES {
            return Err(format!("a pattern may have at most {} bytes", limits::PATTERN_BYTES));
        }
        let pattern = from_python(text)?;
        let bytes = crate::pattern::compiled_bytes(&pattern).min(limits::COMPILED_PATTERN_BYTES);
        reader.pattern_bytes.set(reader.pattern_bytes.get() + bytes.max(limits::PATTERN_BYTES));
        if reader.pattern_bytes.get() > limits::ALL_COMPILED_PATTERN_BYTES {
            let mebibytes = limits::ALL_COMPILED_PATTERN_BYTES >> 20;
            return Err(format!("the template's patterns take more than {mebibytes} MiB once compiled"));
        }
        crate::pattern::compile(&pattern)
            .map(|regex| Self::Pattern(regex, text.to_owned()))
            .map_err(|fault| format!("the pattern is not valid: {fault}"))
    }

    pub fn applies_to(&self, wanted: Type) -> bool {
        match self {
            Self::Range(..) | Self::Modulo { .. } => matches!(wanted, Type::Number | Type::Integer),
            Self::Length(..) => matches!(wanted, Type::String | Type::List | Type::Map),
            Self::Pattern(..) => wanted == Type::String,
            Self::Values(_) | Self::Custom(_) => wanted != Type::Map,
        }
    }

    /// What it asks, to follow "must".
    pub fn demand(&self) -> String {
        match self {
            Self::Range(low, high) => format!("be {}", bounds(*low, *high)),
            Self::Length(low, high) => format!(
                "have a length {}{}",
                if low.is_some() && high.is_some() { "" } else { "of " },
                bounds(*low, *high)
            ),
            Self::Modulo { step, offset } => format!("be {offset} plus a multiple of {step}"),
            Self::Values(values) => format!("be {}", one_of(&values.iter().map(python::text).collect::<Vec<_>>())),
            Self::Pattern(_, text) => format!("match `{text}`"),
            Self::Custom(name) => match FORMATS.iter().find(|(known, ..)| known == name) {
                Some((_, what, _)) => format!("be {what}"),
                None => format!("name a {}", name.replace('.', " ")),
            },
        }
    }

    /// Whether a value of type `wanted`, not yet converted, meets it; or why that cannot be told. Neither the
    /// reason nor [`Self::demand`] quotes the value.
    pub fn admits(&self, value: &Value, wanted: Type) -> Result<bool, String> {
        let within = |number: f64, low: Option<f64>, high: Option<f64>| {
            low.is_none_or(|low| low <= number) && high.is_none_or(|high| number <= high)
        };
        let text = || value.as_str().ok_or("must be text to be checked; put it in quotes");
        Ok(match self {
            Self::Range(low, high) => within(as_number(value).ok_or("must be a number")?, *low, *high),
            Self::Modulo { step, offset } => (as_number(value).ok_or("must be a number")? - offset) % step == 0.0,
            Self::Length(low, high) => {
                let length = match value {
                    Value::Array(items) => items.len(),
                    Value::Object(entries) => entries.len(),
                    _ => text()?.chars().count(),
                };
                within(length as f64, *low, *high)
            }
            Self::Values(allowed) => match value {
                Value::Array(items) => {
                    let allowed: HashSet<String> = allowed.iter().map(python::identity).collect();
                    items.iter().all(|item| allowed.contains(&python::identity(item)))
                }
                _ => {
                    let allowed: Result<Vec<_>, _> = allowed.iter().map(|other| wanted.parameter(other)).collect();
                    let allowed = allowed.map_err(|reason| format!("has an allowed value that {reason}"))?;
                    let value = python::identity(&wanted.parameter(value)?);
                    allowed.iter().any(|other| python::identity(other) == value)
                }
            },
            // As in Heat, the first match must reach the end, so `db|db2` refuses `db2`.
            Self::Pattern(regex, _) => {
                let text = text()?;
                let found = regex.find(text).map_err(|_| "takes too many steps to match against its pattern")?;
                found.is_some_and(|found| found.range() == (0..text.len()))
            }
            Self::Custom(name) => {
                let lookups = LOOKUPS
                    .iter()
                    .flat_map(|(service, kinds)| kinds.iter().map(move |kind| format!("{service}.{kind}")));
                match FORMATS.iter().find(|(known, ..)| known == name) {
                    Some((.., test)) => value.as_str().is_some_and(test),
                    None if lookups.clone().any(|known| known == *name) => true,
                    None => {
                        let names = lookups.chain(FORMATS.iter().map(|(name, ..)| (*name).to_owned()));
                        return Err(format!("has the unknown custom constraint `{name}`{}", did_you_mean(name, names)));
                    }
                }
            }
        })
    }
}

/// Respells what Python and Rust read differently: `\Z`, `\<`, `{,n}`, and `[`, `&` and `~` within a class.
fn from_python(pattern: &str) -> Result<String, String> {
    let mut rust = String::new();
    let mut chars = pattern.chars().peekable();
    // The length of `rust` where the open class's members start.
    let mut class: Option<usize> = None;
    while let Some(c) = chars.next() {
        match (c, class) {
            ('\\', _) => match chars.next() {
                Some('Z') if class.is_none() => rust.push_str("\\z"),
                Some(letter) if letter.is_ascii_alphabetic() && !"AbBdDsSwWafnrtvxuU".contains(letter) => {
                    return Err(format!("a pattern is Python's, which has no `\\{letter}`"));
                }
                Some(plain) if !plain.is_ascii_alphanumeric() => rust.push_str(&regex::escape(&plain.to_string())),
                other => rust.extend(std::iter::once('\\').chain(other)),
            },
            ('<', None)
                if rust.ends_with("(?") && !rust.ends_with("\\(?") && !matches!(chars.peek(), Some('=' | '!')) =>
            {
                return Err("a pattern is Python's, which names a group with `(?P<name>`".into());
            }
            ('[', None) => {
                rust.extend(std::iter::once('[').chain(chars.next_if_eq(&'^')));
                class = Some(rust.len());
            }
            (']', Some(start)) if rust.len() > start => {
                rust.push(c);
                class = None;
            }
            ('[' | ']' | '&' | '~', Some(_)) => rust.extend(['\\', c]),
            // Rust takes `--` for a difference of sets.
            ('-', Some(_)) if rust.ends_with('-') && !rust.ends_with("\\-") => rust.push_str("\\-"),
            ('{', None) if chars.peek() == Some(&',') => rust.push_str("{0"),
            _ => rust.push(c),
        }
    }
    Ok(rust)
}
