//! Neutron's trunks, whose sub-ports come and go by actions.

use async_trait::async_trait;
use openstack::Api;
use serde_json::{Value, json};
use topology::Kind;
use topology::diff::Difference;

use super::rest::Rest;
use super::{Desired, Driver};
use crate::cloud::Site;
use crate::fault::Result;
use crate::json::Fields;
use crate::ledger::Record;

const TRUNKS: Rest = Rest::new(Kind::Trunk);
const SUB_PORT: &[&str] = &["port_id", "segmentation_type", "segmentation_id"];

pub struct Trunk;

#[async_trait]
impl Driver for Trunk {
    fn kind(&self) -> Kind {
        Kind::Trunk
    }

    fn can_release(&self) -> bool {
        true
    }

    async fn release(
        &self,
        site: &Site,
        id: &str,
        keep: &topology::kind::Values,
        _: std::time::Duration,
    ) -> Result<()> {
        let Some(trunk) = TRUNKS.read(&site.view(), id).await? else { return Ok(()) };
        act(site, id, "remove_subports", trunk.items("sub_ports"), keep.items("sub_ports")).await
    }

    fn is_blocked_by(&self, _: &Record, changes: &[Difference], other: &Record) -> bool {
        other.kind == self.kind() && super::changed(changes, "sub_ports")
    }

    async fn update(
        &self,
        site: &Site,
        object: &Value,
        changes: &[Difference],
        desired: &Desired<'_>,
    ) -> Result<Option<Value>> {
        let mut fields = TRUNKS.fields_to_update(changes, desired);
        if let Some(Value::Array(wanted)) = fields.remove("sub_ports") {
            let (id, present) = (object.text("id"), object.items("sub_ports"));
            act(site, id, "remove_subports", present, &wanted).await?;
            act(site, id, "add_subports", &wanted, present).await?;
        }
        TRUNKS.update(site, object, fields).await.map(|()| None)
    }
}

/// Sends the action for those of `these` that are not among `those`.
async fn act(site: &Site, id: &str, action: &str, these: &[Value], those: &[Value]) -> Result<()> {
    let is_other = |this: &&Value| those.iter().all(|that| that.pick(SUB_PORT) != this.pick(SUB_PORT));
    let sub_ports: Vec<_> = these.iter().filter(is_other).collect();
    if !sub_ports.is_empty() {
        site.client.put_once(Api::Network, &format!("trunks/{id}/{action}"), &json!({"sub_ports": sub_ports})).await?;
    }
    Ok(())
}
