//! Excess is refused by name, by a server that has little memory and processor time, and which then serves on.

use std::io::{Cursor, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::harness::{Client, Runnel, TIMEOUT, text};

const HOT: &str = "heat_template_version: wallaby\n";
const TOSCA: &str = "tosca_definitions_version: tosca_simple_yaml_1_3\n";

/// The kernel ends it if it goes beyond either cap. Processor time, unlike the clock's, is the same on a busy machine.
/// The cap on memory counts addresses, which follow the memory in use only because the allocator has a single arena.
async fn capped() -> Runnel {
    capped_at(512).await
}

async fn capped_at(mebibytes: u64) -> Runnel {
    let runnel = Runnel::start_with(&[("TOKIO_WORKER_THREADS", "2"), ("RAYON_NUM_THREADS", "2")]).await;
    let caps =
        [format!("--pid={}", runnel.processes[0].pid()), format!("--data={}", mebibytes << 20), "--cpu=90".to_owned()];
    assert!(std::process::Command::new("prlimit").args(caps).status().unwrap().success());
    runnel
}

fn single(text: String) -> Value {
    json!({"entry": "main.yaml", "files": {"main.yaml": text}})
}

/// A few lines that stand for nine to the power of `levels` values.
fn aliases(levels: usize) -> String {
    let level = |n: usize| format!(", a{n}: &a{n} [{}]", format!("*a{},", n - 1).repeat(9));
    format!("{{a0: &a0 x{}}}", (1..=levels).map(level).collect::<String>())
}

fn archive(files: usize, bytes: usize) -> Value {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let method = if bytes > 0 { zip::CompressionMethod::Deflated } else { zip::CompressionMethod::Stored };
    for number in 0..files {
        let options = zip::write::SimpleFileOptions::default().compression_method(method);
        zip.start_file(format!("{number}.yaml"), options.compression_level((bytes > 0).then_some(1))).unwrap();
        zip.write_all(&vec![0; bytes]).unwrap();
    }
    json!({"entry": "app.csar", "binaryFiles": {"app.csar": BASE64_STANDARD.encode(zip.finish().unwrap().into_inner())}})
}

async fn validate(client: &Client, template: Value) -> Value {
    client.post("/v1/validations", json!({"template": template})).await.ok()
}

async fn assert_refused(runnel: &Runnel, template: Value, expected: &str) {
    let report = validate(&runnel.admin, template).await;
    let said = report["diagnostics"].to_string();
    assert!(report["valid"] == false && said.contains(expected), "no `{expected}` in {said:.2000}");
}

#[tokio::test]
async fn a_template_in_excess_is_refused_by_name() {
    let runnel = capped().await;
    let group = |inner: &str| {
        format!("{{type: OS::Heat::ResourceGroup, properties: {{count: 4000000000, resource_def: {inner}}}}}")
    };
    let node = "{type: tosca.nodes.Compute, capabilities: {scalable: {properties: {min_instances: 4000000000}}}}";
    let mut imports =
        single(format!("{TOSCA}imports: [{}]", (0..200).map(|n| format!("{n}.yaml,")).collect::<String>()));
    for n in 0..200 {
        imports["files"][format!("{n}.yaml")] = format!("{TOSCA}dsl_definitions: {}", aliases(5)).into();
    }
    for (template, expected) in [
        (single(format!("{HOT}description: {}", aliases(12))), "with its aliases expanded"),
        (imports, "files together exceed"),
        (single(format!("{HOT}description: {}", "[".repeat(100_000))), "nest more than 64 deep"),
        (single(format!("{HOT}description:\n{}x", "- ".repeat(100_000))), "nest more than 64 deep"),
        (single(format!("{HOT}#{}", "x".repeat(4 << 20))), "larger than 4 MiB"),
        (
            single(format!("{HOT}resources: {{g: {}}}", group(&group("{type: OS::Heat::None}")))),
            "more than 10000 resources",
        ),
        (single(format!("{HOT}resources: {{again: {{type: main.yaml}}}}")), "nest more than 5 deep"),
        (single(format!("{TOSCA}topology_template: {{node_templates: {{a: {node}}}}}")), "a node has at most 1000"),
        (
            single(format!("{TOSCA}topology_template: {{node_templates: {{? {} : {node}}}}}", "a".repeat(1 << 20))),
            "longer than 1024",
        ),
        (archive(1, 33 << 20), "unpacks to more than 32 MiB"),
        (archive(2001, 0), "more than 2000 files"),
    ] {
        assert_refused(&runnel, template, expected).await;
    }
}

/// A HOT template of groups, each given as its name, its size and its member.
fn groups(groups: &[(&str, usize, &str)]) -> String {
    let group = |(name, count, member): &(&str, usize, &str)| {
        format!("  {name}: {{type: OS::Heat::ResourceGroup, properties: {{count: {count}, resource_def: {member}}}}}\n")
    };
    format!("{HOT}resources:\n{}", groups.iter().map(group).collect::<String>())
}

/// A group of `count` members that each wait for 2,000 resources.
fn waiting_group(count: usize, member: &str) -> String {
    let names = Vec::from_iter((0..2000).map(|n| format!("n{n}")));
    let awaited: String = names.iter().map(|name| format!("  {name}: {{type: OS::Heat::None}}\n")).collect();
    let members = format!("properties: {{count: {count}, resource_def: {member}}}");
    format!(
        "{HOT}resources:\n{awaited}  g: {{type: OS::Heat::ResourceGroup, depends_on: [{}], {members}}}",
        names.join(",")
    )
}

#[tokio::test]
async fn implied_dependencies_that_grow_with_the_square_are_refused_by_name() {
    let runnel = capped().await;
    let subnet = "{type: OS::Neutron::Subnet, properties: {network: n, cidr: 10.0.0.0/24}}";
    let port = "{type: OS::Neutron::Port, properties: {network: n}}";
    let server = "{type: OS::Nova::Server, properties: {flavor: f, image: i}}";
    let router = "{type: OS::Neutron::Router}";
    let interface = "{type: OS::Neutron::RouterInterface, properties: {subnet: s, router: {list_join: ['', {get_attr: [r, refs]}]}}}";
    let address = "{type: OS::Neutron::FloatingIP, properties: {floating_network: outside, port_id: p}}";
    for (template, expected) in [
        (groups(&[("a", 4900, subnet), ("b", 4900, port)]), "more than 2000000 steps"),
        (groups(&[("a", 4900, subnet), ("b", 4900, server)]), "more than 2000000 steps"),
        (groups(&[("r", 100, router), ("i", 100, interface), ("f", 1000, address)]), "more than 2000000 steps"),
        (groups(&[(&"a".repeat(900), 600, subnet), ("b", 600, port)]), "dependencies take more than 128 MiB"),
    ] {
        assert_refused(&runnel, single(template), expected).await;
    }
}

#[tokio::test]
async fn heat_dependencies_that_grow_with_the_square_are_refused_by_name() {
    let runnel = capped().await;
    let networks = "{network: n},".repeat(8);
    let server = format!("{{type: OS::Nova::Server, properties: {{flavor: f, image: i, networks: [{networks}]}}}}");
    let table = "{type: AWS::EC2::RouteTable, properties: {VpcId: v}}";
    let attachment = "{type: AWS::EC2::VPCGatewayAttachment, properties: {VpcId: v, InternetGatewayId: i}}";
    for (template, expected) in [
        (waiting_group(4900, "{type: OS::Heat::None}"), "128 MiB with its dependencies"),
        (waiting_group(800, &server), "128 MiB with its dependencies"),
        (groups(&[("t", 1000, table), ("a", 1000, attachment)]), "more than 10000 resources"),
    ] {
        assert_refused(&runnel, single(template), expected).await;
    }
}

#[tokio::test]
async fn tosca_dependencies_that_grow_with_the_square_are_refused_by_name() {
    let runnel = capped().await;
    let scalable = json!({"scalable": {"properties": {"min_instances": 1000, "max_instances": 1000}}});
    let machines =
        |needs: Value| json!({"type": "tosca.nodes.Compute", "capabilities": scalable, "requirements": needs});
    let software = |needs: Value| {
        let interfaces = json!({"Standard": {"create": "#!/bin/sh\ntrue\n"}});
        json!({"type": "tosca.nodes.SoftwareComponent", "interfaces": interfaces, "requirements": needs})
    };
    let long = "a".repeat(250);
    let direct = json!({&long: machines(json!([])), "b": machines(json!([{"dependency": long}]))});
    let through_an_idle_node = json!({
        "m": machines(json!([])),
        "n": machines(json!([])),
        "before": software(json!([{"host": "m"}])),
        "idle": {"type": "tosca.nodes.Compute", "requirements": [{"dependency": "before"}]},
        "after": software(json!([{"host": "n"}, {"dependency": "idle"}])),
    });
    for nodes in [direct, through_an_idle_node] {
        let template = format!("{TOSCA}topology_template: {{node_templates: {nodes}}}");
        assert_refused(&runnel, single(template), "expands to more than 64 MiB").await;
    }
}

#[tokio::test]
async fn a_gateway_that_many_interfaces_lead_to_counts_once() {
    let runnel = capped().await;
    let template = groups(&[
        ("i", 300, "{type: OS::Neutron::RouterInterface, properties: {router: r, subnet: s}}"),
        ("g", 300, "{type: OS::Neutron::RouterGateway, properties: {router_id: r, network: outside}}"),
        ("f", 1000, "{type: OS::Neutron::FloatingIP, properties: {floating_network: outside, port_id: p}}"),
    ]);
    let report = validate(&runnel.admin, single(template)).await;
    assert_eq!(report["valid"], true, "{}", report["diagnostics"]);
}

#[tokio::test]
async fn ten_thousand_resources_are_within_the_limits() {
    let runnel = capped().await;
    let networks: String = (0..10_000).map(|n| format!("  n{n}: {{type: OS::Neutron::Net}}\n")).collect();
    let report = validate(&runnel.admin, single(format!("{HOT}resources:\n{networks}"))).await;
    assert_eq!((&report["diagnostics"], report["resources"].as_array().unwrap().len()), (&json!([]), 10_000));
}

#[tokio::test]
async fn a_request_in_excess_is_refused_by_name() {
    let runnel = capped().await;
    let client = &runnel.admin;
    let parameter = |value: String| format!(r#"{{"parameters": {{"a": {value}}}}}"#);
    let credentials = |text: String| json!({"name": "uni", "file": {"text": text}}).to_string();
    let machines = json!({"billingSeconds": 60, "types": [{"name": "small", "speed": 1, "price": 1}]});
    let workflow = |text: String| json!({"workflow": text, "machines": machines, "deadlineSeconds": 9}).to_string();
    let jobs: String = (0..=10_000).map(|n| format!("<job id='{n}' runtime='1'/>")).collect();
    let long_id =
        format!("<adag><child ref='{}'>{}</child></adag>", "x".repeat(1 << 20), "<parent ref='a'/>".repeat(9000));
    let entities = "<!DOCTYPE adag [<!ENTITY a 'x'><!ENTITY b '&a;&a;'>]><adag>&b;</adag>".to_owned();
    for (path, body, status, expected) in [
        ("/v1/plans", " ".repeat(20 << 20), 413, "at most 16 MiB"),
        ("/v1/plans", parameter(format!("[{}0]", "0,".repeat(7_000_000))), 413, "more than 500000 values"),
        ("/v1/plans", parameter("[".repeat(100_000)), 422, "nest more than 64 deep"),
        ("/v1/credentials", credentials(format!("clouds: {{a: {}}}", aliases(12))), 422, "aliases expand too far"),
        (
            "/v1/credentials",
            credentials(format!("OS_A=x\n{}", "OS_A=$OS_A$OS_A\n".repeat(60))),
            422,
            "more than 16 KiB",
        ),
        ("/v1/schedules", workflow(format!("<adag>{jobs}</adag>")), 422, "more than 10000 tasks"),
        ("/v1/schedules", workflow(long_id), 422, "longer than 256 bytes"),
        ("/v1/schedules", workflow("<adag><job id='a' runtime='1e300'/></adag>".into()), 422, "more than 1e15"),
        ("/v1/schedules", workflow(entities), 422, "DTD"),
        ("/v1/schedules", workflow("<a>".repeat(100_000)), 422, "invalid XML"),
    ] {
        let request = client.request(Method::POST, path).header("content-type", "application/json").body(body);
        let detail = client.send(request).await.refused(status);
        assert!(detail.contains(expected), "no `{expected}` in {detail:.2000}");
    }
}

#[tokio::test]
async fn what_a_request_has_too_many_is_named() {
    let runnel = Runnel::start().await;
    let client = &runnel.admin;
    let refusal = client.get("/v1/plans?nmae=a&limit=5&sort=id").await.refused(400);
    assert!(refusal.starts_with("unknown query parameter `nmae`, `sort`; this route takes name,"), "{refusal}");
    assert!(client.get("/v1/me?all=true").await.refused(400).ends_with("takes none"));

    let document = client.get("/openapi.json").await.ok();
    for (path, item) in document["paths"].as_object().unwrap() {
        // A guest's tools add fields of their own to a signal.
        let with_bodies = item.as_object().unwrap().iter().filter(|(_, route)| route.get("requestBody").is_some());
        for (method, _) in with_bodies.filter(|_| !path.starts_with("/v1/signals/")) {
            let filled = path
                .split('/')
                .map(|part| if part.starts_with('{') { "00000000-0000-0000-0000-000000000000" } else { part });
            let request = client.request(method.to_uppercase().parse().unwrap(), &Vec::from_iter(filled).join("/"));
            let refusal = client.send(request.json(&json!({"surplus": 1}))).await.refused(422);
            assert!(refusal.contains("unknown field `surplus`"), "{method} {path}: {refusal}");
        }
    }
}

#[tokio::test]
async fn what_an_apply_could_not_record_is_not_planned() {
    let sandbox = sandbox::Sandbox::start(sandbox::Config::default()).unwrap();
    let runnel = Runnel::start().await;
    runnel.admin.add_cloud("uni", &sandbox).await;
    for (body, expected) in [
        (r#"outputs: {o: {value: "a\0b"}}"#.to_owned(), "the output `o` holds a NUL"),
        (r#"resources: {v: {type: OS::Neutron::Net, properties: {name: "\0"}}}"#.to_owned(), "`v` holds a NUL"),
        (format!("resources:\n  ? {}\n  : {{type: OS::Neutron::Net}}", "x".repeat(3000)), "longer than 1024 bytes"),
    ] {
        let plan = json!({"name": "odd", "template": single(format!("{HOT}{body}"))});
        let refusal = runnel.admin.post("/v1/plans", plan).await.refused(422);
        assert!(refusal.contains(expected), "{refusal}");
    }
}

/// Values `v1` to `vN` on top of a random string, each made by `step` from the one before, which it calls `LAST`.
fn chain(length: usize, step: &str) -> String {
    let link = |n: usize| {
        let value = step.replace("LAST", &format!("{{get_attr: [v{}, value]}}", n - 1));
        format!("  v{n}: {{type: OS::Heat::Value, properties: {{value: {value}}}}}\n")
    };
    let links: String = (1..=length).map(link).collect();
    format!("{HOT}resources:\n  v0: {{type: OS::Heat::RandomString, properties: {{length: 512}}}}\n{links}")
}

#[tokio::test]
async fn values_that_grow_only_during_an_apply_are_refused_by_name() {
    // Values that reach the limit during an apply are held in several copies by then.
    let (runnel, sandbox) = (capped_at(1024).await, sandbox::Sandbox::start(sandbox::Config::default()).unwrap());
    runnel.admin.add_cloud("uni", &sandbox).await;
    let cli = runnel.cli(&runnel.admin);
    // `v2` has 128 KiB, and nothing but the provisioner can know that.
    let grown = chain(2, &format!("{{list_join: ['', [{}]]}}", "LAST,".repeat(16)));
    let copies = |count: usize| format!("[{}]", "{get_attr: [v2, value]},".repeat(count));
    let pieces =
        format!("{{str_split: [',', {{str_replace: {{template: '{}', params: {{x: LAST}}}}}}]}}", ",".repeat(20_000));
    let members = format!("{{count: 30, resource_def: {{type: OS::Heat::Value, properties: {{value: {pieces}}}}}}}");
    let group = format!("  g: {{type: OS::Heat::ResourceGroup, properties: {members}}}");
    for (number, (template, code, expected)) in [
        (format!("{grown}outputs: {{o: {{value: {}}}}}", copies(1_000)), 0, "the output o: computing it takes more"),
        (format!("{grown}outputs: {{o: {{value: {}}}}}", copies(100)), 0, "the outputs take more than 4 MiB"),
        (format!("{grown}  w: {{type: OS::Heat::Value, properties: {{value: {}}}}}", copies(1_000)), 1, "32 MiB"),
        (chain(0, "") + &group.replace("LAST", "{get_attr: [v0, value]}"), 1, "MiB"),
        (chain(12, "{list_concat_unique: [[[[[[[[[[[LAST]]]]]]]]]]]}"), 1, "nests more than 96 deep"),
    ]
    .into_iter()
    .enumerate()
    {
        let name = format!("p{number}");
        let ran = cli.run(&["apply", &name, &runnel.write("late.yaml", template), "--yes"]).await;
        let printed = ran.stdout + &ran.stderr;
        assert!(ran.code == Some(code) && printed.contains(expected), "no `{expected}` in {printed:.3000}");
        cli.run(&["destroy", &name, "--yes"]).await.ok();
    }
}

#[tokio::test]
async fn a_client_that_stalls_is_cut_off() {
    let mut runnel = Runnel::start().await;
    runnel.processes[0].set(&[("RUNNEL_READ_TIMEOUT_SECONDS", "2")]);
    runnel.processes[0].restart().await;
    let answer = async |sent: &str| {
        let mut stream = TcpStream::connect(runnel.url.trim_start_matches("http://")).await.unwrap();
        stream.write_all(sent.as_bytes()).await.unwrap();
        let mut reply = String::new();
        tokio::time::timeout(TIMEOUT, stream.read_to_string(&mut reply)).await.unwrap().unwrap();
        reply
    };
    let head = "POST /v1/tokens HTTP/1.1\r\nHost: runnel\r\nContent-Type: application/json\r\nContent-Length: 99\r\n";
    let whole_head = format!("{head}\r\n{{");
    let (silent, in_the_head, in_the_body) = tokio::join!(answer(""), answer(head), answer(&whole_head));
    assert_eq!([silent, in_the_head], ["", ""]);
    assert!(in_the_body.starts_with("HTTP/1.1 408") && in_the_body.contains("came too slowly"), "{in_the_body}");
}

/// `localhost` would resolve to an allowed address, so its refusal shows that no name is looked up unless it is listed.
#[tokio::test]
async fn a_name_that_is_not_listed_is_not_looked_up() {
    let sandbox = sandbox::Sandbox::start(sandbox::Config::default()).unwrap();
    let runnel = Runnel::start().await;
    let file = json!({"text": sandbox.clouds_yaml().replace("127.0.0.1", "localhost"), "entry": "sandbox-demo"});
    let reply = runnel.admin.post("/v1/credentials", json!({"name": "uni", "file": file})).await;
    assert!(text(&reply.body, "detail").contains("localhost is not among the hosts"), "{reply:?}");
    assert_eq!((reply.status, sandbox.call_count()), (422, 0));
}
