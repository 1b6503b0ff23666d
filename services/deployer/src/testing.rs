//! What the unit tests share.

use shared_models::DeployParameter;

/// A machine that is its own template node.
pub fn machine(name: &str) -> DeployParameter {
    DeployParameter {
        machine_id: format!("id of {name}"),
        name: name.to_owned(),
        node: name.to_owned(),
        server_id: None,
        flavor: None,
        address: Some("127.0.0.1".into()),
        floating_address: None,
        fixed_addresses: Vec::new(),
        port: 22,
        user: Some("debian".into()),
        role: None,
        key_pair: None,
        jump_host: None,
    }
}
