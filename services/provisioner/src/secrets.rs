//! Sensitive values that the cloud gives back in other places: as an id, a name or an address.

use std::collections::HashSet;
use std::net::IpAddr;

use serde_json::Value;
use shared_models::DeployParameter;
use topology::HIDDEN;

use crate::json::texts_in;

/// A shorter value inside an id is taken for a coincidence. The shortest address has seven characters.
const SHORTEST_PART_OF_AN_ID: usize = 7;

/// Whether an id is a sensitive value, or is put together from one, as a route's is from its addresses.
pub fn is_in_id(id: &str, sensitive: &Value) -> bool {
    let is_part = |text: &&str| text.len() >= SHORTEST_PART_OF_AN_ID && id.contains(*text);
    !id.is_empty() && texts_in(sensitive).iter().any(|text| *text == id || is_part(text))
}

fn is_address(text: &str) -> bool {
    let is_mac = text.len() == 17 && text.split(':').count() == 6;
    is_mac || text.parse::<IpAddr>().is_ok()
}

/// The names, addresses and ids that a provision must not show.
#[derive(Default)]
pub struct Secrets(HashSet<String>);

impl Secrets {
    /// Notes the parts of a sensitive attribute that other objects and messages may repeat.
    pub fn add_attribute(&mut self, attribute: &str, value: &Value) {
        let repeated = texts_in(value).into_iter().filter(|text| attribute == "name" || is_address(text));
        repeated.for_each(|text| self.add(text));
    }

    pub fn add(&mut self, secret: &str) {
        if !secret.is_empty() {
            self.0.insert(secret.to_owned());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn all(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    /// Whether any text or key inside a value is a secret.
    pub fn are_in(&self, value: &Value) -> bool {
        match value {
            _ if self.is_empty() => false,
            Value::String(text) => self.0.contains(text),
            Value::Array(items) => items.iter().any(|item| self.are_in(item)),
            Value::Object(entries) => entries.iter().any(|(key, entry)| self.0.contains(key) || self.are_in(entry)),
            Value::Null | Value::Bool(_) | Value::Number(_) => false,
        }
    }

    /// A message with every secret in it masked.
    pub fn mask(&self, message: &str) -> String {
        let mut present: Vec<&str> = self.all().filter(|secret| message.contains(secret)).collect();
        // The longest first, so that no end of a secret is left behind by a shorter one inside it.
        present.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        present.into_iter().fold(message.to_owned(), |message, secret| message.replace(secret, HIDDEN))
    }

    /// A machine as anyone who may read the provision sees it.
    pub fn mask_machine(&self, machine: &DeployParameter) -> DeployParameter {
        let mut machine = machine.clone();
        let addresses = machine.address.iter_mut().chain(&mut machine.floating_address);
        let of_jump_host = machine.jump_host.as_mut().map(|jump| &mut jump.address);
        for address in addresses.chain(&mut machine.fixed_addresses).chain(of_jump_host) {
            if self.0.contains(address) {
                HIDDEN.clone_into(address);
            }
        }
        machine
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_names_and_addresses_are_looked_for_elsewhere() {
        let mut secrets = Secrets::default();
        secrets.add_attribute("fixed_ips", &json!([{"subnet_id": "front", "ip_address": "10.0.0.7"}]));
        secrets.add_attribute("name", &json!("vault"));
        assert!(secrets.are_in(&json!({"net": [{"addr": "10.0.0.7"}]})) && secrets.are_in(&json!({"vault": []})));
        assert!(!secrets.are_in(&json!(["front", "10.0.0.70"])));
        assert_eq!(secrets.mask("saved as vault-snapshot-1"), format!("saved as {HIDDEN}-snapshot-1"));
    }

    #[test]
    fn an_id_is_secret_if_it_is_made_of_a_sensitive_value() {
        assert!(is_in_id("key", &json!("key")) && is_in_id("5e 10.9.0.0/24 via 10.1.0.9", &json!("10.1.0.9")));
        assert!(!is_in_id("5e1234", &json!("1234")) && !is_in_id("", &json!("")));
    }
}
