//! `clouds.yaml`, `secure.yaml` and `clouds-public.yaml`.

use std::{collections::BTreeMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::Value;
use serde_saphyr::{Location, Spanned};

use super::{Mistake, Place, Setting, Settings, Source};

/// Settings whose value is taken as the text that was written: a project id or a password may look like a number.
const TEXT_PREFIXES: [&str; 7] = ["auth_", "user", "project_", "tenant_", "domain_", "default_domain", "application_"];
const TEXT_NAMES: [&str; 9] = [
    "password",
    "passcode",
    "token",
    "access_token",
    "region_name",
    "trust_id",
    "client_id",
    "client_secret",
    "identity_provider",
];

/// The values and the text in a file, with its aliases expanded. An entry has some thirty values, and the library's own
/// limits let a few lines keep a core busy for seconds.
const NODES: usize = 10_000;
const EXPANDED_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(expecting = "a clouds.yaml, with its entries under `clouds:`")]
struct File {
    clouds: Option<BTreeMap<String, Option<Entry>>>,
    #[serde(rename = "public-clouds")]
    profiles: Option<BTreeMap<String, Option<Entry>>>,
}

#[derive(Default)]
struct Entry {
    settings: Vec<(String, String, Location)>,
    regions: Vec<(String, Entry)>,
}

/// An item of `regions`, which is a name, or a name with `values`; or a list of those.
#[derive(Default)]
struct Regions(Vec<(String, Entry)>);

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entry::default())
    }
}

impl<'de> Visitor<'de> for Entry {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map of settings")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(key) = map.next_key::<Spanned<String>>()? {
            let name = key.value.replace('-', "_");
            let value = match name.as_str() {
                "auth" => {
                    self.settings.extend(map.next_value::<Option<Entry>>()?.unwrap_or_default().settings);
                    continue;
                }
                "cache" => map.next_value::<IgnoredAny>().map(|_| None)?,
                "regions" => {
                    self.regions = map.next_value::<Option<Regions>>()?.unwrap_or_default().0;
                    continue;
                }
                "auth_methods" => match map.next_value()? {
                    Value::Array(methods) => Some(methods.iter().filter_map(text).collect::<Vec<_>>().join(",")),
                    other => text(&other),
                },
                name if TEXT_NAMES.contains(&name) || TEXT_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => {
                    map.next_value()?
                }
                _ => text(&map.next_value()?),
            };
            self.settings.extend(value.map(|value| (name, value, key.referenced)));
        }
        Ok(self)
    }
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

impl<'de> Deserialize<'de> for Regions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Regions::default())
    }
}

impl<'de> Visitor<'de> for Regions {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a region's name, or a map with `name` and `values`")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Self, E> {
        Ok(Self(vec![(name.to_owned(), Entry::default())]))
    }

    fn visit_u64<E: de::Error>(self, name: u64) -> Result<Self, E> {
        self.visit_str(&name.to_string())
    }

    fn visit_i64<E: de::Error>(self, name: i64) -> Result<Self, E> {
        self.visit_str(&name.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self(regions)) = items.next_element()? {
            self.0.extend(regions);
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        let (mut name, mut values) = (None, None);
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                "name" => name = Some(map.next_value::<String>()?),
                "values" => values = map.next_value::<Option<Entry>>()?,
                _ => return Err(de::Error::unknown_field(&key, &["name", "values"])),
            }
        }
        Ok(Self(vec![(name.ok_or_else(|| de::Error::missing_field("name"))?, values.unwrap_or_default())]))
    }
}

/// One entry or profile.
#[derive(Default)]
pub(super) struct Cloud {
    pub settings: Settings,
    /// Each region's name, and the settings that hold there.
    pub regions: Vec<(String, Settings)>,
}

impl Cloud {
    /// This with another's settings laid over it.
    pub fn overlaid(mut self, over: Self) -> Self {
        self.settings.extend(over.settings);
        Self { settings: self.settings, regions: if over.regions.is_empty() { self.regions } else { over.regions } }
    }
}

/// What a file has under `clouds` and under `public-clouds`, by name.
pub(super) struct Contents {
    pub entries: BTreeMap<String, Cloud>,
    pub profiles: BTreeMap<String, Cloud>,
}

pub(super) fn read(source: Source<'_>) -> Result<Contents, Mistake> {
    source.check_size()?;
    let place = |location: Option<Location>| Place {
        file: source.name.to_owned(),
        position: location.map(|location| (location.line(), location.column())),
    };
    let budget = serde_saphyr::budget! { max_nodes: NODES, max_total_scalar_bytes: EXPANDED_BYTES };
    // A snippet would quote the lines around a mistake, and one of them may hold a password.
    let options = serde_saphyr::options! { with_snippet: false, budget: budget };
    let file: Option<File> = serde_saphyr::from_str_with_options(source.text, options).map_err(|error| {
        let message = error.to_string();
        let cause = message.split(" at line ").next().unwrap_or_default();
        let is_excess = error.budget_breach().is_some() || cause.contains("limit exceeded");
        let cause = if is_excess { "it nests too deeply, or its aliases expand too far" } else { cause };
        place(error.location()).mistake(format!("not a valid clouds.yaml: {cause}"))
    })?;
    let settings = |found: Vec<(String, String, Location)>| -> Settings {
        found.into_iter().map(|(name, value, at)| (name, Setting { value, place: place(Some(at)) })).collect()
    };
    let cloud = |entry: Entry| Cloud {
        settings: settings(entry.settings),
        regions: entry.regions.into_iter().map(|(name, values)| (name, settings(values.settings))).collect(),
    };
    let clouds = |section: Option<BTreeMap<String, Option<Entry>>>| {
        section.into_iter().flatten().map(|(name, entry)| (name, cloud(entry.unwrap_or_default()))).collect()
    };
    let (entries, profiles) = file.map(|file| (file.clouds, file.profiles)).unwrap_or_default();
    Ok(Contents { entries: clouds(entries), profiles: clouds(profiles) })
}
