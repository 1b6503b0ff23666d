//! A provision's machines as an Ansible inventory.

use std::fmt::Write;

use serde_json::{Map, Value, json};
use shared_models::DeployParameter;

use super::Names;
use crate::ssh::{is_variable_name, quote};

/// Variables that Ansible sets itself, and an output must not hide.
const RESERVED: [&str; 8] = ["environment", "group_names", "groups", "hostvars", "lookup", "omit", "query", "vars"];

/// The inventory, with groups by template node and by role. `extra` adds variables to a host.
pub fn inventory(
    provision: &str,
    machines: &[DeployParameter],
    names: &Names,
    outputs: &Map<String, Value>,
    extra: impl Fn(&DeployParameter, &str) -> Map<String, Value>,
) -> Value {
    let mut hosts = Map::new();
    let mut groups = Map::new();
    for (group, members) in &names.groups {
        let members = Map::from_iter(members.iter().map(|&position| (names.hosts[position].clone(), Value::Null)));
        groups.insert(group.clone(), json!({"hosts": members}));
    }
    for (machine, name) in machines.iter().zip(&names.hosts) {
        let known = [
            ("ansible_host", json!(machine.address)),
            ("ansible_port", json!(machine.port)),
            ("ansible_user", json!(machine.user)),
            ("runnel_machine", json!(machine.name)),
            ("runnel_node", json!(machine.node)),
            ("runnel_role", json!(machine.role)),
            ("runnel_flavor", json!(machine.flavor)),
            ("runnel_fixed_address", json!(machine.fixed_addresses.first().or(machine.address.as_ref()))),
            ("runnel_floating_address", json!(machine.floating_address)),
        ];
        let known = known.into_iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.to_owned(), value));
        hosts.insert(name.clone(), Value::Object(known.chain(extra(machine, name)).collect()));
    }
    let is_free = |name: &str| {
        is_variable_name(name)
            && !RESERVED.contains(&name)
            && !["ansible_", "inventory_", "runnel_"].iter().any(|prefix| name.starts_with(prefix))
    };
    let mut variables = outputs.clone();
    variables.retain(|name, _| is_free(name));
    variables.insert("runnel_provision".into(), provision.into());
    variables.insert("runnel_outputs".into(), outputs.clone().into());
    json!({"all": {"vars": variables, "hosts": hosts, "children": groups}})
}

/// What an inventory says of a machine, and which machine it is. A playbook may do otherwise when this changes.
pub fn identity(machine: &DeployParameter) -> Value {
    let DeployParameter { machine_id, name, node, role, flavor, address, floating_address, fixed_addresses, .. } =
        machine;
    json!([machine_id, name, node, role, flavor, address, floating_address, fixed_addresses])
}

/// One of the hosts on the way to a machine.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hop {
    JumpHost,
    Machine,
}

/// The name that a host's key has in the `known_hosts` of a printed inventory.
pub fn key_alias(host_name: &str, hop: Hop) -> String {
    // OpenSSH lowers the case of an alias, which would make `Web` and `web` one host.
    let lowered: String = host_name
        .chars()
        .flat_map(|character| character.is_ascii_uppercase().then_some('+').into_iter().chain(character.to_lowercase()))
        .collect();
    format!("{}.{lowered}", if hop == Hop::JumpHost { "jump" } else { "machine" })
}

/// The variables with which OpenSSH reaches `machine`. `keys` is the folder of the keys and of `known_hosts`.
pub fn openssh_variables(machine: &DeployParameter, host_name: &str, keys: Option<&str>) -> Map<String, Value> {
    // Ansible strips the quotes around a setting that starts and ends with one, so each `-o` is a word of its own.
    let option = |setting: String| ["-o".to_owned(), setting];
    let pinning = |hop: Hop| {
        let settings = keys.map(|keys| {
            [
                format!("UserKnownHostsFile=\"{}/known_hosts\"", keys.replace('%', "%%")),
                format!("HostKeyAlias={}", key_alias(host_name, hop)),
                "StrictHostKeyChecking=yes".to_owned(),
                "IdentitiesOnly=yes".to_owned(),
            ]
        });
        Vec::from_iter(settings.into_iter().flatten().flat_map(option))
    };
    let join = |words: &[String]| {
        let word = |word: &String| shlex::try_quote(word).map_or_else(|_| quote(word), Into::into);
        words.iter().map(word).collect::<Vec<_>>().join(" ")
    };
    let mut options = pinning(Hop::Machine);
    if let (Some(jump), Some(address)) = (&machine.jump_host, &machine.address) {
        let mut proxy = pinning(Hop::JumpHost);
        proxy.extend(keys.map(|keys| format!("-i{keys}/{host_name}.jump.key")));
        proxy.extend([
            format!("-W[{address}]:{}", machine.port),
            format!("-p{}", jump.port),
            format!("-l{}", jump.user),
        ]);
        proxy.extend(["--".to_owned(), jump.address.clone()]);
        options.extend(option(format!("ProxyCommand=ssh {}", join(&proxy).replace('%', "%%"))));
    }
    let key = keys.map(|keys| ("ansible_ssh_private_key_file", format!("{keys}/{host_name}.key")));
    let options = (!options.is_empty()).then(|| ("ansible_ssh_common_args", join(&options)));
    key.into_iter().chain(options).map(|(name, value)| (name.to_owned(), value.into())).collect()
}

/// `value` as YAML in which Ansible takes no text for a template.
pub fn literal_yaml(value: &Value) -> String {
    let mut text = String::from("---");
    write_yaml(&mut text, value, 0);
    text + "\n"
}

fn write_yaml(out: &mut String, value: &Value, depth: usize) {
    let indent = "  ".repeat(depth);
    match value {
        Value::Object(entries) if !entries.is_empty() => {
            for (key, entry) in entries {
                let _ = write!(out, "\n{indent}{}:", yaml_text(key));
                write_yaml(out, entry, depth + 1);
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for item in items {
                let _ = write!(out, "\n{indent}-");
                write_yaml(out, item, depth + 1);
            }
        }
        Value::String(text) => *out += &format!(" {}", yaml_text(text)),
        other => *out += &format!(" {other}"),
    }
}

fn yaml_text(text: &str) -> String {
    if is_variable_name(text) && text.len() > 5 {
        return text.to_owned(); // Too long to be `false` or another word that YAML knows.
    }
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        ' '..='~' => character.to_string(),
        '\n' => "\\n".to_owned(),
        other => format!("\\U{:08x}", u32::from(other)),
    };
    let tag = if text.contains('{') || text.starts_with("#jinja2") { "!unsafe " } else { "" };
    format!("{tag}\"{}\"", text.chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::machine;

    #[test]
    fn an_output_cannot_set_how_ansible_connects() {
        let outputs = json!({"ansible_connection": "local", "url": "u", "not a name": 1});
        let machines = [machine("web-0")];
        let built =
            inventory("p", &machines, &Names::new(&machines, |_| false), outputs.as_object().unwrap(), |_, _| {
                Map::new()
            });
        assert_eq!(built["all"]["vars"], json!({"url": "u", "runnel_provision": "p", "runnel_outputs": outputs}));
        assert_eq!(built["all"]["children"], json!({"web_0": {"hosts": {"web-0": null}}}));
    }

    #[test]
    fn text_is_never_a_template_or_another_type() {
        let yaml = literal_yaml(&json!({"values": ["{{ 1 }}", "no", "é\"\n", 2, {}]}));
        assert_eq!(
            yaml,
            "---\nvalues:\n  - !unsafe \"{{ 1 }}\"\n  - \"no\"\n  - \"\\U000000e9\\\"\\n\"\n  - 2\n  - {}\n"
        );
    }
}
