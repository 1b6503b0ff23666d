//! Address groups, which a rule can name as its source.

use serde_json::json;

use super::{Collection, RULE};
use crate::api::{Failure, Fields};
use crate::store::Kind;

pub const ADDRESS_GROUP: Kind = Kind::new("address_group", "AddressGroup", &["tenant_id", "name"]);

pub(super) const COLLECTION: Collection = Collection {
    kind: ADDRESS_GROUP,
    singular: "address_group",
    defaults: || json!({"name": "", "addresses": []}),
    mutable: "name",
    fixed: "addresses",
    privileged: "",
    complete: |_, _, _| Ok(()),
    dismantle: |cloud, group| match cloud.store.count(RULE, "remote_address_group_id", group.id()) {
        0 => Ok(()),
        _ => Err(Failure::conflict("AddressGroupInUse", format!("Address group {} is in use.", group.id()))),
    },
};
