//! `find_flavor` and `find_image`: choices that the planner makes from a cloud's catalog.

use serde_json::Value;
use topology::{Choice, Expr, FlavorNeed, ImageNeed, Need};

use crate::did_you_mean;
use crate::expression::{NULL, entries, flag, is_unknown, items};
use crate::units::{Dimension, MIB};

/// `[provider, vcpus, ram, pinned]`, or a map with those keys. The provider and `pinned` are optional, and `ram` is
/// in megabytes unless it has a unit.
pub fn find_flavor(call: &Expr) -> Result<Expr, String> {
    if is_unknown(call) {
        return Ok(Expr::Unknown);
    }
    let starts_with_cores = |all: &[Expr]| all.first().and_then(Expr::constant).is_some_and(|v| number(&v).is_some());
    let [provider, vcpus, ram, pinned] =
        arguments("find_flavor", call, ["provider", "vcpus", "ram", "pinned"], starts_with_cores)?;
    let vcpus = vcpus.constant().as_ref().and_then(number).filter(|count| count.fract() == 0.0 && *count >= 1.0);
    let vcpus = vcpus.ok_or("find_flavor: `vcpus` must be a whole number, 1 or more")?;
    let ram = ram.constant().unwrap_or_default();
    let ram_mib = match (number(&ram), ram.as_str()) {
        (Some(megabytes), _) => megabytes,
        (_, Some(text)) => Dimension::Size.parse(text).map_err(|reason| format!("find_flavor: `ram` {reason}"))? / MIB,
        _ => return Err("find_flavor: `ram` must be a number of megabytes, or a size such as `4 GiB`".into()),
    };
    let pinned = if pinned == NULL { Some(false) } else { pinned.constant().as_ref().and_then(flag) };
    let pinned = pinned.ok_or("find_flavor: `pinned` must be true or false")?;
    let need = FlavorNeed { vcpus: vcpus as u32, ram_mib: ram_mib.ceil() as u64, pinned, ..FlavorNeed::default() };
    choice(Need::NearestFlavor(need), &provider)
}

/// `[provider, os]` or `[provider, name, version]`, or a map with the keys `provider`, `os` and `version`. The
/// provider is optional, and `os` is a `std::OS`, a map with its `name` and `version`, or a distribution's name.
pub fn find_image(call: &Expr) -> Result<Expr, String> {
    if is_unknown(call) {
        return Ok(Expr::Unknown);
    }
    let is_version =
        |value: Value| value.is_number() || value.as_str().is_some_and(|v| v.starts_with(char::is_numeric));
    let starts_with_system =
        |all: &[Expr]| all.len() == 1 || all.len() == 2 && all[1].constant().is_some_and(is_version);
    let call = match entries(call) {
        Some(keys) => Expr::map(keys.into_iter().map(|(k, value)| (if k == "name" { "os".into() } else { k }, value))),
        None => call.clone(),
    };
    let [provider, mut system, mut version] =
        arguments("find_image", &call, ["provider", "os", "version"], starts_with_system)?;
    if entries(&system).is_some() {
        [system, version] = arguments("find_image's os", &system, ["name", "version"], |_| false)?;
    }
    let distribution = name(&system).ok_or("find_image: the operating system needs a name")?;
    let version = version_text(&version.constant().ok_or("find_image: the version cannot depend on a resource")?)?;
    choice(Need::PublicImage(ImageNeed { distribution: Some(distribution), version, ..Default::default() }), &provider)
}

/// A version as text; nothing for none, or for 0, which stands for any.
pub(super) fn version_text(version: &Value) -> Result<Option<String>, String> {
    match version {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.clone()).filter(|text| text != "0" && !text.is_empty())),
        Value::Number(number) if number.to_string().ends_with(".1") => {
            Err(format!("YAML reads the versions {number} and {number}0 alike; put the version in quotes"))
        }
        Value::Number(number) => Ok(Some(number.to_string()).filter(|text| text != "0")),
        _ => Err("a version is text or a number".into()),
    }
}

/// The arguments in the order of `names`. `lacks_first` tells whether a list leaves out the first of them.
fn arguments<const N: usize>(
    function: &str,
    call: &Expr,
    names: [&str; N],
    lacks_first: impl Fn(&[Expr]) -> bool,
) -> Result<[Expr; N], String> {
    let mut found = [NULL; N];
    if let Some(keyed) = entries(call) {
        for (key, value) in keyed {
            let index = names.iter().position(|name| *name == key);
            found[index.ok_or_else(|| format!("{function} takes no `{key}`{}", did_you_mean(&key, names)))?] = value;
        }
        return Ok(found);
    }
    let listed = items(call).unwrap_or_else(|| vec![call.clone()]);
    let first = usize::from(lacks_first(&listed));
    if first + listed.len() > N {
        return Err(format!("{function} takes [{}]", names.join(", ")));
    }
    found[first..first + listed.len()].clone_from_slice(&listed);
    Ok(found)
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|n: &f64| n.is_finite() && *n >= 0.0)
}

/// A name, or the path of the entity that is referred to.
fn name(expr: &Expr) -> Option<String> {
    match expr {
        Expr::Attribute { resource, .. } => Some(resource.clone()),
        _ => expr.constant()?.as_str().map(str::to_owned),
    }
}

fn choice(need: Need, provider: &Expr) -> Result<Expr, String> {
    let cloud = name(provider);
    if cloud.is_none() && *provider != NULL {
        return Err("the provider must be an openstack::Provider, or the name of a stored cloud".into());
    }
    Ok(Expr::Choice(Box::new(Choice { need, cloud, chosen: None })))
}
