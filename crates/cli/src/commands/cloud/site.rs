//! Site settings as options.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Map, Value, json};
use shared_models::SiteSettings;

use crate::{
    arguments::{self, Destination},
    output,
};

/// How machines are set up on a cloud unless a template says otherwise.
#[derive(clap::Args)]
#[command(next_help_heading = "Site settings")]
pub struct SiteOptions {
    /// Read settings from a YAML or JSON file; the other options override it
    #[arg(long, value_name = "FILE")]
    site: Option<PathBuf>,
    /// Put machines on this existing network, with no router of their own
    #[arg(long, value_name = "NAME_OR_ID")]
    network: Option<String>,
    /// The address range of a provision's own network
    #[arg(long)]
    cidr: Option<String>,
    /// The name servers of a provision's own network
    #[arg(long, visible_alias = "dns-server", value_name = "ADDRESS", value_delimiter = ',')]
    dns_servers: Option<Vec<String>>,
    /// The network that floating addresses come from
    #[arg(long, value_name = "NAME_OR_ID")]
    external_network: Option<String>,
    /// Which machines get a floating address
    #[arg(long, value_parser = ["all", "one", "none"])]
    floating_ips: Option<String>,
    /// The address ranges that may reach SSH
    #[arg(long, visible_alias = "ssh-source", value_name = "CIDR", value_delimiter = ',')]
    ssh_sources: Option<Vec<String>>,
    /// The availability zone
    #[arg(long)]
    zone: Option<String>,
    /// The image for an operating system: "debian 12=Debian Bookworm"
    #[arg(long = "system", value_name = "SYSTEM=IMAGE", value_parser = arguments::pair)]
    system_images: Vec<(String, String)>,
    /// The login user for an operating system: debian=admin
    #[arg(long = "system-user", value_name = "SYSTEM=USER", value_parser = arguments::pair)]
    system_users: Vec<(String, String)>,
    /// The flavor for another cloud's machine size: t2.small=m1.small
    #[arg(long = "flavor-alias", value_name = "NAME=FLAVOR", value_parser = arguments::pair)]
    flavor_aliases: Vec<(String, String)>,
    /// Flavors never to choose; * stands for any text
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    excluded_flavors: Option<Vec<String>>,
    /// The GPUs of flavors that do not tell them: "g1.*=2:A100"
    #[arg(long = "gpu-flavor", value_name = "PATTERN=COUNT[:MODEL]", value_parser = gpu_flavor)]
    gpu_flavors: Vec<(String, Value)>,
    /// A host that SSH goes through
    #[arg(long, value_name = "USER@ADDRESS[:PORT]", value_parser = arguments::destination, requires = "jump_key")]
    jump_host: Option<Destination>,
    /// The stored key pair that logs in to the jump host
    #[arg(long, value_name = "NAME", requires = "jump_host")]
    jump_key: Option<String>,
    /// An http, https, socks5 or socks5h proxy for the cloud's APIs
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
    /// Let the project's members use Heat's API on this cloud with their Keystone tokens, and so with its credentials
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    heat_keystone_tokens: Option<bool>,
}

impl SiteOptions {
    /// The settings of a new cloud.
    pub fn settings(&self) -> Result<SiteSettings> {
        SiteSettings::default().patched(&self.patch(&[])?).map_err(|reason| anyhow!("wrong site settings: {reason}"))
    }

    /// The options as a JSON merge patch, in which the settings at the `unset` paths are null.
    pub fn patch(&self, unset: &[Vec<String>]) -> Result<Map<String, Value>> {
        let mut patch = match &self.site {
            Some(path) => template::parse_parameters(&path.to_string_lossy(), &output::read_bytes(path)?)
                .map_err(|fault| anyhow!("{}:{}:{}: {}", fault.file, fault.line, fault.column, fault.message))
                .context("the site settings must be a YAML or JSON map")?,
            None => Map::new(),
        };
        for path in unset {
            set(&mut patch, &Vec::from_iter(path.iter().map(String::as_str)), Value::Null);
        }
        let jump_host = self.jump_host.as_ref().map(|Destination { user, address, port }| {
            json!({"user": user, "address": address, "port": port, "keyPair": self.jump_key})
        });
        let given = [
            ("network", json!(self.network)),
            ("cidr", json!(self.cidr)),
            ("dnsServers", json!(self.dns_servers)),
            ("externalNetwork", json!(self.external_network)),
            ("floatingIps", json!(self.floating_ips)),
            ("sshSources", json!(self.ssh_sources)),
            ("zone", json!(self.zone)),
            ("excludedFlavors", json!(self.excluded_flavors)),
            ("jumpHost", json!(jump_host)),
            ("proxy", json!(self.proxy)),
            ("heatKeystoneTokens", json!(self.heat_keystone_tokens)),
        ];
        patch.extend(given.into_iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.into(), value)));
        for (field, pairs) in [("image", &self.system_images), ("user", &self.system_users)] {
            pairs.iter().for_each(|(system, value)| set(&mut patch, &["systems", system, field], json!(value)));
        }
        self.flavor_aliases
            .iter()
            .for_each(|(alias, flavor)| set(&mut patch, &["flavorAliases", alias], json!(flavor)));
        for (pattern, gpus) in &self.gpu_flavors {
            set(&mut patch, &["gpuFlavors", pattern], gpus.clone());
        }
        // A merge patch cannot both empty a map and put something in it. A jump host is always given whole.
        let whole = json!(patch);
        let is_refilled = |path: &&Vec<String>| path.iter().fold(&whole, |value, key| &value[key]).is_object();
        if let Some(path) = unset.iter().filter(|path| **path != ["jumpHost"]).find(is_refilled) {
            bail!("{} is both unset and set; do that in two commands", path.join("."));
        }
        Ok(patch)
    }
}

fn gpu_flavor(text: &str) -> Result<(String, Value), String> {
    let (pattern, gpus) = arguments::pair(text)?;
    let (count, model) = gpus.split_once(':').map_or((&*gpus, None), |(count, model)| (count, Some(model)));
    let count: u32 = count.parse().map_err(|_| format!("`{count}` is not a number of GPUs"))?;
    Ok((pattern, json!({"count": count, "model": model})))
}

/// Where in the settings each name of `--unset` is. One that names nothing there is refused.
pub fn paths(settings: &SiteSettings, names: &[String]) -> Result<Vec<Vec<String>>> {
    let settings = json!(settings);
    let mut paths = Vec::new();
    for name in names {
        let path = path_of(&settings, name.strip_prefix("site.").unwrap_or(name));
        paths.push(path.with_context(|| format!("--unset {name} names no setting; `runnel cloud show` lists them"))?);
    }
    // Where a setting and a part of it are both named, the whole comes last and so prevails.
    paths.sort_by_key(|path| std::cmp::Reverse(path.len()));
    Ok(paths)
}

/// An entry's own name may have dots, as `t2.small` and `ubuntu 24.04` do, so the settings decide where to split.
fn path_of(settings: &Value, name: &str) -> Option<Vec<String>> {
    let Some((setting, rest)) = name.split_once('.') else {
        let setting = camel_case(name);
        return settings.get(&setting).is_some().then(|| vec![setting]);
    };
    let setting = camel_case(setting);
    let entries = settings.get(&setting)?;
    let entry = if setting == "jumpHost" { camel_case(rest) } else { rest.to_owned() };
    if entries.get(&entry).is_some() {
        return Some(vec![setting, entry]);
    }
    let (entry, field) = rest.rsplit_once('.')?;
    entries.get(entry)?.get(field).is_some().then(|| vec![setting, entry.to_owned(), field.to_owned()])
}

fn set(map: &mut Map<String, Value>, path: &[&str], value: Value) {
    let Some((&first, rest)) = path.split_first() else { return };
    let slot = map.entry(first).or_insert(Value::Null);
    if rest.is_empty() {
        *slot = value;
    } else {
        let mut inner = slot.as_object().cloned().unwrap_or_default();
        set(&mut inner, rest, value);
        *slot = inner.into();
    }
}

/// `--unset` takes an option's spelling as well as the API's.
fn camel_case(name: &str) -> String {
    let mut words = name.split(['-', '_']);
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |text, word| {
        let mut letters = word.chars();
        text + &letters.next().map(|initial| initial.to_uppercase().to_string()).unwrap_or_default() + letters.as_str()
    })
}
