use shared_models::{Catalog, Flavor, Image};

use super::*;
use crate::yaml;

const TOP: &str = "topologies: [{topology: a, cloudProvider: EC2}, {topology: b, tag: scaling}]
connections:
- name: link
  source: {componentName: a.node, address: 192.168.3.11, netmask: 24}
  target: {componentName: b.node, address: 192.168.3.12, netmask: 255.255.255.0, scalingPool: 192.168.3.12-192.168.3.20}";
const PART: &str = "components: [{name: node, nodeType: t2.medium, OStype: Ubuntu 16.10, role: slave}]";

fn files(top: &str, parts: &[(&str, &str)]) -> Files {
    let mut files = Files { top: top.to_owned(), ..Files::default() };
    parts.iter().for_each(|(name, text)| files.add(name, (*text).to_owned()));
    files
}

fn nodes(files: &Files, catalog: &Catalog) -> crate::Result<Value> {
    let bundle = Plan::read(files)?.template(catalog)?.bundle;
    let text = &bundle.files[&bundle.entry];
    let reading = ::template::read(&::template::Bundle::new("t.yaml", text.as_str()), &Default::default());
    assert_eq!(reading.diagnostics, [], "{text}");
    Ok(yaml::to_json("template", text)?["topology_template"]["node_templates"].take())
}

fn machine(component: &str, catalog: &Catalog) -> Value {
    let top = format!("topologies: [{{topology: a}}]\ncomponents: [{{name: m, {component}}}]");
    nodes(&files(&top, &[]), catalog).unwrap()["m"].take()
}

#[test]
fn sub_topologies_do_not_overwrite_each_other() {
    let files = files(TOP, &[("a.yml", PART), ("b", PART)]);
    let plan = Plan::read(&files).unwrap();
    let merged = plan.merged();
    assert_eq!((list(&merged, &["components"]).len(), &merged["a"]), (2, &merged["b"]));
    assert_eq!(Plan::read(&self::files(&yaml::write(&merged), &[])).unwrap().merged(), merged);
    assert_eq!(plan.groups("b").unwrap(), ["b-node"]);
    assert!(plan.groups("a").unwrap_err().0.ends_with("tagged `scaling`: [b]"));

    let nodes = nodes(&files, &Catalog::default()).unwrap();
    assert_eq!(
        nodes["a-node"]["capabilities"]["os"]["properties"],
        json!({"distribution": "ubuntu", "version": "16.10"})
    );
    assert_eq!(nodes["a-node-eth0"]["properties"]["ip_address"], "192.168.3.11");
    assert_eq!(nodes["b-node-eth0"]["properties"], json!({"order": 0}));
    assert_eq!(nodes["net-192-168-3-0-24"]["properties"]["start_ip"], "192.168.3.12");
}

#[test]
fn a_size_is_the_clouds_own_then_an_alias_then_its_cores_and_memory() {
    let mut catalog = Catalog::default();
    let by_need = machine("nodetype: t2.medium", &catalog);
    assert_eq!(by_need["capabilities"]["host"]["properties"], json!({"num_cpus": 2, "mem_size": "4096 MiB"}));
    catalog.flavors.push(Flavor { name: "medium".into(), ..Flavor::default() });
    catalog.site.flavor_aliases.insert("t2.medium".into(), "medium".into());
    for size in ["medium", "t2.medium", "unheard-of"] {
        assert_eq!(machine(&format!("nodeType: {size}"), &catalog)["properties"]["flavor"], size);
    }
}

#[test]
fn a_system_is_an_image_or_else_a_distribution() {
    let catalog = Catalog { images: vec![Image { name: "Site 3".into(), ..Image::default() }], ..Catalog::default() };
    assert_eq!(machine("OStype: Site 3", &catalog)["properties"]["image"], "Site 3");
    assert_eq!(machine("OStype: Ubuntu 22.04 LTS", &catalog)["capabilities"]["os"]["properties"]["version"], "22.04");
    assert_eq!(
        machine("ports: [80, 53/udp]", &catalog)["capabilities"]["endpoint"]["properties"]["ports"]["udp-53"]["target"],
        53
    );
}

#[test]
fn what_is_not_carried_out_is_a_warning() {
    let part = "components: [{name: node, script: /root/a.sh}]";
    let mut catalog = Catalog::default();
    catalog.site.network = Some("campus".into());
    let template = Plan::read(&files(TOP, &[("a", part), ("b", PART)])).unwrap().template(&catalog).unwrap();
    let warnings = Vec::from_iter(template.warnings).join("\n");
    assert!(["planned for EC2", "are not run", "`campus`"].iter().all(|words| warnings.contains(words)), "{warnings}");
}

#[test]
fn a_refusal_names_the_cause_and_the_place() {
    let port = |port: &str| {
        format!(
            "subnets: [{{name: s, subnet: 10.0.0.0, netmask: 24}}]\ncomponents: [{{name: node, ethernet_port: [{port}]}}]"
        )
    };
    for (a, reason) in [
        ("components: []".to_owned(), "a:1:1: a level-1 document needs"),
        ("components:\n- name: x\n- name: x".to_owned(), "a:3:3: the name `x` is used twice"),
        (format!("components: [{}]", "{},".repeat(1001)), "more than 1000 entries"),
        (format!("{PART}\na: &a {}\nb: [{}]", "x".repeat(50_000), "*a,".repeat(100)), "together exceed 4 MiB"),
        ("components: [{name: a b}]".to_owned(), "letters, digits"),
        ("components: [{name: node, OStype: [x]}]".to_owned(), "`OStype` is a list"),
        ("components: [{name: node, ports: [http]}]".to_owned(), "a list such as"),
        ("components: [{name: other}]".to_owned(), "names `a.node`, which is not a component"),
        (port("{name: p, subnet_name: t}"), "not among the `subnets`"),
        (port("{name: p, subnet_name: s, address: 10.0.1.1}"), "10.0.1.1 is not in 10.0.0.0/24"),
    ] {
        let refusal = nodes(&files(TOP, &[("a", &a), ("b", PART)]), &Catalog::default()).unwrap_err().0;
        assert!(refusal.contains(reason), "{refusal}");
    }
    let refusal = |parts| nodes(&files(TOP, parts), &Catalog::default()).unwrap_err().0;
    assert!(refusal(&[("a", PART)]).contains("no level-1 document for its topology `b`"));
    assert!(refusal(&[("c", PART)]).contains("no topology `c`; it has: a, b"));
}

#[test]
fn verifying_looks_for_a_size_and_a_system() {
    assert_eq!(names_machines(&format!("a:\n  {PART}")), Ok(true));
    assert_eq!(names_machines(PART), Ok(true));
    assert_eq!(names_machines("components: [{name: a, nodeType: small}]"), Ok(false));
}
