//! Checks and calls that several drivers share.

use openstack::{Api, Client};
use serde_json::Value;
use topology::Kind;
use topology::diff::{Difference, Wanted};

use super::rest::Rest;
use crate::cloud::Site;
use crate::fault::{Fault, OrGone, Result};
use crate::json::Fields;

pub fn rest(kind: Kind) -> Result<Rest> {
    Rest::of(kind).ok_or_else(|| Fault::refused(format!("a {kind} cannot be listed or found by name")))
}

/// Refuses to delete a parent while another provision has any of these children, which the cloud would delete with it.
pub async fn refuse_to_take_along(site: &Site, kind: Kind, children: &[Value]) -> Result<()> {
    let ids: Vec<_> = children.iter().map(|child| child.text("id")).filter(|id| !site.ledger.has_known(id)).collect();
    match crate::store::ownership::known(&site.core, site.id, kind, &ids).await?.into_iter().min() {
        Some(id) => Err(Fault::refused(format!("it has the {kind} {id}, which is another provision's"))),
        None => Ok(()),
    }
}

/// The failure for an object that went away while it was being worked on.
pub fn vanished(kind: Kind, id: &str) -> Fault {
    Fault::refused(format!("{kind} {id} disappeared from the cloud; apply again to make it anew"))
}

/// Refuses attributes of which exactly one must be set.
pub fn require_one_of(wanted: &Wanted, names: [&str; 2]) -> Result<()> {
    match names.iter().filter(|name| is_set(wanted, name)).count() {
        1 => Ok(()),
        _ => Err(Fault::refused(format!("needs either `{}` or `{}`", names[0], names[1]))),
    }
}

pub fn is_set(wanted: &Wanted, name: &str) -> bool {
    wanted.values.contains_key(name) || wanted.unknown.contains(name)
}

pub fn changed(changes: &[Difference], name: &str) -> bool {
    changes.iter().any(|change| change.attribute.name == name)
}

/// Sends a DELETE for something that may be gone already.
pub async fn delete_at(client: &Client, api: Api, path: &str) -> Result<()> {
    client.delete(api, path).await.or_gone().map(drop)
}
