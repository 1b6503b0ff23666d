//! Trunks, QoS policies and RBAC policies.

use serde_json::{Value, json};

use super::{Collection, NETWORK, PORT, revise, visible};
use crate::api::{Caller, Failure, Fields, Reply, Result};
use crate::cloud::Cloud;
use crate::store::{Kind, public};

pub(super) const TRUNK: Kind = Kind::new("trunk", "Trunk", &["tenant_id", "name", "_ports"]);
pub(super) const QOS_POLICY: Kind = Kind::new("qos_policy", "QosPolicy", &["tenant_id", "name"]);
pub(super) const RBAC_POLICY: Kind = Kind::new("rbac_policy", "RbacPolicy", &["tenant_id", "object_id"]);

pub(super) const TRUNKS: Collection = Collection {
    kind: TRUNK,
    singular: "trunk",
    defaults: || json!({"name": "", "port_id": "", "sub_ports": [], "admin_state_up": true, "status": "DOWN"}),
    mutable: "name admin_state_up",
    fixed: "port_id sub_ports",
    privileged: "",
    complete: |cloud, edit, trunk| {
        let parent = visible(cloud, edit.caller, PORT, trunk.required("port_id")?)?;
        if edit.old.is_none() && parent.text("device_owner").starts_with("compute:") {
            return Err(Failure::conflict("ParentPortInUse", format!("Port {} is currently in use.", parent.id())));
        }
        claim_ports(cloud, edit.caller, trunk)
    },
    dismantle: |_, _| Ok(()),
};

fn claim_ports(cloud: &Cloud, caller: &Caller, trunk: &mut Value) -> Result<()> {
    let ports: Vec<_> = trunk.items("sub_ports").iter().chain([&*trunk]).map(|it| it.text("port_id")).collect();
    for (index, port) in ports.iter().enumerate() {
        visible(cloud, caller, PORT, port)?;
        if ports[..index].contains(port) || cloud.store.having(TRUNK, "_ports", port).any(|it| it.id() != trunk.id()) {
            return Err(Failure::conflict("TrunkPortInUse", format!("Port {port} is in use by another trunk.")));
        }
    }
    trunk["_ports"] = json!(ports);
    Ok(())
}

pub(super) fn act(cloud: &mut Cloud, caller: &Caller, trunk: &Value, action: &str, body: &Value) -> Result {
    let (mut trunk, asked) = (trunk.clone(), body.list("sub_ports")?);
    let mut sub_ports = trunk.items("sub_ports").to_vec();
    match action {
        "add_subports" => sub_ports.extend_from_slice(asked),
        "remove_subports" => sub_ports.retain(|own| asked.iter().all(|gone| gone["port_id"] != own["port_id"])),
        _ => return Err(Failure::no_route()),
    }
    trunk["sub_ports"] = sub_ports.into();
    claim_ports(cloud, caller, &mut trunk)?;
    revise(cloud, TRUNK, trunk.id(), trunk.clone());
    Ok(Reply::ok(public(&trunk)))
}

pub(super) const QOS_POLICIES: Collection = Collection {
    kind: QOS_POLICY,
    singular: "policy",
    defaults: || json!({"name": "", "shared": false, "rules": []}),
    mutable: "name shared",
    fixed: "",
    privileged: "",
    complete: |_, edit, _| edit.caller.require_admin("create_policy"),
    dismantle: |cloud, policy| match cloud
        .store
        .all(NETWORK)
        .chain(cloud.store.all(PORT))
        .find(|it| it["qos_policy_id"] == policy["id"])
    {
        Some(user) => Err(Failure::conflict("QosPolicyInUse", format!("The policy is used by {}.", user.id()))),
        None => Ok(()),
    },
};

pub(super) const RBAC_POLICIES: Collection = Collection {
    kind: RBAC_POLICY,
    singular: "rbac_policy",
    defaults: || json!({"object_type": "", "object_id": "", "action": "", "target_tenant": ""}),
    mutable: "target_tenant",
    fixed: "object_type object_id action",
    privileged: "",
    complete: |cloud, edit, policy| {
        if policy["target_tenant"] == "*" {
            edit.caller.require_admin("create_rbac_policy:target_tenant")?;
        }
        if policy["object_type"] == "network" {
            cloud.owned(edit.caller, NETWORK, policy.text("object_id"))?;
        }
        let mut others = cloud.store.having(RBAC_POLICY, "object_id", policy.text("object_id"));
        match others
            .any(|it| it.id() != policy.id() && ["action", "target_tenant"].iter().all(|name| it[name] == policy[name]))
        {
            true => Err(Failure::conflict("DuplicateRbacPolicy", "An RBAC policy already exists with those values.")),
            false => Ok(()),
        }
    },
    dismantle: |_, _| Ok(()),
};
