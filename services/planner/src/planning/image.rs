//! Finding an image in a catalog, and the user who logs in to it.

use shared_models::{Image, SystemAlias};
use topology::ImageNeed;

use super::site::{Site, hint, listing};

/// An image, and why it was taken.
pub struct Found {
    pub image: Image,
    /// From the site settings.
    pub user: Option<String>,
    pub reason: String,
    pub warning: Option<String>,
}

impl Found {
    fn new(image: &Image, alias: Option<&SystemAlias>, reason: String) -> Self {
        Self { image: image.clone(), user: alias.and_then(|alias| alias.user.clone()), reason, warning: None }
    }
}

/// The newest image that meets a need: by the site settings, else by its tags, else by its name.
pub fn newest(site: &Site, need: &ImageNeed) -> Result<Found, String> {
    let wanted = describe(need);
    let alias = alias(site, need.distribution.as_deref(), need.version.as_deref());
    if let Some(reference) = alias.and_then(|alias| alias.image.as_deref()) {
        let images = site.catalog.images.iter().filter(|image| image.id == reference || image.name == reference);
        let unlisted = || site.catalog.unlisted_images.iter().find(|image| image.id == reference);
        let image = latest(images).or_else(unlisted).ok_or_else(|| {
            format!("the site settings of `{}` map {wanted} to the image `{reference}`, which it lacks", site.name)
        })?;
        return Ok(Found::new(image, alias, format!("the site settings map {wanted} to it")));
    }
    // A snapshot carries its source's tags along with somebody's data.
    let images = || site.catalog.images.iter().filter(|image| !image.snapshot);
    let tagged = || images().filter(|image| image.distribution.is_some() && meets(image, need));
    let for_anyone = latest(tagged().filter(|image| is_usual(image, need)));
    if let Some(image) = for_anyone.or_else(|| latest(tagged())) {
        return Ok(Found::new(image, alias, format!("it is the newest for {wanted}")));
    }
    let Some(image) = latest(images().filter(|image| image.distribution.is_none() && meets(image, need))) else {
        return Err(near_misses(site, need));
    };
    let warning = format!(
        "no image of `{}` is tagged as {wanted}, so `{}` was matched by its name; the site setting `systems` can name one",
        site.name, image.name
    );
    Ok(Found { warning: Some(warning), ..Found::new(image, alias, format!("its name suggests {wanted}")) })
}

/// `find_image`: the last updated public image that is tagged with exactly this system.
pub fn public(site: &Site, need: &ImageNeed) -> Result<Found, String> {
    let images = site.catalog.images.iter().filter(|image| image.public && !image.snapshot && is_tagged(image, need));
    // Of equals, `max_by_key` gives the last, and the first listed should win.
    let image = images.rev().max_by_key(|image| image.updated_at).ok_or_else(|| near_misses(site, need))?;
    let alias = alias(site, need.distribution.as_deref(), need.version.as_deref());
    Ok(Found::new(image, alias, format!("it is the last updated public image of {}", describe(need))))
}

/// The image with this name or id, or the one that the site settings map the name to.
pub fn named(site: &Site, reference: &str) -> Result<Found, String> {
    let images = &site.catalog.images;
    let alias = site.catalog.site.systems.iter().find(|(name, _)| name.eq_ignore_ascii_case(reference));
    let alias = alias.map(|(_, alias)| alias);
    let target = alias.and_then(|alias| alias.image.as_deref()).unwrap_or(reference);
    let unlisted = &site.catalog.unlisted_images;
    let mut found = Vec::from_iter(images.iter().chain(unlisted).find(|image| image.id == target));
    if found.is_empty() {
        found.extend(images.iter().filter(|image| image.name == target));
    }
    // Anyone can publish a community image, so one never takes a name from the site's or the project's own.
    let is_community = found.is_empty();
    if is_community {
        found.extend(unlisted.iter().filter(|image| !image.hidden && image.name == target));
    }
    match found[..] {
        [image] => {
            let warning = format!("`{target}` is a community image, which another project has published");
            let found = Found::new(image, alias, "the template names it".to_owned());
            Ok(Found { warning: is_community.then_some(warning), ..found })
        }
        [] if target.contains("://") => {
            Err(format!("`{}` has no image `{target}`; the site setting `systems` can map it to one", site.name))
        }
        [] => {
            let hint = hint(target, images.iter().map(|image| &image.name));
            Err(format!("`{}` has no image `{target}`{hint}", site.name))
        }
        _ => {
            let ids = listing(found.iter().map(|image| &image.id));
            Err(format!("`{}` has several images called `{target}`; give one's id: {ids}", site.name))
        }
    }
}

/// Whether the image's tags, or for want of them its name, fit the need.
pub fn meets(image: &Image, need: &ImageNeed) -> bool {
    let name = image.name.to_lowercase();
    let distribution = need.distribution.as_deref().is_none_or(|wanted| match &image.distribution {
        Some(tag) => canonical(tag) == canonical(wanted),
        None => [wanted.to_lowercase(), canonical(wanted)].iter().any(|word| name_has(&name, word)),
    });
    let version = need.version.as_deref().is_none_or(|wanted| match &image.version {
        Some(tag) => is_release_of(tag, wanted),
        None => versions_in(&name).any(|found| is_release_of(found, wanted) || found == wanted.replace('.', "")),
    });
    let architecture = match (&need.architecture, architecture(image)) {
        (Some(wanted), Some(found)) => canonical(wanted) == found,
        _ => true,
    };
    distribution && version && architecture && need.os_type.as_deref().is_none_or(|t| canonical(t) == os_type(image))
}

/// Whether the image is tagged with exactly this distribution and version.
pub fn is_tagged(image: &Image, need: &ImageNeed) -> bool {
    let same = |tag: &Option<String>, wanted: &Option<String>| {
        wanted.as_ref().is_none_or(|wanted| tag.as_ref().is_some_and(|tag| tag.eq_ignore_ascii_case(wanted)))
    };
    same(&image.distribution, &need.distribution) && same(&image.version, &need.version)
}

/// The user that the image's cloud-init gives the key to.
pub fn login_user(site: &Site, image: &Image) -> Option<String> {
    let name = image.name.to_lowercase();
    let distribution = image.distribution.as_deref().map(canonical);
    let usual = USERS.iter().find(|(known, _)| distribution.as_ref().map_or(name_has(&name, known), |d| d == known));
    let is_stream = usual.is_some_and(|(known, _)| *known == "centos") && is_centos_stream(image);
    let alias = alias(site, distribution.as_deref().or(usual.map(|(known, _)| *known)), image.version.as_deref());
    let stated = alias.and_then(|alias| alias.user.clone()).or_else(|| image.user.clone());
    stated.or_else(|| usual.map(|(_, user)| if is_stream { "cloud-user" } else { user }.to_owned()))
}

/// Glance's tag for CentOS Stream is plain `centos`. From version 9 there is no other CentOS.
fn is_centos_stream(image: &Image) -> bool {
    let (name, version) = (image.name.to_lowercase(), image.version.as_deref().unwrap_or_default().to_lowercase());
    let after_centos = name.split_once("centos").map_or("", |(_, rest)| rest);
    let major = versions_in(&version).chain(versions_in(after_centos)).next().and_then(|it| it.split('.').next());
    let is_late = major.and_then(|major| major.parse::<u32>().ok()).is_some_and(|major| (9..20).contains(&major));
    name.contains("stream") || version.contains("stream") || is_late
}

/// The default users of the distributions' own cloud images. A name is searched in this order.
const USERS: &[(&str, &str)] = &[
    ("ubuntu", "ubuntu"),
    ("debian", "debian"),
    ("fedora-coreos", "core"),
    ("coreos", "core"),
    ("flatcar", "core"),
    ("fedora", "fedora"),
    ("centos-stream", "cloud-user"),
    ("centosstream", "cloud-user"),
    ("centos", "centos"),
    ("rhel", "cloud-user"),
    ("rocky", "rocky"),
    ("almalinux", "almalinux"),
    ("opensuse", "opensuse"),
    ("sles", "sles"),
    ("arch", "arch"),
    ("alpine", "alpine"),
    ("freebsd", "freebsd"),
    ("cirros", "cirros"),
];

/// One spelling for each distribution and architecture.
fn canonical(word: &str) -> String {
    let word = word.trim().to_lowercase();
    let spelling = match word.as_str() {
        "redhat" | "red hat" => "rhel",
        "rockylinux" | "rocky linux" => "rocky",
        "centos stream" | "centos_stream" | "centosstream" => "centos-stream",
        "alma" => "almalinux",
        "archlinux" => "arch",
        "amd64" | "x64" | "x86-64" => "x86_64",
        "arm64" => "aarch64",
        other => other,
    };
    spelling.to_owned()
}

fn architecture(image: &Image) -> Option<String> {
    let name = image.name.to_lowercase();
    let named = ["x86_64", "amd64", "aarch64", "arm64", "ppc64le", "s390x"].into_iter().find(|a| name.contains(a));
    image.architecture.as_deref().or(named).map(canonical)
}

fn os_type(image: &Image) -> String {
    let is_windows = image.distribution.as_ref().unwrap_or(&image.name).to_lowercase().contains("windows");
    canonical(image.os_type.as_deref().unwrap_or(if is_windows { "windows" } else { "linux" }))
}

/// Whether the image is what someone would expect in the respects that the need leaves open.
fn is_usual(image: &Image, need: &ImageNeed) -> bool {
    (need.architecture.is_some() || architecture(image).is_none_or(|found| found == "x86_64"))
        && (need.os_type.is_some() || need.distribution.is_some() || os_type(image) == "linux")
}

/// Whether `word` stands in `name` with no letter next to it: `arch` is not in `aarch64`.
fn name_has(name: &str, word: &str) -> bool {
    name.match_indices(word).any(|(at, _)| {
        !name[..at].ends_with(char::is_alphabetic) && !name[at + word.len()..].starts_with(char::is_alphabetic)
    })
}

fn versions_in(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_ascii_digit() && c != '.').map(|part| part.trim_matches('.')).filter(|p| !p.is_empty())
}

/// Whether `version` is `wanted` or one of its point releases: 12.5 is a 12, and 20.10 is no 20.1.
fn is_release_of(version: &str, wanted: &str) -> bool {
    let (version, wanted) = (version.trim().to_lowercase(), wanted.trim().to_lowercase());
    let mut parts = version.split('.');
    wanted.split('.').all(|part| parts.next().unwrap_or("0") == part)
}

/// The site's entry for `debian 12`, or else that for `debian` unless its image is of another version.
fn alias<'a>(site: &'a Site, distribution: Option<&str>, version: Option<&str>) -> Option<&'a SystemAlias> {
    let systems = &site.catalog.site.systems;
    let entry = |key: &str| systems.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, alias)| alias);
    let Some(distribution) = distribution else { return entry("default").filter(|_| version.is_none()) };
    let Some(version) = version else { return entry(distribution) };
    let is_other_version = |alias: &SystemAlias| {
        let named = |image: &&Image| [&image.id, &image.name].into_iter().any(|r| Some(r) == alias.image.as_ref());
        let mut tags = site.catalog.images.iter().filter(named).filter_map(|image| image.version.as_deref());
        tags.any(|tag| !is_release_of(tag, version))
    };
    entry(&format!("{distribution} {version}")).or_else(|| entry(distribution).filter(|alias| !is_other_version(alias)))
}

fn latest<'a>(images: impl Iterator<Item = &'a Image>) -> Option<&'a Image> {
    images.max_by_key(|image| (image.created_at, image.updated_at, &image.id))
}

fn describe(need: &ImageNeed) -> String {
    let os_type = need.os_type.as_ref().filter(|_| need.distribution.is_none());
    let parts = [os_type, need.distribution.as_ref(), need.version.as_ref(), need.architecture.as_ref()];
    let parts: Vec<&str> = parts.into_iter().flatten().map(String::as_str).collect();
    if parts.is_empty() { "any system".to_owned() } else { parts.join(" ") }
}

fn near_misses(site: &Site, need: &ImageNeed) -> String {
    let same_family = ImageNeed { distribution: need.distribution.clone(), ..ImageNeed::default() };
    let mut images: Vec<_> = site.catalog.images.iter().filter(|image| meets(image, &same_family)).collect();
    if images.is_empty() {
        images.extend(&site.catalog.images);
    }
    images.sort_by_key(|image| &image.name);
    let near = images.iter().map(|image| {
        let tags = [&image.distribution, &image.version, &image.architecture].into_iter().flatten();
        let mut facts: Vec<&str> = tags.map(String::as_str).collect();
        facts.extend(image.distribution.is_none().then_some("untagged"));
        facts.extend(image.snapshot.then_some("snapshot"));
        facts.extend((!image.public).then_some("private"));
        format!("{} ({})", image.name, facts.join(" "))
    });
    let advice = "the site setting `systems` can map it to one";
    format!("`{}` has no image of {}; the nearest are: {}; {advice}", site.name, describe(need), listing(near))
}
