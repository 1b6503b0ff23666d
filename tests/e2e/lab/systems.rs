//! Debian 13 guests with no Docker and a small MTU. `make test-systems` runs these, with the newest ansible-core.

use std::process::Stdio;

use tokio::process::{Child, Command};

use super::Lab;
use super::deployer::{fetch, rig_on};
use crate::deploying::playbooks::ansible;
use crate::deploying::{Rig, versions};
use crate::harness::{repository, text};

/// This machine, as guests reach it.
const HOST: &str = "198.18.255.254";

const TEMPLATE: &str = "
tosca_definitions_version: tosca_simple_yaml_1_3
topology_template:
  node_templates:
    a: {type: tosca.nodes.Compute, properties: {image: debian-13, role: manager}}
    b: {type: tosca.nodes.Compute, properties: {image: debian-13}}
";

/// Runnel's client cannot upload an image, so the lab's own does.
const ADD_IMAGE: &str = r#"
import json, sys
sys.path.insert(0, sys.argv[1])
from lab_seed import Session
admin = Session(dict(zip(("keystone", "glance"), map(int, sys.argv[2:]))), "admin")
image = {"name": "debian-13", "visibility": "public", "disk_format": "raw", "container_format": "bare",
         "os_distro": "debian", "os_version": "13", "lab_system": "debian-13", "lab_mtu": "1442"}
made = json.load(admin.send("POST", "glance", "/v2/images", image))
admin.send("PUT", "glance", f"/v2/images/{made['id']}/file", bytes(1024))
"#;

/// Adds the image `debian-13` to the lab.
pub fn add_debian_13(lab: &Lab) {
    let keystone = reqwest::Url::parse(&lab.login("admin").auth_url).unwrap().port().unwrap();
    let mut python = std::process::Command::new("/usr/bin/python3");
    python.args(["-Bc", ADD_IMAGE]).arg(repository("tests/lab/openstack/python"));
    assert!(python.args([keystone.to_string(), (keystone + 1).to_string()]).status().unwrap().success());
}

/// The machines `a` and `b`, and the server of their packages.
async fn two_guests(lab: &Lab) -> (Rig, Child) {
    let mut serve = Command::new(repository("tests/lab/guest-lab"));
    let packages = serve.arg("serve").stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    fetch(&format!("http://{HOST}:8090/Packages")).await;
    let rig = rig_on(lab).await;
    add_debian_13(lab);
    rig.cli.run(&["apply", "p", &rig.file("template.yaml", TEMPLATE), "--yes"]).await.ok();
    let facts =
        "cloud-init status --wait >/dev/null; cat /sys/class/net/eth0/mtu; python3 -V; command -v containerd; true";
    let facts = rig.on("a", facts).await;
    assert!(facts.starts_with("1442\nPython 3.13") && !facts.contains("containerd"), "{facts}");
    (rig, packages)
}

async fn destroy(rig: &Rig, lab: &Lab) {
    rig.cli.run(&["destroy", "p", "--yes"]).await.ok();
    assert_eq!(Vec::from_iter(lab.leftovers().into_iter().map(|[_, _, name]| name)), ["debian-13"]);
}

const DOWNLOAD: &str = "
- hosts: all
  become: true
  tasks:
    - copy: {src: server.pem, dest: /usr/local/share/ca-certificates/test.crt}
    - command: update-ca-certificates
    - get_url: {url: '{{ url }}', dest: /tmp/download}
";

#[tokio::test]
#[ignore = "needs the lab"]
async fn playbooks_work_with_todays_python() {
    let lab = Lab::with_guests();
    let (mut rig, _packages) = two_guests(&lab).await;
    rig.file("download/site.yml", DOWNLOAD);
    rig.file("page", "served over TLS");
    let request = format!(
        "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout server.key -out download/server.pem \
         -addext subjectAltName=IP:{HOST} -addext keyUsage=keyCertSign,digitalSignature"
    );
    ansible(&rig, "openssl", &Vec::from_iter(request.split(' '))).await;
    let serve = format!("s_server -quiet -WWW -accept {HOST}:8443 -key server.key -cert download/server.pem");
    let mut server = Command::new("openssl");
    let _server =
        server.args(serve.split(' ')).current_dir(rig.runnel.database.path("")).kill_on_drop(true).spawn().unwrap();
    let (folder, url) = (rig.runnel.database.path("download"), format!("url=https://{HOST}:8443/page"));
    let (ran, deployment) = rig.deploy(&["--playbook", folder.to_str().unwrap(), "--var", &url]).await;
    ran.ok();
    assert_eq!(rig.on("b", "cat /tmp/download").await, "served over TLS");
    assert!(!deployment["warnings"].to_string().contains("Python"), "{deployment:#}");

    versions::results_are_the_same_from_every_version(&mut rig).await;
    versions::fetched_files_are_kept(&mut rig).await;
    destroy(&rig, &lab).await;
}

const COMPOSE: &str = "
version: '3.8'
networks: {back: {labels: {kept: 'yes'}}}
services:
  server:
    image: lab/busybox:1
    command: sh -c 'head -c 1000000 /dev/urandom >/tmp/large; exec httpd -f -h /tmp'
    networks: [back]
    deploy: {endpoint_mode: dnsrr, placement: {constraints: [node.labels.runnel.machine == b]}}
  client:
    image: lab/busybox:1
    command: sleep 86400
    networks: [back, default]
    deploy: {endpoint_mode: dnsrr, placement: {constraints: [node.labels.runnel.machine == a]}}
";

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_swarm_is_installed_from_packages_and_fits_the_mtu() {
    let lab = Lab::with_guests();
    let (rig, _packages) = two_guests(&lab).await;
    rig.deploy(&["--swarm", "--address-pool", "198.19.64.0/19", "--name", "bare"]).await.0.ok();
    rig.deploy(&["--script", &rig.file("load.sh", "docker load -qi /opt/images/busybox.tar"), "-b"]).await.0.ok();
    let compose = rig.file("compose.yaml", COMPOSE);
    for _twice in 0..2 {
        rig.deploy(&["--swarm", &compose, "--offline"]).await.0.ok();
    }
    let in_client = "sudo docker exec $(sudo docker ps -q --filter name=p_client) sh -c";
    assert_eq!(
        rig.on("a", &format!("{in_client} 'timeout 60 wget -qO- http://server/large | wc -c'")).await,
        "1000000"
    );
    // Two overlays, less their headers, and the way out.
    assert_eq!(rig.on("a", &format!("{in_client} 'cat /sys/class/net/eth*/mtu | sort'")).await, "1392\n1392\n1442");
    let networks = r#"sudo docker network inspect --format '{{index .Options "com.docker.network.driver.mtu"}}'"#;
    assert_eq!(rig.on("b", &format!("{networks} bridge docker_gwbridge ingress")).await, "1442\n1442\n1442");
    assert_eq!(rig.on("a", "sudo docker network inspect --format '{{.Labels.kept}}' p_back").await, "yes");
    destroy(&rig, &lab).await;
}

/// Stands in for kubeadm's packages, which the lab cannot download. One machine has containerd already.
const KUBEADM: &str = r#"
[ "$RUNNEL_MACHINE" = b ] || { apt-get -q update && apt-get -qy install containerd; }
printf '#!/bin/sh\n[ "$1" = version ] && echo v1.34.3\n' >/usr/local/bin/kubeadm
chmod +x /usr/local/bin/kubeadm
install -D /bin/true /opt/cni/bin/loopback
printf '[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/kubelet.service
"#;

#[tokio::test]
#[ignore = "needs the lab"]
async fn debians_containerd_is_set_up_for_the_kubelet() {
    let lab = Lab::with_guests();
    let (rig, _packages) = two_guests(&lab).await;
    rig.deploy(&["--script", &rig.file("kubeadm.sh", KUBEADM), "-b"]).await.0.ok();
    let (_, deployment) = rig.deploy(&["--kubernetes"]).await;
    assert!(text(&deployment, "error").starts_with("a: start the control plane"), "{deployment:#}");
    for machine in ["a", "b"] {
        let settings = rig.on(machine, "systemctl is-active containerd && sudo containerd config dump").await;
        assert!(
            settings.contains("SystemdCgroup = true") && settings.contains("bin_dir = \"/opt/cni/bin\""),
            "{settings}"
        );
    }
    destroy(&rig, &lab).await;
}
