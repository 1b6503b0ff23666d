//! The Infrastructure Manager's catalog on the sandbox. What is expected follows from `IM/tosca/Tosca.py`.

use super::*;
use crate::harness::{Ran, text};

fn corpus(path: &str) -> std::path::PathBuf {
    std::path::PathBuf::from(std::env::var_os("CORPUS").expect("CORPUS names the folder of the public corpora"))
        .join(path)
}

/// A template, its parameters, its machines, and one output with `{MACHINE}` for a public address.
///
/// A machine is `NAME FLAVOR`, then its volumes in GiB, then `public` with the ports that it opens beside SSH.
type Case<'a> = (&'a str, &'a str, &'a [&'a str], (&'a str, &'a str));

const EXPECTED: [Case<'_>; 10] = [
    (
        "simple-node-disk.yml",
        r#"num_instances=2 storage_size=20_GiB ports={"a":{"source_range":[2000,2100],"remote_cidr":"192.0.2.0/24"}}"#,
        &[
            "simple_node m1.medium 20G public 2000-2100<192.0.2.0/24",
            "simple_node-2 m1.medium 20G public 2000-2100<192.0.2.0/24",
        ],
        ("node_ip", "{simple_node}"),
    ),
    (
        "kubernetes.yaml",
        "wn_num=2 kube_allowed_cidr=192.0.2.0/24 fe_instance_type=m1.large",
        &["front m1.large 10G public 443<192.0.2.0/24 80<192.0.2.0/24", "wn m1.medium", "wn-2 m1.medium"],
        ("api_endpoint", "https://{front}:6443"),
    ),
    (
        "slurm_cluster.yml",
        "wn_num=2 wn_extra_disk_size=10_GiB",
        &["lrms_server m1.small public", "lrms_wn m1.small 10G", "lrms_wn-2 m1.small 10G"],
        ("cluster_ip", "{lrms_server}"),
    ),
    (
        "hadoop_cluster.yaml",
        "",
        &["hadoop_server m1.medium public 8088 9870", "hadoop_wn m1.medium"],
        ("cluster_ip", "{hadoop_server}"),
    ),
    ("jmeter_cluster.yml", "", &["front m1.small public", "wn m1.small"], ("cluster_ip", "{front}")),
    (
        "obm.yaml",
        "",
        &["obm_compute_node m1.large public 443 80", "obm_server m1.large 10G 10G public 443 5432 80"],
        ("obm_compute_url", "http://{obm_compute_node}/api.php"),
    ),
    (
        "sqaaas.yaml",
        "",
        &["front m1.medium 10G public 443 6443 8443", "wn m1.medium"],
        ("badgr_api_endpoint", "https://{front}:8443"),
    ),
    ("storm.yml", "", &["fe m1.small public 8080", "wn m1.small"], ("storm_ui", "http://{fe}:8080")),
    (
        "mesos_cluster.yaml",
        "",
        &[
            "mesos_master_server m1.medium public 10000-10100 4400 5050 8080",
            "mesos_slave_server m1.small",
            "mesos_slave_server-2 m1.small",
        ],
        ("mesos_endpoint", "http://{mesos_master_server}:5050"),
    ),
    (
        "nomad.yaml",
        "",
        &["front m1.medium public 443 4646 80 8501", "wn m1.medium", "wn_pub m1.medium public 443 80"],
        ("nomad_ui", "https://{front}:4646"),
    ),
];

impl World {
    async fn run_on_catalog(&self, command: &str, template: &str, more: &[String]) -> Ran {
        let folder = corpus("im-tosca");
        let file = folder.join("templates").join(template);
        let mut arguments = vec![command.to_owned(), "app".to_owned(), file.display().to_string()];
        let mut unread = vec![folder.join("artifacts"), folder.join("custom_types.yaml")];
        while let Some(path) = unread.pop() {
            unread.extend(path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()));
            for branch in ["main", "sage"].into_iter().filter(|_| path.is_file()) {
                let (site, name) = ("https://raw.githubusercontent.com", path.strip_prefix(&folder).unwrap().display());
                arguments.push(format!("--file={site}/grycap/tosca/{branch}/{name}={}", path.display()));
            }
        }
        self.cli.run(&Vec::from_iter(arguments.iter().chain(more).map(String::as_str))).await
    }

    /// A machine as the cloud has it, in the form of [`EXPECTED`].
    fn describe(&self, machine: &Value) -> String {
        let of_kind = |kind| self.sandbox.list(kind).into_iter().map(|item| item.json);
        let server = of_kind("server").find(|server| server["id"] == machine["serverId"]).unwrap();
        let port = of_kind("port").find(|port| port["device_id"] == server["id"]).unwrap();
        let mut words = vec![text(machine, "name"), text(machine, "flavor")];
        let volumes = of_kind("volume").filter(|volume| volume["attachments"][0]["server_id"] == server["id"]);
        words.extend(volumes.map(|volume| format!("{}G", volume["size"])));
        words.extend(of_kind("floating_ip").filter(|it| it["port_id"] == port["id"]).map(|_| "public".to_owned()));
        let rules = of_kind("security_group_rule").filter(|rule| {
            let is_own = port["security_groups"].as_array().unwrap().contains(&rule["security_group_id"]);
            is_own
                && rule["direction"] == "ingress"
                && rule["remote_group_id"].is_null()
                && rule["port_range_max"] != 22
        });
        let mut rules = Vec::from_iter(rules.map(|rule| {
            let (first, last) = (&rule["port_range_min"], &rule["port_range_max"]);
            let ports = if first == last { first.to_string() } else { format!("{first}-{last}") };
            let source = rule["remote_ip_prefix"].as_str().filter(|source| *source != "0.0.0.0/0");
            source.map_or(ports.clone(), |source| format!("{ports}<{source}"))
        }));
        rules.sort();
        [words, rules].concat().join(" ")
    }
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn ten_templates_make_what_the_infrastructure_manager_would() {
    let world = World::start().await;
    for (template, parameters, machines, (output, value)) in EXPECTED {
        let parameters = parameters.split_whitespace().map(|pair| format!("--param={}", pair.replace("_GiB", " GiB")));
        world.run_on_catalog("apply", template, &Vec::from_iter(parameters.chain(["--yes".into()]))).await.ok();
        let provision = world.ann.list("/v1/provisions").await.remove(0);
        let found = provision["deployParameters"].as_array().unwrap();
        assert_eq!(Vec::from_iter(found.iter().map(|machine| world.describe(machine))), machines, "{template}");
        let value = found.iter().fold(value.to_owned(), |value, machine| {
            value.replace(&format!("{{{}}}", text(machine, "name")), machine["floatingAddress"].as_str().unwrap_or("?"))
        });
        assert_eq!(world.cli.run(&["outputs", "app", "--json"]).await.json()[output], value, "{template}");
        world.cli.run(&["destroy", "app", "--yes"]).await.ok();
    }
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn every_sound_template_plans_unless_it_is_for_a_platform_or_a_function() {
    let world = World::start().await;
    world.add_flavor("x1.huge", 16, 65536, json!({}));
    world.add_flavor("g1.huge", 16, 65536, json!({"pci_passthrough:alias": "t4:1"}));
    let index = std::fs::read_to_string(corpus("im-tosca/index.tsv")).unwrap();
    let names = index.lines().filter_map(|row| row.strip_suffix("\t-\tvalid")?.strip_prefix("templates/"));
    let mut planned = 0;
    for name in names {
        let ran = world.run_on_catalog("plan", name, &[]).await;
        if ["faas_function.yaml", "k8s_app.yaml"].contains(&name) {
            assert_says(&ran.failed(1), "which Runnel does not drive");
        } else {
            ran.ok();
            planned += 1;
        }
    }
    assert!(planned > 20, "{planned}");
}
