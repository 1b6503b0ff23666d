//! What derived types add is honoured or reported, and never dropped.

use serde_json::json;
use template::{Options, Severity, read, validate};
use topology::workload::Endpoint;
use topology::{Expr, GpuNeed, Need, Presence, Topology};

use crate::support::{assert_refused, assert_reports, attributes, bundle, fixture, lowered, parameters, shown, valid};

fn plain(name: &str) -> Topology {
    valid(&fixture(&format!("tosca/{name}")), &Options::default()).topology
}

#[test]
fn a_port_opens_only_to_its_remote_range() {
    let expected = Endpoint { protocol: "tcp".into(), ports: Some((8443, 8443)), sources: vec!["192.0.2.0/24".into()] };
    assert_eq!(plain("port-with-range.yaml").workload.computes["box"].endpoints, [expected]);
}

#[test]
fn a_range_under_any_other_name_is_refused() {
    let mut files = fixture("tosca/port-with-range.yaml");
    let text = files.files.values_mut().next().unwrap();
    *text = String::from_utf8_lossy(text).replace("remote_cidr", "allow_from").into();
    assert_reports(&read(&files, &Options::default()), Severity::Error, &["`allow_from` of the port `console` holds"]);
    assert!(validate(&files, &Options::default()).valid);
}

#[test]
fn count_flavor_and_gpus_are_read() {
    let topology = plain("count-and-flavor.yaml");
    assert_eq!(Vec::from_iter(topology.machines.keys()), ["worker", "worker-2", "worker-3", "worker-4"]);
    let Expr::Choice(choice) = &topology.resources["worker-4"].attributes["flavor"] else { panic!() };
    let Need::Flavor(need) = &choice.need else { panic!() };
    assert_eq!(need.name.as_deref(), Some("m1.large"));
    assert_eq!(need.gpus, Some(GpuNeed { count: 1, ..GpuNeed::default() }));
}

#[test]
fn an_address_that_is_declared_as_a_list_is_one() {
    let outputs = plain("address-lists.yaml").outputs;
    let values = Vec::from_iter(outputs.values().map(|output| shown(&output.value)));
    let public = "<box.public_address>";
    assert_eq!(json!(values), json!([[public], public, "<box.private_address>", format!("http://{public}:8080")]));
}

#[test]
fn whatever_is_set_and_unread_is_named() {
    let types = "
capability_types:
  my.Endpoint: {derived_from: tosca.capabilities.Endpoint.Admin, properties: {banner: {type: string, default: hi}}}
node_types:
  my.Machine:
    derived_from: Compute
    properties: {rack: {type: string}, label: {type: string}, spot: {type: boolean, default: false}, note: {type: string}}
    capabilities: {endpoint: my.Endpoint}
  my.Disk: {derived_from: BlockStorage, properties: {iops: {type: integer}}}
  my.Net: {derived_from: tosca.nodes.network.Network, properties: {mtu: {type: integer}}}
relationship_types:
  my.Attaches: {derived_from: AttachesTo, properties: {cache: {type: string}}}
policy_types:
  my.Limits: {derived_from: runnel.policies.Limits, properties: {max_cores: {type: integer}}}
";
    let topology = "
node_templates:
  box:
    type: my.Machine
    properties: {rack: r1, label: read, note: ''}
    requirements: [{local_storage: {node: disk, relationship: {type: my.Attaches, properties: {cache: none}}}}]
  disk: {type: my.Disk, properties: {size: 1 GB, iops: 9}}
  lan: {type: my.Net, properties: {cidr: 10.0.0.0/24, mtu: 1400}}
policies: [{most: {type: my.Limits, properties: {max_cores: 2, max_machines: 3}}}]
outputs: {label: {value: {get_property: [box, label]}}}";
    let named = ["`rack` of `box`", "`cache` of", "`iops` of", "`mtu` of", "`max_cores` of", "`banner` of"];
    assert_reports(&valid(&bundle(topology, types), &Options::default()), Severity::Warning, &named);
}

#[test]
fn an_attribute_that_nothing_gives_stops_a_plan() {
    let types = "node_types: {my.Machine: {derived_from: Compute, attributes: {serial: {type: string}}}}";
    let topology = "node_templates: {box: {type: my.Machine}}\noutputs: {o: {value: {get_attribute: [box, serial]}}}";
    let reading = read(&bundle(topology, types), &Options::default());
    assert_reports(&reading, Severity::Error, &["nothing gives the attribute `serial` of `box` a value"]);
}

#[test]
fn an_artifacts_file_may_come_from_an_input() {
    let files = fixture("tosca/artifact-file-from-input.yaml");
    let topology = valid(&files, &parameters(json!({"picture": "redis:7"}))).topology;
    assert_eq!(topology.software.containers["app"].image, "redis:7");
}

#[test]
fn functions_can_read_a_relationship() {
    let topology = plain("relationship-in-functions/template.yaml");
    assert_eq!(shown(&topology.outputs["pool"].value), 8);
    assert_eq!(shown(&topology.software.nodes["front"].install[0].inputs["NOTE"]), "fresh");
}

#[test]
fn an_empty_id_is_none_and_plain_tosca_formats_nothing() {
    let topology = plain("empty-volume-id.yaml");
    assert_eq!(topology.resources["disk"].presence, Presence::Managed);
    assert_eq!(attributes(&topology, "disk"), json!({"size": 10}));
    assert!(topology.software.is_empty());
    let topology = lowered("node_templates: {lan: {type: Network, properties: {network_id: '', cidr: 10.0.0.0/24}}}");
    assert_eq!(topology.resources["lan"].presence, Presence::Managed);
}

#[test]
fn a_fraction_of_a_core_rounds_up() {
    for (written, cores) in [("1.0", 1), ("1.5", 2)] {
        let mut files = fixture("tosca/fractional-cpus.yaml");
        let text = files.files.values_mut().next().unwrap();
        *text = String::from_utf8_lossy(text).replace("num_cpus: 1.0", &format!("num_cpus: {written}")).into();
        assert_eq!(valid(&files, &Options::default()).topology.workload.components["runtime"].need.vcpus, cores);
    }
}

#[test]
fn a_folder_goes_along_whole() {
    let files = fixture("tosca/folder-as-dependency/template.yaml");
    assert!(read(&files, &Options::default()).needs.folders.contains("pages"));
    let files = files.with("pages/index.html", "hi").with("pages/img/logo.png", [0x89, 0xff]).with("pages.txt", "no");
    let software = valid(&files, &Options::default()).topology.software;
    let sent = software.nodes["site"].install[0].dependencies.iter().map(|it| (&*it.name, &*it.text, it.is_base64));
    assert_eq!(Vec::from_iter(sent), [("pages/img/logo.png", "if8=", true), ("pages/index.html", "hi", false)]);
}

#[test]
fn a_failover_pair_is_no_cycle_unless_each_depends_on_the_other() {
    let pair = |relationship: &str| {
        let node = |name: &str, other: &str| {
            format!(
                "  {name}:\n    type: SoftwareComponent\n    interfaces: {{Standard: {{create: \"true\\n\"}}}}\n    \
                 requirements: [{{host: box}}, {{peer: {{node: {other}, relationship: {relationship}}}}}]\n"
            )
        };
        format!("node_templates:\n  box: {{type: Compute}}\n{}{}", node("a", "b"), node("b", "a"))
    };
    for relationship in ["tosca.relationships.Root", "ConnectsTo"] {
        let nodes = lowered(&pair(relationship)).software.nodes;
        assert!(nodes.len() == 2 && nodes.values().all(|node| node.depends_on.is_empty()));
    }
    assert_refused(&pair("DependsOn"), &["in a cycle: a, b"]);
}

#[test]
fn components_with_gpus_do_not_share_a_machine() {
    let node = "{type: runnel.nodes.Component, requirements: [{host: {node_filter: {properties: [{gpu_model: T4}]}}}]}";
    let workload =
        lowered(&format!("node_templates: {{a: {node}, b: {node}, c: {{type: SoftwareComponent}}}}")).workload;
    assert_eq!(workload.components["a"].need.gpus, Some(GpuNeed { count: 1, vendor: None, model: Some("t4".into()) }));
    assert_eq!(workload.apart, [["a", "b"]]);
}
