//! `clouds.yaml` and `secure.yaml`.

use std::{collections::BTreeMap, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::Value;
use serde_saphyr::{Location, Spanned};

use super::{Place, Problem, Setting, Settings, Source};

/// Settings whose value is taken as the text that was written: a project id or a password may look like a number.
const TEXT_PREFIXES: [&str; 7] = ["auth_", "user", "project_", "tenant_", "domain_", "default_domain", "application_"];
const TEXT_NAMES: [&str; 3] = ["password", "token", "region_name"];

/// The values and the text in a file, with its aliases expanded. An entry has some thirty values, and the library's own
/// limits let a few lines keep a core busy for seconds.
const NODES: usize = 10_000;
const EXPANDED_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(expecting = "a clouds.yaml, with its entries under `clouds:`")]
struct File {
    clouds: Option<BTreeMap<String, Option<Entry>>>,
}

#[derive(Default)]
struct Entry(Vec<(String, String, Location)>);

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
                    self.0.extend(map.next_value::<Option<Entry>>()?.unwrap_or_default().0);
                    continue;
                }
                "cache" => map.next_value::<IgnoredAny>().map(|_| None)?,
                "regions" => only_region(&map.next_value()?),
                name if TEXT_NAMES.contains(&name) || TEXT_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) => {
                    map.next_value()?
                }
                _ => text(&map.next_value()?),
            };
            self.0.extend(value.map(|value| (name, value, key.referenced)));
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

/// A list of several regions chooses none: the login then asks for a choice.
fn only_region(regions: &Value) -> Option<String> {
    match regions.as_array().map(Vec::as_slice) {
        Some([only]) => text(only.get("name").unwrap_or(only)),
        Some(_) => None,
        None => text(regions),
    }
}

/// The settings of each entry.
pub(super) fn read(source: Source<'_>) -> Result<BTreeMap<String, Settings>, Problem> {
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
        place(error.location()).problem(format!("not a valid clouds.yaml: {cause}"))
    })?;
    let settings = |entry: Option<Entry>| {
        let found = entry.unwrap_or_default().0.into_iter();
        found.map(|(name, value, location)| (name, Setting { value, place: place(Some(location)) })).collect()
    };
    Ok(file.and_then(|file| file.clouds).into_iter().flatten().map(|(name, entry)| (name, settings(entry))).collect())
}
