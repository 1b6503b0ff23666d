//! Reads the credentials files that OpenStack's own tools use. It opens no file and runs nothing.

mod interpret;
mod openrc;
#[cfg(test)]
mod tests;
mod yaml;

use std::{collections::BTreeMap, fmt};

use self::{interpret::interpret, yaml::Cloud};
use crate::CloudLogin;

/// The size of a credentials file.
const FILE_BYTES: usize = 256 << 10;

/// A file's name, for messages, and its text.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

impl Source<'_> {
    fn check_size(self) -> Result<(), Mistake> {
        let file = Place { file: self.name.to_owned(), position: None };
        let excess = || file.mistake(format!("a credentials file has at most {} KiB", FILE_BYTES >> 10));
        if self.text.len() > FILE_BYTES { Err(excess()) } else { Ok(()) }
    }
}

/// A place in a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    /// The line and the column, counted from 1.
    pub position: Option<(u64, u64)>,
}

impl Place {
    fn mistake(&self, message: impl Into<String>) -> Mistake {
        Mistake { place: self.clone(), message: message.into() }
    }
}

/// Something wrong with a file. It never quotes a secret.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mistake {
    pub place: Place,
    pub message: String,
}

impl fmt::Display for Mistake {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place.position {
            Some((line, column)) => write!(formatter, "{}:{line}:{column}: {}", self.place.file, self.message),
            None => write!(formatter, "{}: {}", self.place.file, self.message),
        }
    }
}

impl std::error::Error for Mistake {}

/// One set of credentials as a file gives it. The secret may be missing: Horizon leaves passwords out.
#[derive(Debug)]
pub struct Imported {
    pub login: CloudLogin,
    /// The paths of the PEM files that belong in the login's fields of the same names.
    pub ca_certificate: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub warnings: Vec<Mistake>,
}

/// The settings of one cloud under their `clouds.yaml` names, with `auth` flattened into the rest.
type Settings = BTreeMap<String, Setting>;

struct Setting {
    value: String,
    place: Place,
}

/// Whether the text is a shell script rather than YAML or JSON.
pub fn is_openrc(text: &str) -> bool {
    openrc::assigns_a_setting(user_text::without_bom(text))
}

/// The names of the entries of a `clouds.yaml`.
pub fn entries(source: Source<'_>) -> Result<Vec<String>, Mistake> {
    Ok(yaml::read(source)?.entries.into_keys().collect())
}

/// What is to be read beside a credentials file, and which part of it.
#[derive(Clone, Copy, Default)]
pub struct Selection<'a> {
    /// A `secure.yaml`, whose entry of the same name is laid over the file's.
    pub secure: Option<Source<'a>>,
    /// A `clouds-public.yaml`, whose profile lies under an entry that names it.
    pub profiles: Option<Source<'a>>,
    /// It need not be named if there is only one.
    pub entry: Option<&'a str>,
    /// In place of the file's.
    pub region: Option<&'a str>,
}

/// As [`import_selection`], with no profiles and the file's own region.
pub fn import(source: Source<'_>, secure: Option<Source<'_>>, entry: Option<&str>) -> Result<Imported, Mistake> {
    import_selection(source, Selection { secure, entry, ..Selection::default() })
}

/// Reads an openrc, or one entry of a `clouds.yaml`.
pub fn import_selection(source: Source<'_>, selection: Selection<'_>) -> Result<Imported, Mistake> {
    let file = Place { file: source.name.to_owned(), position: None };
    let mut warnings = Vec::new();
    let cloud = if is_openrc(source.text) {
        if selection.entry.is_some() || selection.secure.is_some() {
            return Err(file.mistake("this is an openrc, which has no entries and takes no secure.yaml"));
        }
        let settings;
        (settings, warnings) = openrc::read(source)?;
        Cloud { settings, regions: Vec::new() }
    } else {
        with_profile(entry(source, selection, &file)?, selection.profiles, &mut warnings)?
    };
    interpret(in_region(cloud, selection.region, &file)?, &file, warnings)
}

fn entry(source: Source<'_>, selection: Selection<'_>, file: &Place) -> Result<Cloud, Mistake> {
    let mut clouds = yaml::read(source)?.entries;
    let names = clouds.keys().cloned().collect::<Vec<_>>();
    let name = match (selection.entry, names.as_slice()) {
        (_, []) => return Err(file.mistake("found neither entries under `clouds:` nor an openrc's OS_ variables")),
        (Some(name), _) => name,
        (None, [only]) => only,
        (None, _) => return Err(file.mistake(format!("there are several entries; choose one of {}", names.join(", ")))),
    };
    let unknown = || file.mistake(format!("there is no entry `{name}`; choose one of {}", names.join(", ")));
    let cloud = clouds.remove(name).ok_or_else(unknown)?;
    let secure = selection.secure.map(yaml::read).transpose()?;
    Ok(cloud.overlaid(secure.and_then(|mut secure| secure.entries.remove(name)).unwrap_or_default()))
}

fn with_profile(mut cloud: Cloud, profiles: Option<Source<'_>>, warnings: &mut Vec<Mistake>) -> Result<Cloud, Mistake> {
    let named = cloud.settings.remove("profile").or(cloud.settings.remove("cloud"));
    let Some(Setting { value: name, place }) = named.filter(|named| !named.value.is_empty()) else { return Ok(cloud) };
    let profiles = profiles.map(yaml::read).transpose()?;
    if let Some(profile) = profiles.and_then(|mut file| file.profiles.remove(&name)) {
        return Ok(profile.overlaid(cloud));
    }
    let unknown = format!("no clouds-public.yaml has the profile `{name}`");
    if !cloud.settings.contains_key("auth_url") {
        return Err(place.mistake(format!("{unknown}; add that file, or the vendor's `auth_url`")));
    }
    warnings.push(place.mistake(format!("{unknown}, so only this entry's own settings are used")));
    Ok(cloud)
}

/// The settings that hold in the chosen region. A list of several chooses none: the login then asks for a choice.
fn in_region(cloud: Cloud, chosen: Option<&str>, file: &Place) -> Result<Settings, Mistake> {
    let Cloud { mut settings, regions } = cloud;
    let stated = settings.get("region_name").map(|stated| stated.value.as_str()).filter(|name| !name.is_empty());
    let only = regions.first().filter(|_| regions.len() == 1).map(|(name, _)| name.as_str());
    let Some(region) = chosen.or(stated).or(only).map(str::to_owned) else {
        let names_region = |setting: &Setting| setting.value.contains("{region_name}");
        if regions.iter().any(|(_, values)| !values.is_empty())
            || (regions.len() > 1 && settings.values().any(names_region))
        {
            let names: Vec<_> = regions.iter().map(|(name, _)| name.as_str()).collect();
            return Err(file.mistake(format!("the settings differ by region; choose one of {}", names.join(", "))));
        }
        return Ok(settings);
    };
    settings.extend(regions.into_iter().filter(|(name, _)| *name == region).flat_map(|(_, values)| values));
    settings.insert("region_name".into(), Setting { value: region, place: file.clone() });
    Ok(settings)
}
