//! Ways in which OpenStack automation fails its users. Those that take a cloud run on the lab too.

pub mod data;
pub mod identity;
pub mod interruptions;
pub mod ordering;

use openstack::Api;
use serde_json::{Value, json};

use super::everything::KEYS;
use super::rig::Rig;
use crate::harness::text;

/// One server with a floating address, on a routed network.
pub fn shop() -> Value {
    json!({
        "net": {"kind": "network"},
        "subnet": {"kind": "subnet", "network_id": "@net", "cidr": "10.1.0.0/24"},
        "router": {"kind": "router", "external_gateway_info": {"network_id": "public"}},
        "interface": {"kind": "router_interface", "router_id": "@router", "subnet_id": "@subnet"},
        "group": {"kind": "security_group", "rules": [{"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}]},
        "key": {"kind": "key_pair", "public_key": KEYS[0]},
        "port": {"kind": "port", "network_id": "@net", "security_groups": ["@group"]},
        "web": server("@port"),
        "address": {"kind": "floating_ip", "floating_network_id": "public", "port_id": "@port"},
    })
}

pub fn server(port: &str) -> Value {
    json!({"kind": "server", "flavor": "m1.small", "image": "debian-12", "key_name": "@key", "ports": [port]})
}

impl Rig {
    /// Makes one of Neutron's objects by hand, and returns its id.
    pub async fn by_hand(&self, one: &str, fields: Value) -> String {
        let made = self.hand.post(Api::Network, &format!("{}s", one.replace('_', "-")), &json!({one: fields})).await;
        text(&made.unwrap()[one], "id")
    }

    pub fn operator(&self) -> openstack::Client {
        openstack::Client::new(&self.cloud.login("admin"), openstack::Options::loopback()).unwrap()
    }

    pub fn count(&self, kind: &str) -> usize {
        self.leftovers().iter().filter(|line| line.split(' ').next() == Some(kind)).count()
    }
}

/// Calls a macro with each scenario that both clouds can stage.
#[macro_export]
macro_rules! staged_scenarios {
    ($each:ident) => {
        $each!(interruptions, a_server_in_error_is_replaced_and_the_rest_finish);
        $each!(interruptions, a_server_that_failed_unnoticed_is_destroyed);
        $each!(interruptions, a_slow_server_is_waited_for_again);
        $each!(interruptions, giving_up_halfway_removes_everything);

        $each!(interruptions, a_small_quota_is_told_in_advance);
        $each!(data, a_retired_image_changes_nothing);
        $each!(data, an_edit_that_wipes_a_disk_needs_consent);
        $each!(data, interfaces_come_and_go_in_place);
        $each!(data, what_was_removed_by_hand_is_restored);
        $each!(data, repair_leaves_stopped_and_shelved_servers_asleep);
        $each!(ordering, two_provisions_each_get_an_address_and_the_spare_stays);
        $each!(ordering, floating_addresses_follow_their_ports_to_a_new_subnet);
        $each!(ordering, a_group_in_use_is_dropped_in_one_run_unless_a_stranger_holds_it);
        $each!(ordering, a_pool_and_a_forwarded_port_go_through_their_lives);
        $each!(identity, one_rule_has_many_spellings);
        $each!(identity, namesakes_do_not_disturb);
        $each!(identity, a_shared_key_and_a_borrowed_address_outlive_the_provision);
        $each!(identity, adopted_resources_are_managed_and_retained_ones_let_go);
        $each!(identity, a_provision_is_recovered_from_its_markers);
    };
}

macro_rules! on_sandbox {
    ($module:ident, $name:ident) => {
        #[tokio::test]
        async fn $name() {
            let slowly = std::time::Duration::from_millis(100);
            let config = sandbox::Config {
                boot_time: slowly,
                delete_time: slowly,
                action_time: slowly,
                page_size: 3,
                ..Default::default()
            };
            $module::$name(super::rig::Cloud::simulated(config)).await;
        }
    };
}
staged_scenarios!(on_sandbox);
