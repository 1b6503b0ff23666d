//! Lifecycle operations and containers.

use serde_json::json;
use template::{Options, validate};
use topology::software::{ClusterKind, PublishedPort, Runner, StepOutput};

use crate::support::*;

pub const TWO_TIERS: &str = "
node_templates:
  front: {type: Compute, capabilities: {scalable: {properties: {default_instances: 2}}}}
  back: {type: Compute}
  engine:
    type: DBMS
    properties: {root_password: hush}
    requirements: [{host: back}]
    interfaces:
      Standard: {create: {implementation: db.yml, inputs: {password: {get_property: [SELF, root_password]}}}}
  db: {type: Database, capabilities: {database_endpoint: {properties: {port: 5432}}}, requirements: [{host: engine}]}
  app:
    type: SoftwareComponent
    artifacts: {logo: {file: logo.png, deploy_path: /srv/}}
    requirements:
      - host: front
      - database:
          node: db
          capability: database_endpoint
          relationship:
            type: ConnectsTo
            interfaces:
              Configure:
                add_source: {implementation: run.sh, inputs: {client: {get_attribute: [SOURCE, private_address]}}}
    interfaces:
      Standard:
        inputs: {own: {get_attribute: [HOST, private_address]}}
        operations:
          stop: run.sh
          start:
            implementation: {primary: run.sh, timeout: 30}
            inputs:
              port: {get_property: [SELF, database, port]}
              db: {get_attribute: [SELF, database, ip_address]}
              socket: {get_operation_output: [engine, Standard, create, SOCKET]}";

#[test]
fn operations_become_ordered_steps_on_each_machine() {
    let files = bundle(TWO_TIERS, "").with("run.sh", "true\r\n").with("db.yml", "[]").with("logo.png", [0xff_u8]);
    let nodes = valid(&files, &Options::default()).topology.software.nodes;
    assert_eq!(nodes.keys().collect::<Vec<_>>(), ["engine", "db", "app", "app-2"]);
    let app = &nodes["app-2"];
    assert_eq!(app.host.machine.as_deref(), Some("front-2"));
    assert_eq!(Vec::from_iter(&app.depends_on), ["db"]);
    assert_eq!((app.files[0].path.as_str(), app.files[0].base64.as_str()), ("/srv/logo.png", "/w=="));
    let [start, announce] = &app.install[..] else { panic!("{:?}", app.install) };
    let inputs: Vec<_> = start.inputs.values().map(shown).collect();
    assert_eq!(json!(inputs), json!(["<front-2.private_address>", 5432, "<back.private_address>"]));
    assert_eq!((start.implementation.text.as_str(), start.timeout_seconds), ("true\n", Some(30)));
    assert_eq!(
        start.passed["socket"],
        StepOutput { node: "engine".into(), step: "create".into(), name: "SOCKET".into() }
    );
    assert_eq!((announce.name.as_str(), announce.runs_on.as_deref()), ("add_source db", Some("db")));
    assert_eq!(shown(&announce.inputs["client"]), "<front-2.private_address>");
    assert_eq!(app.uninstall[0].name, "stop");
    let create = &nodes["engine"].install[0];
    assert!(create.runner == Runner::Ansible && create.outputs.contains("SOCKET"));
    assert_eq!(shown(&create.inputs["password"]), topology::HIDDEN);
}

#[test]
fn a_missing_script_stops_a_plan_but_not_a_validation() {
    let topology = "node_templates: {vm: {type: Compute, interfaces: {Standard: {create: setup.sh}}}}";
    assert!(validate(&bundle(topology, ""), &Options::default()).valid);
    assert_refused(topology, &["the file `setup.sh` is missing"]);
}

#[test]
fn a_placed_container_runs_where_the_planner_says() {
    let mut topology = lowered(
        "
node_templates:
  shop:
    type: runnel.nodes.Container
    properties:
      image: shop:1
      command: serve --title 'My shop'
      ports: [22:22, 53:53/udp]
      environment: {PEERS: {join: [{get_attribute: [SELF, private_addresses]}, ' ']}}
    capabilities: {scalable: {properties: {default_instances: 2}}}",
    );
    assert_eq!(topology.workload.components["shop-2"].endpoints.len(), 2);
    topology.place(&[("shop", "m1"), ("shop-2", "m2")].into());
    let shop = &topology.software.containers["shop"];
    assert_eq!(shop.command, ["serve", "--title", "My shop"]);
    assert_eq!(shop.ports[0], PublishedPort { published: 22, target: 22, protocol: "tcp".into() });
    assert_eq!(shop.replicas[1].machine.as_deref(), Some("m2"));
    assert_eq!(shown(&shop.environment["PEERS"]), "<m1.private_address> <m2.private_address>");
    assert_eq!(topology.software.cluster, Some(ClusterKind::Swarm));
}
