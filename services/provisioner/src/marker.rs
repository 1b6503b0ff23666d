//! The marker that a create request carries, by which its result is found again whatever happened to the reply.
//!
//! `runnel1-<installation>-<provision>-<path>-<serial>`: the 1 is the version, and the next three are hex digits. The
//! serial comes from the clock, so that no marker is used twice even if the database forgets or is set back.

use std::fmt;

use chrono::{DateTime, Utc};
use sha2::{Digest, Sha256};
use uuid::Uuid;

const VERSION: &str = "runnel1";

/// The first moment of 2026, in milliseconds.
const SERIAL_EPOCH: i64 = 1_767_225_600_000;
/// Serials below this one are a resource's generation, which is what markers of format version 1 end in.
const FIRST_DATED_SERIAL: u64 = 1_000_000;

/// The serial for what is made at this moment. It counts tenths of a second, which take ten digits until 2057.
pub fn serial_at(moment: DateTime<Utc>) -> u64 {
    FIRST_DATED_SERIAL + u64::try_from((moment.timestamp_millis() - SERIAL_EPOCH) / 100).unwrap_or_default()
}

/// What is left of a 255-character description for the user's own text.
pub const ROOM_FOR_TEXT: usize = 195;

/// The first `digits` hex digits of the text's SHA-256.
pub fn digest(text: &str, digits: usize) -> String {
    hex::encode(Sha256::digest(text))[..digits].to_owned()
}

/// Whether a server's tag is one that Runnel put there.
pub fn is_prefix(tag: &str) -> bool {
    tag.strip_prefix(VERSION).is_some_and(|rest| rest.starts_with('-'))
}

/// The part that all of a provision's markers share.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, sqlx::Type)]
#[sqlx(transparent)]
pub struct Prefix(String);

impl Prefix {
    /// The name is hashed in so that a recovery, which has lost both ids, can still tell which provision is meant.
    pub fn new(installation: Uuid, name: &str, provision: Uuid) -> Self {
        Self(format!("{}{}{}", Self::start(installation), digest(name, 6), digest(&provision.to_string(), 10)))
    }

    fn start(installation: Uuid) -> String {
        format!("{VERSION}-{}-", digest(&installation.to_string(), 8))
    }

    pub fn is_of_installation(&self, installation: Uuid) -> bool {
        self.0.starts_with(&Self::start(installation))
    }

    pub fn is_of_name(&self, name: &str) -> bool {
        self.0.rsplit('-').next().is_some_and(|provision| provision.starts_with(&digest(name, 6)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn marker(&self, path: &str, serial: u64) -> Marker {
        Marker { prefix: self.clone(), path: path_hash(path), serial }
    }
}

/// How a path stands in a marker.
pub fn path_hash(path: &str) -> String {
    digest(path, 12)
}

/// Names one generation of one resource.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Marker {
    pub prefix: Prefix,
    /// A hash of the path.
    pub path: String,
    pub serial: u64,
}

impl Marker {
    /// The marker in a text, wherever it stands.
    pub fn find(text: &str) -> Option<Self> {
        text.rmatch_indices(VERSION).find_map(|(start, _)| {
            let mut parts = text[start..].split(['-', ']', ' ']);
            parts.next().filter(|version| *version == VERSION)?;
            let mut hex =
                |digits| parts.next().filter(|p| p.len() == digits && p.bytes().all(|b| b.is_ascii_hexdigit()));
            let (installation, provision, path) = (hex(8)?, hex(16)?, hex(12)?);
            let prefix = Prefix(format!("{VERSION}-{installation}-{provision}"));
            Some(Self { prefix, path: path.to_owned(), serial: parts.next()?.parse().ok()? })
        })
    }

    /// Whether its serial is from the clock. Only then is it certain that an object which was retained with this
    /// marker on it was also put on record.
    pub fn has_clock_serial(&self) -> bool {
        self.serial >= FIRST_DATED_SERIAL
    }

    /// The user's text with this marker after it.
    pub fn beside(&self, text: &str) -> String {
        format!("{text} [{self}]").trim_start().to_owned()
    }

    /// The user's part of a text that [`beside`](Self::beside) may have made.
    pub fn strip(text: &str) -> String {
        Self::find(text).map_or(text.to_owned(), |marker| text.replace(&format!("[{marker}]"), "").trim().to_owned())
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}-{}", self.prefix.0, self.path, self.serial)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marker(serial: u64) -> Marker {
        Prefix::new(Uuid::from_u128(1), "shop", Uuid::from_u128(2)).marker("app/db", serial)
    }

    #[test]
    fn shares_a_description_with_the_users_text() {
        for text in ["", "front end", "see runnel1-docs [draft]"] {
            let description = marker(7).beside(text);
            assert_eq!(Marker::find(&description), Some(marker(7)));
            assert_eq!(Marker::strip(&description), text);
        }
        assert_eq!(Marker::find("runnel1-not-a-marker"), None);
    }

    #[test]
    fn fits_a_description_and_a_nova_tag() {
        let late = marker(serial_at("2057-01-01T00:00:00Z".parse().unwrap()));
        assert!(late.beside(&"x".repeat(ROOM_FOR_TEXT)).len() <= 255);
        assert!(late.to_string().len() <= 60);
        assert!(late.has_clock_serial() && !marker(7).has_clock_serial());
    }

    #[test]
    fn tells_its_installation_and_name() {
        let prefix = marker(1).prefix;
        assert!(prefix.is_of_installation(Uuid::from_u128(1)) && !prefix.is_of_installation(Uuid::from_u128(2)));
        assert!(prefix.is_of_name("shop") && !prefix.is_of_name("blog"));
    }
}
