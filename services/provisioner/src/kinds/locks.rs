//! Takes turns at a parent that each write to one of its descendants locks, as a load balancer is.

use serde_json::Value;
use tokio::sync::OwnedMutexGuard;
use topology::Kind;
use topology::kind::{Shape, Target};

use super::{Health, driver};
use crate::cloud::Site;
use crate::fault::Result;
use crate::json::Fields;

/// The kind and id of the parent that these fields of a kind name.
fn parent_of(kind: Kind, fields: &Value) -> Option<(Kind, String)> {
    kind.spec().collection()?.locks.iter().find_map(|name| match kind.spec().attribute(name)?.shape {
        Shape::Reference(Target::Kind(parent)) => Some((parent, fields.given(name)?.to_owned())),
        _ => None,
    })
}

/// Returns once the topmost parent takes a write, and keeps this operation's other writes from it until it is dropped.
pub(super) async fn take_turn(site: &Site, kind: Kind, fields: &Value) -> Result<Option<OwnedMutexGuard<()>>> {
    let Some((mut kind, mut id)) = parent_of(kind, fields) else { return Ok(None) };
    while kind.spec().collection().is_some_and(|collection| !collection.locks.is_empty()) {
        let known = site.ledger.with_id(&id).and_then(|record| parent_of(kind, &record.details.observed));
        let above = match known {
            Some(above) => Some(above),
            None => driver(kind).read(&site.view(), &id).await?.and_then(|object| parent_of(kind, &object)),
        };
        // The write itself will tell that its parent is gone.
        let Some(above) = above else { return Ok(None) };
        (kind, id) = above;
    }
    let turn = site.queues.turn(&id).await;
    let is_idle = |object: &Value| driver(kind).health(object) != Health::Busy;
    site.wait(kind, &id, site.settings.resource_timeout, is_idle).await?;
    Ok(Some(turn))
}
