//! The Infrastructure Manager's dialect.

use serde_json::{Value, json};
use template::{Bundle, KnownMachine, Options, Severity, read};
use topology::{Presence, Topology};

use crate::support::{assert_reports, attributes, bundle, fixture, parameters, shown, valid};

fn cluster(values: Value) -> Topology {
    valid(&fixture("im/cluster.yaml"), &parameters(values)).topology
}

/// A template of the test's own, with the dialect's types.
fn with_types(topology: &str) -> Bundle {
    let types = fixture("im/cluster.yaml").files.remove("types.yaml").unwrap();
    bundle(topology, "imports: [types.yaml]").with("types.yaml", types)
}

#[test]
fn only_a_public_machine_is_exposed_with_the_ports_of_all_that_it_hosts() {
    let computes = cluster(json!({})).workload.computes;
    assert!(computes["front"].is_public && computes["front"].floating_ip.is_none());
    assert_eq!(computes["wn-2"].floating_ip, Some(false));
    let rules = computes["front"].endpoints.iter().map(|it| json!([it.ports, it.sources]));
    assert_eq!(json!(Vec::from_iter(rules)), json!([[[7000, 7010], ["192.0.2.0/24"]], [[80, 80], ["0.0.0.0/0"]]]));
}

#[test]
fn a_volume_is_absent_or_made_and_formatted_or_borrowed_and_only_mounted() {
    let absent = cluster(json!({}));
    assert!(!absent.resources.keys().chain(absent.software.nodes.keys()).any(|path| path.starts_with("data")));

    let mount = |topology: &Topology, input: &str| shown(&topology.software.nodes["data"].install[0].inputs[input]);
    let made = cluster(json!({"disk": "10 GB"}));
    assert_eq!(attributes(&made, "data/attachment"), json!({"server_id": "<front.id>", "volume_id": "<data.id>"}));
    assert_eq!(
        json!(["MOUNT_PATH", "FS_TYPE", "MADE_BLANK"].map(|it| mount(&made, it))),
        json!(["/srv/data", "ext4", true])
    );
    assert!(made.software.nodes["queue"].depends_on.contains("data"));

    let borrowed = cluster(json!({"volume_id": "ost://cloud.example.org:5000/abc"}));
    assert_eq!(borrowed.resources["data"].presence, Presence::Borrowed);
    assert_eq!((attributes(&borrowed, "data"), mount(&borrowed, "MADE_BLANK")), (json!({"name": "abc"}), json!(false)));
}

#[test]
fn machines_are_numbered_public_ones_first_and_named_by_their_numbers() {
    let names = cluster(json!({})).software.names;
    let names = Vec::from_iter(names.iter().map(|(machine, name)| (&**machine, &*name.private)));
    assert_eq!(names, [("wn", "vnode-1.localdomain"), ("wn-2", "vnode-2.localdomain"), ("front", "head.localdomain")]);
}

#[test]
fn the_removal_list_says_who_leaves_and_the_others_keep_their_names() {
    let options = |machines: &[(&str, u32)], values| {
        let known = |(name, number): &(&str, u32)| {
            (name.to_string(), KnownMachine { number: Some(*number), aliases: vec![format!("id-{name}")] })
        };
        Options { machines: machines.iter().map(known).collect(), ..parameters(values) }
    };
    let (files, three) = (fixture("im/cluster.yaml"), [("front", 0), ("wn", 1), ("wn-2", 2), ("wn-3", 3)]);
    for entry in ["2", "wn-2", "id-wn-2"] {
        let topology = valid(&files, &options(&three, json!({"leaving": [entry]}))).topology;
        assert_eq!(json!(topology.workload.numbers), json!({"front": 0, "wn": 1, "wn-3": 3}));
        assert_eq!(
            shown(&topology.outputs["worker_ips"].value),
            json!(["<wn.private_address>", "<wn-3.private_address>"])
        );
        assert_eq!(topology.software.nodes["worker-3"].host.machine.as_deref(), Some("wn-3"));
    }
    let left = [("front", 0), ("wn", 1), ("wn-3", 3)];
    let numbers = |values| json!(valid(&files, &options(&left, values)).topology.workload.numbers);
    assert_eq!(numbers(json!({"leaving": ["2"]})), json!({"front": 0, "wn": 1, "wn-3": 3}));
    assert_eq!(numbers(json!({"workers": 3})), json!({"front": 0, "wn": 1, "wn-2": 2, "wn-3": 3}));
    assert_eq!(numbers(json!({"workers": 0})), json!({"front": 0}));
    let mistaken = read(&files, &options(&three, json!({"leaving": ["7"]})));
    assert_reports(&mistaken, Severity::Error, &["`7`, which is no machine of `wn`"]);
}

#[test]
fn a_playbook_runs_on_its_machine_with_the_roles_beside_the_template() {
    let files = fixture("im/cluster.yaml");
    let lacking = valid(&files, &Options::default());
    assert_reports(&lacking, Severity::Warning, &["playbooks that use `acme.report` will fail"]);
    assert_eq!(lacking.needs.galaxy.len(), 1);

    let reading = valid(&files.with("roles/acme.report/tasks/main.yml", "[]"), &Options::default());
    assert_eq!((reading.diagnostics.len(), reading.needs.galaxy.len()), (0, 0));
    let software = reading.topology.software;
    assert_eq!(json!(software.library), json!({"roles/acme.report/tasks/main.yml": "W10="}));
    let step = &software.nodes["queue"].install[0];
    let play = &serde_json::from_str::<Value>(step.implementation.text.trim_start_matches("---")).unwrap()[0];
    assert_eq!(json!([play["hosts"], play["become"], play["connection"]]), json!(["all", true, null]));
    assert_eq!(
        (&play["vars"]["slots"], shown(&step.inputs["runnel_input_slots"])),
        (&json!("{{ runnel_input_slots }}"), json!(4))
    );
}

#[test]
fn networks_that_only_say_public_or_private_make_nothing() {
    let topology = "
node_templates:
  outside: {type: Network, properties: {network_type: public}}
  inside: {type: Network, properties: {network_type: private}}
  own: {type: Network, properties: {network_type: private, cidr: 10.9.0.0/24}}
  a: {type: tosca.nodes.indigo.Compute, capabilities: {os: {properties: {image: 'ost://cloud.example.org/f00d'}}}}
  a_out: {type: Port, properties: {order: 1}, requirements: [{binding: a}, {link: outside}]}
  a_in: {type: Port, requirements: [{binding: a}, {link: inside}]}
  b: {type: tosca.nodes.indigo.Compute, capabilities: {endpoint: {properties: {network_name: 'lan.PUBLIC, pool'}}}}
policies:
  - here: {type: tosca.policies.indigo.Placement, targets: [a], properties: {availability_zone: east, cloud_id: x}}
outputs: {at: {value: {get_attribute: [a_out, ip_address]}}}";
    let reading = valid(&with_types(topology), &Options::default());
    assert_reports(&reading, Severity::Warning, &["`cloud_id` of the policy `here` has no effect"]);
    let topology = reading.topology;
    assert_eq!(Vec::from_iter(topology.resources.keys()), ["a", "b", "b/port", "own", "own/subnet"]);
    assert_eq!(attributes(&topology, "own"), json!({}));
    let a = attributes(&topology, "a");
    assert_eq!(json!([a["image"], a["availability_zone"]]), json!(["f00d", "east"]));
    assert_eq!(attributes(&topology, "b/port"), json!({"network_id": "lan"}));
    assert_eq!(topology.workload.site["externalNetwork"], "pool");
    assert!(topology.workload.computes.values().all(|compute| compute.is_public));
    assert_eq!(shown(&topology.outputs["at"].value), "<a.public_address>");
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let topology = "
node_templates:
  run: {type: tosca.nodes.aisprint.FaaS.Function}
  pod: {type: tosca.nodes.Container.Runtime}
  box: {type: tosca.nodes.indigo.Compute, properties: {user_data: {get_attribute: [SELF, endpoint, credential, 0, token]}}}";
    let words = ["is a function", "has Kubernetes as its host", "never sent to the cloud"];
    assert_reports(&read(&with_types(topology), &Options::default()), Severity::Error, &words);
}

#[test]
fn an_add_on_replaces_and_adds_and_a_link_stands_for_both() {
    let add_on = "
metadata: {parents: [cluster.yaml]}
topology_template:
  inputs: {workers: {default: 1}}
  node_templates: {extra: {type: tosca.nodes.indigo.Compute}}
  outputs: {url: {value: mine}}";
    let link = "
tosca_definitions_version: tosca_simple_yaml_1_0
metadata: {link: {parent: cluster.yaml, childs: [more.yaml]}}
topology_template: {}";
    let files = fixture("im/cluster.yaml").with("more.yaml", add_on).with("link.yaml", link);
    let merged = valid(&files, &Options { add_ons: vec!["more.yaml".into()], ..Options::default() }).topology;
    assert_eq!(Vec::from_iter(merged.machines.keys()), ["extra", "front", "wn"]);
    assert_eq!(shown(&merged.outputs["url"].value), "mine");
    assert_eq!(valid(&Bundle { entry: "link.yaml".into(), ..files.clone() }, &Options::default()).topology, merged);

    let files = files.with("more.yaml", "topology_template: {policies: []}");
    let reading = read(&files, &Options { add_ons: vec!["more.yaml".into()], ..Options::default() });
    assert_reports(&reading, Severity::Error, &["but no `policies`"]);
}
