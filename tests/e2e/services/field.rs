//! The templates that two public clouds give their users, on a sandbox that is furnished as those clouds are.

use sandbox::{Config, Sandbox};
use serde_json::{Map, Value, json};

use super::on_sandbox;
use crate::harness::corpus;
use crate::heat::corpus::{play_guests, project_objects};
use crate::heat::{Project, gather};
use crate::provisioner::everything::KEYS;

const REGIONS: [&str; 2] = ["cbk", "dbl"];
const IMAGES: [&str; 3] =
    ["Jammy 22.04 (2022-08-11)", "Ubuntu Jammy 22.04 (2022-08-11)", "NeCTAR Ubuntu 22.04 LTS (Jammy) amd64"];
const NECTAR: &str = "https://raw.githubusercontent.com/NeCTAR-RC/heat-templates/master/";

/// Makes what the templates name, and gives the values of the parameters that stand for the user's own things.
async fn furnish(sandbox: &Sandbox, project: &mut Project) -> Value {
    let make = |user, path: &str, one: &str, fields: Value| {
        sandbox.call(user, "POST", path, json!({one: fields})).unwrap()[one]["id"].take()
    };
    for (number, region) in REGIONS.into_iter().enumerate() {
        for name in ["l1.tiny", "m1c.tiny", "m3.xsmall", "t3.xsmall"] {
            let flavor = json!({"name": name, "vcpus": 1, "ram": 2048, "disk": 50});
            make("admin", &format!("/{region}/compute/v2.1/flavors"), "flavor", flavor);
        }
        let neutron = |one: &str, fields| make("admin", &format!("/{region}/network/v2.0/{one}s"), one, fields);
        let outside = neutron("network", json!({"name": "ext-net", "router:external": true}));
        neutron("subnet", json!({"network_id": outside, "ip_version": 4, "cidr": format!("198.18.20{number}.0/24")}));
        let pool =
            json!({"name": "subnet-pool-v6_1", "prefixes": ["2001:db8::/48"], "default_prefixlen": 64, "shared": true});
        neutron("subnetpool", pool);
    }
    let images = IMAGES.map(|image| sandbox.add_image(image, "ubuntu", "22.04"));
    project.add_region(sandbox, REGIONS[1]).await;
    project.furnish().await;
    let outside = sandbox.list("network").into_iter().find(|it| it.name == "ext-net" && it.region == REGIONS[0]);
    let gateway = json!({"router": {"external_gateway_info": {"network_id": outside.unwrap().id}}});
    sandbox.call("demo", "PUT", &format!("/network/v2.0/routers/{}", sandbox.list("router")[0].id), gateway).unwrap();
    // One template takes its volume as a number.
    let volume = make("demo", "/volume/v3/volumes", "volume", json!({"name": "1", "size": 1}));
    let root = make("demo", "/volume/v3/volumes", "volume", json!({"size": 10, "imageRef": images[0]}));
    let zone = json!({"name": "example.org.", "email": "dns@example.org"});
    sandbox.call("demo", "POST", "/dns/v2/zones", zone).unwrap();
    json!({
        "availability_zone": "nova", "image": "debian-12", "ip_whitelist": "198.18.0.0/16", "key_name": "tester",
        "ssh_pubkey_name": "tester", "public_key": KEYS[0], "public_network": "ext-net", "zone": "example.org.",
        "dedicated_public_network": "private", "net": project.surroundings["network"], "volume_id": volume,
        "security_group": make("demo", "/network/v2.0/security-groups", "security_group", json!({"name": "mine"})),
        "snapshot": make("demo", "/volume/v3/snapshots", "snapshot", json!({"volume_id": root})),
    })
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn each_valid_template_of_the_field_but_troves_applies_and_destroys() {
    let folder = corpus("field-hot");
    let (sandbox, mut project) =
        on_sandbox(Config { regions: REGIONS.map(Into::into).into(), ..Config::default() }).await;
    let own = furnish(&sandbox, &mut project).await;
    // A user brings the certificate, and the corpus has its own copy of the file that is named by a URL.
    let pem = project.runnel.write("stand-in.pem", "a certificate or its key");
    let supplied =
        [format!("db.crt={pem}"), format!("db.key={pem}"), format!("{NECTAR}={}/", folder.join("nectar").display())];
    let mut before = project_objects(&sandbox);

    let (mut applied, mut refused, mut failures) = (0, Vec::new(), Vec::new());
    for (number, line) in std::fs::read_to_string(folder.join("index.tsv")).unwrap().lines().enumerate().skip(1) {
        let [file, environment, _] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let (path, name) = (folder.join(file), format!("t{number}"));
        let environment = (environment != "-").then(|| folder.join(environment));
        let mut source = vec![path.to_str().unwrap()];
        source.extend(environment.iter().flat_map(|path| ["--env", path.to_str().unwrap()]));
        source.extend(supplied.iter().flat_map(|file| ["--file", file]));
        if project.cli.run(&[&["validate", "--partial"], &source[..]].concat()).await.code != Some(0) {
            refused.push(file.to_owned());
            continue;
        }
        let stated = environment.as_ref().map(|path| std::fs::read_to_string(path).unwrap()).unwrap_or_default();
        let mut values = Map::new();
        for parameter in gather(&path).1.parameters {
            let stand_in = if parameter.type_name == "number" { json!(1) } else { json!("Some-text-1") };
            let fitting = own.get(&parameter.name).filter(|_| parameter.type_name != "number").cloned();
            let is_left_open = parameter.required && !stated.contains(&format!(" {}:", parameter.name));
            values.extend(fitting.or(is_left_open.then_some(stand_in)).map(|value| (parameter.name, value)));
        }
        let values = project.runnel.write("parameters.json", Value::from(values).to_string());
        let arguments = [&["apply", &name], &source[..], &["--cloud", "demo", "--params", &values, "--yes"]].concat();
        let ran = tokio::select! {
            ran = project.cli.run(&arguments) => ran,
            never = play_guests(&sandbox, &project.runnel.url) => never,
        };
        let destroyed = project.cli.run(&["destroy", &name, "--yes"]).await;
        let left: Vec<_> = project_objects(&sandbox).into_iter().filter(|it| !before.contains(it)).collect();
        // This one says that its volume outlasts its server, as it would under Heat.
        let retained: &[&str] = if file.ends_with("/snapshot_volume_example.yaml") { &["volume"] } else { &[] };
        before.extend(left.iter().cloned());
        match (ran.code, destroyed.code) {
            (Some(0), Some(0)) if left.iter().map(|(kind, _)| kind).eq(retained) => applied += 1,
            (Some(0), _) => failures.push(format!("{file}: left {left:?}: {}", destroyed.stderr)),
            _ => failures.push(format!("{file}: {}", ran.stderr.lines().rev().take(6).collect::<Vec<_>>().join(" | "))),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    // The first is the one that the index calls invalid.
    assert_eq!(
        refused,
        ["syseleven/single-server-with-existing-floating-ip/example.yaml", "nectar/trove_database.yaml"]
    );
    assert_eq!(applied, 52);
}
