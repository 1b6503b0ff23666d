//! How each service differs from the others: its place in a catalog, its versions, its pages and its errors.

use serde_json::Value;

use crate::Api;

/// Where a service's versioned root is, given the URL in the catalog.
#[derive(Clone, Copy)]
pub(crate) enum Root {
    /// Always at this version, whichever the URL names.
    Version(&'static str),
    /// As listed if that names a version, and otherwise at this one.
    Listed(&'static str),
    /// The same, with the project's id after the version.
    ListedWithProject(&'static str),
}

/// How a request names its microversion.
#[derive(Clone, Copy)]
pub(crate) enum Versions {
    None,
    /// The newest minor of `major` that both sides know, as `OpenStack-API-Version: NAME MAJOR.MINOR`. Older clouds
    /// read only the `legacy` header.
    Discovered {
        name: &'static str,
        major: &'static str,
        legacy: Option<&'static str>,
    },
    /// Always this header and this version.
    Fixed(&'static str, &'static str),
}

/// How a list goes on to its next page.
#[derive(Clone, Copy)]
pub(crate) enum Paging {
    /// By a link beside the objects.
    Linked,
    /// The reply is a bare list, and the next starts after the last object's field of this name.
    After(&'static str),
}

/// What shows that a 404 is the service's own, and not that of a gateway which has no backend.
#[derive(Clone, Copy)]
pub(crate) enum NotFound {
    /// An error body in the service's form.
    Body,
    /// Its errors are prose, but its replies have this header.
    Header(&'static str),
    /// Its errors are prose, and nothing tells them from another's.
    Status,
}

pub(crate) struct Profile {
    /// Its service types in a catalog, the official one first.
    pub types: &'static [&'static str],
    pub root: Root,
    pub versions: Versions,
    pub paging: Paging,
    /// The page size to ask for, where the service's own is small.
    pub page_size: Option<&'static str>,
    /// The message of an error body in a form that only this service has.
    pub message: fn(&Value) -> Option<&str>,
    pub not_found: NotFound,
    /// Whether few clouds would be of any use without it. A fault in another's catalog entry stops no login.
    pub is_core: bool,
}

const fn usual(types: &'static [&'static str], root: Root) -> Profile {
    Profile {
        types,
        root,
        versions: Versions::None,
        paging: Paging::Linked,
        page_size: None,
        message: |_| None,
        not_found: NotFound::Body,
        is_core: false,
    }
}

impl Api {
    pub(crate) const ALL: [Self; 12] = [
        Self::Identity,
        Self::Compute,
        Self::Network,
        Self::Image,
        Self::Volume,
        Self::LoadBalancer,
        Self::Dns,
        Self::ObjectStore,
        Self::Share,
        Self::KeyManager,
        Self::Alarming,
        Self::Orchestration,
    ];

    pub(crate) const fn profile(self) -> Profile {
        match self {
            Self::Identity => Profile { is_core: true, ..usual(&["identity"], Root::Version("v3")) },
            Self::Compute => Profile {
                is_core: true,
                versions: Versions::Discovered {
                    name: "compute",
                    major: "2",
                    legacy: Some("X-OpenStack-Nova-API-Version"),
                },
                ..usual(&["compute"], Root::Listed("v2.1"))
            },
            Self::Network => Profile { is_core: true, ..usual(&["network"], Root::Version("v2.0")) },
            Self::Image => Profile {
                is_core: true,
                page_size: Some("1000"),
                not_found: NotFound::Status,
                ..usual(&["image"], Root::Version("v2"))
            },
            Self::Volume => Profile {
                is_core: true,
                versions: Versions::Discovered { name: "volume", major: "3", legacy: None },
                ..usual(
                    &["block-storage", "volumev3", "block-store", "volumev2", "volume"],
                    Root::ListedWithProject("v3"),
                )
            },
            Self::LoadBalancer => Profile {
                // The parent of a nested collection is missed by the router, whose errors have another form.
                message: |body| {
                    body["faultstring"].as_str().or(body["description"].as_str().filter(|_| body["code"].is_u64()))
                },
                ..usual(&["load-balancer"], Root::Version("v2"))
            },
            Self::Dns => {
                Profile { page_size: Some("max"), message: designate_message, ..usual(&["dns"], Root::Version("v2")) }
            }
            Self::ObjectStore => Profile {
                paging: Paging::After("name"),
                not_found: NotFound::Header("x-trans-id"),
                ..usual(&["object-store"], Root::Listed("v1"))
            },
            Self::Share => Profile {
                // The first in which access rules are a collection of their own.
                versions: Versions::Fixed("X-OpenStack-Manila-API-Version", "2.45"),
                ..usual(&["shared-file-system", "sharev2"], Root::ListedWithProject("v2"))
            },
            Self::KeyManager => Profile {
                page_size: Some("100"),
                message: |body| body["description"].as_str().filter(|_| body["code"].is_u64()),
                ..usual(&["key-manager"], Root::Version("v1"))
            },
            Self::Orchestration => usual(&["orchestration"], Root::ListedWithProject("v1")),
            Self::Alarming => Profile {
                paging: Paging::After("alarm_id"),
                message: |body| body["error_message"]["faultstring"].as_str(),
                ..usual(&["alarming"], Root::Version("v2"))
            },
        }
    }
}

/// Designate often gives only the error's type, and says what a schema refuses in a list.
fn designate_message(body: &Value) -> Option<&str> {
    let kind = body["type"].as_str().filter(|_| body["code"].is_u64())?;
    body["errors"]["errors"][0]["message"].as_str().or(body["message"].as_str()).or(Some(kind))
}
