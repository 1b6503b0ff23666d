//! Data that a change would take, and a user's consent to that.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A cloud object whose data a change destroys or takes out of service.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Loss {
    /// The resource's path. For an object that is not the provision's, that of the resource that takes it along.
    pub path: String,
    pub kind: String,
    /// The cloud's id for the object.
    pub resource_id: String,
    /// Its name in the cloud, where that is known.
    pub name: Option<String>,
    pub fate: Fate,
}

impl Loss {
    /// Whether agreeing to this loss is also agreeing to `other`: the same object, and no worse a fate.
    pub fn covers(&self, other: &Self) -> bool {
        self.resource_id == other.resource_id && self.fate >= other.fate
    }
}

impl std::fmt::Display for Loss {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let fate = match self.fate {
            Fate::Retained => "leaves service, and stays in the cloud",
            Fate::Snapshotted => "is deleted once a copy is saved",
            Fate::Wiped => "is wiped",
            Fate::Deleted => "is deleted",
        };
        let name = self.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
        write!(formatter, "the {} {}{name} {fate}", self.kind, self.resource_id)
    }
}

/// What becomes of an object that holds data, from the mildest to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Fate {
    /// It stays in the cloud, but no longer serves the provision.
    Retained,
    /// It is deleted after a copy has been saved.
    Snapshotted,
    /// It stays, and its disk starts anew.
    Wiped,
    Deleted,
}

/// Allows the losses that match every list that is given. With neither list, it allows all of the request's preview.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Consent {
    /// Paths of resources. One that ends in `/` stands for all that are below it.
    pub paths: Option<Vec<String>>,
    /// The cloud's ids of the objects, as a preview showed them.
    pub objects: Option<Vec<String>>,
}

impl Consent {
    /// What a request with these two fields consents to, if to anything.
    pub fn given(allow_data_loss: bool, consent: Option<&Self>) -> Option<Self> {
        consent.cloned().or_else(|| allow_data_loss.then(Self::default))
    }

    /// Consent to exactly these losses.
    pub fn to<'a>(losses: impl IntoIterator<Item = &'a Loss>) -> Self {
        Self { paths: None, objects: Some(losses.into_iter().map(|loss| loss.resource_id.clone()).collect()) }
    }

    pub fn allows(&self, loss: &Loss) -> bool {
        let has_path = |path: &String| *path == loss.path || path.ends_with('/') && loss.path.starts_with(path);
        self.paths.as_ref().is_none_or(|paths| paths.iter().any(has_path))
            && self.objects.as_ref().is_none_or(|objects| objects.contains(&loss.resource_id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loss(path: &str, id: &str, fate: Fate) -> Loss {
        Loss { path: path.into(), kind: "volume".into(), resource_id: id.into(), name: None, fate }
    }

    #[test]
    fn consent_allows_only_what_matches_every_list() {
        let list = |items: &[&str]| Some(items.iter().map(ToString::to_string).collect());
        let disk = loss("app/disk", "a", Fate::Deleted);
        for (paths, objects, expected) in [
            (None, None, true),
            (list(&["app/disk"]), None, true),
            (list(&["app/"]), list(&["a"]), true),
            (list(&["app"]), None, false),
            (list(&["app/disk"]), list(&["b"]), false),
            (None, list(&[]), false),
        ] {
            let consent = Consent { paths, objects };
            assert_eq!(consent.allows(&disk), expected, "{consent:?}");
        }
    }

    #[test]
    fn agreeing_to_keep_an_object_is_not_agreeing_to_delete_it() {
        let (retained, deleted) = (loss("disk", "a", Fate::Retained), loss("disk", "a", Fate::Deleted));
        assert!(deleted.covers(&retained) && !retained.covers(&deleted));
        assert!(!deleted.covers(&loss("disk", "b", Fate::Deleted)));
    }
}
