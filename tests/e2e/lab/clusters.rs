//! Swarm and Kubernetes on the lab's guests, which download nothing.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Lab;
use super::deployer::{example, fetch, on_the_lab};
use crate::dashboard::browser::Browser;
use crate::harness::{Cli, Runnel, eventually, text};

const IMAGE: &str = "lab/busybox:1";

/// Each machine's floating address, by its name.
async fn addresses(cli: &Cli, provision: &str) -> Value {
    let provision = cli.run(&["show", "provision", provision, "--json"]).await.json();
    let machines = provision["deployParameters"].as_array().unwrap().iter();
    Value::Object(machines.map(|machine| (text(machine, "name"), machine["floatingAddress"].clone())).collect())
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_swarm_serves_grows_and_shrinks() {
    let lab = Lab::with_guests();
    let runnel = Runnel::start().await;
    let cli = on_the_lab(&runnel, &lab).await;
    cli.run(&["script", "add", "images", &runnel.write("images.sh", "docker load -qi /opt/images/busybox.tar")])
        .await
        .ok();
    cli.run(&[
        "apply",
        "herd",
        &example("swarm/template.yaml"),
        "--cloud",
        "lab",
        "--stored-script",
        "images",
        "--yes",
    ])
    .await
    .ok();
    let deploy = ["deploy", "herd", "--offline", "--address-pool", "198.19.64.0/19", "--json", "--swarm"];
    let (compose, image) = (example("swarm/compose.yaml"), format!("IMAGE={IMAGE}"));
    let deployment = cli.run(&[&deploy[..], &[&compose, "-e", &image]].concat()).await.json();
    assert_eq!(deployment["warnings"], json!([]));

    let nodes = async || {
        let services = cli.run(&["service", "list", "herd", "--json"]).await.json()["items"].take();
        let tasks = services[0]["tasks"].as_array().unwrap().iter().filter(|task| task["state"] == "running");
        BTreeSet::from_iter(tasks.map(|task| text(task, "node")))
    };
    assert_eq!(nodes().await, ["manager", "worker", "worker-2"].map(String::from).into());
    cli.run(&["scale", "herd", "worker", "3"]).await.ok();
    cli.run(&["service", "scale", "herd", "herd_web", "4"]).await.ok();
    let mut pages = BTreeSet::new();
    for address in addresses(&cli, "herd").await.as_object().unwrap().values() {
        pages.insert(fetch(&format!("http://{}:8080/", address.as_str().unwrap())).await);
    }
    assert_eq!(pages.len(), 4, "{pages:?}");
    assert!(cli.run(&["service", "logs", "herd", "herd_web"]).await.ok().contains("response:200"));

    let browser = Browser::signed_in(&runnel, "ann", &format!("/#/deployments/{}", text(&deployment, "id"))).await;
    browser.finds("//tr[contains(td, 'herd_web')][td='4 of 4']").await;
    browser.click("Logs").await;
    browser.sees("response:200").await;
    browser.close().await;

    cli.run(&["service", "scale", "herd", "herd_web", "3"]).await.ok();
    cli.run(&["scale", "herd", "worker", "2", "--yes"]).await.ok();
    assert_eq!(cli.run(&["ssh", "herd", "manager", "--", "sudo docker node ls -q | wc -l"]).await.ok(), "3\n");
    eventually("three replicas run again", async || (nodes().await.len() == 3).then_some(())).await;

    // The template's own container runs where it says, and the Swarm is formed again without harm.
    let mut template = std::fs::read_to_string(example("swarm/template.yaml")).unwrap();
    template += &format!(
        "    echo:\n      type: runnel.nodes.Container\n      requirements: [host: manager]\n      properties:\n        \
         {{image: '{IMAGE}', ports: ['8081:80'], environment: {{WORDS: '$HOME {{{{.Node.ID}}}}'}},\n         \
         command: [sh, -c, 'echo $WORDS >/tmp/index.html; exec httpd -f -h /tmp']}}\n"
    );
    cli.run(&["up", "herd", &runnel.write("with-container.yaml", template), "--yes"]).await.ok();
    let manager = text(&addresses(&cli, "herd").await, "manager");
    assert_eq!(fetch(&format!("http://{manager}:8081/")).await, "$HOME {{.Node.ID}}\n");

    let side = format!(
        "version: '3.8'\nservices: {{db: {{image: '{IMAGE}', command: sleep 999, ports: [{{target: 1, published: 5432, mode: host}}], deploy: {{endpoint_mode: dnsrr}}}}}}"
    );
    let deployment =
        cli.run(&[&deploy[..], &[&runnel.write("side.yaml", side), "--name", "side"]].concat()).await.json();
    assert!(deployment["warnings"][0].as_str().unwrap().contains("side_db needs port 5432/tcp"), "{deployment:#}");

    cli.run(&["destroy", "herd", "--yes"]).await.ok();
    lab.assert_no_leftovers();
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn kubernetes_serves_a_deployment() {
    let lab = Lab::with_guests();
    let runnel = Runnel::start().await;
    let cli = on_the_lab(&runnel, &lab).await;
    let import = "systemctl start containerd; ls /opt/images/*.tar | xargs -n1 ctr -n k8s.io images import";
    cli.run(&["script", "add", "images", &runnel.write("images.sh", import)]).await.ok();
    cli.run(&[
        "apply",
        "pods",
        &example("kubernetes/template.yaml"),
        "--cloud",
        "lab",
        "--stored-script",
        "images",
        "--yes",
    ])
    .await
    .ok();
    let kubeadm = runnel
        .write("kubeadm.yaml", cli.run(&["ssh", "pods", "control", "--", "cat /opt/kubeadm/init.yaml"]).await.ok());
    let manifest = std::fs::read_to_string(example("kubernetes/web.yaml")).unwrap().replace("busybox:1.37", IMAGE);
    let manifest = runnel.write("web.yaml", manifest);
    for _twice in 0..2 {
        cli.run(&["deploy", "pods", "--kubernetes", &manifest, "--offline", "--kubeadm-config", &kubeadm]).await.ok();
    }
    // Through the control plane, so that the request crosses the pod network to the worker.
    let control = text(&addresses(&cli, "pods").await, "control");
    let fixed = cli.run(&["ssh", "pods", "control", "--", "sudo kubectl --kubeconfig /etc/kubernetes/admin.conf get node control -o jsonpath={.status.addresses[0].address}"]).await.ok();
    assert!(fetch(&format!("http://{fixed}:30080/")).await.starts_with("web-"));

    let kubeconfig = runnel.write("kubeconfig", cli.run(&["kubeconfig", "pods"]).await.ok());
    assert!(std::fs::read_to_string(&kubeconfig).unwrap().contains(&format!("https://{control}:6443")));
    let guests = std::env::var("GUEST_LAB_STATE").unwrap_or("/var/tmp/guest-lab".into());
    let mut kubectl = std::process::Command::new(format!("{guests}/layers/kubernetes/usr/local/bin/kubectl"));
    kubectl.env_clear().env("HOME", runnel.database.path("")).args([
        "--kubeconfig",
        &kubeconfig,
        "get",
        "nodes",
        "-o",
        "name",
    ]);
    let listed = kubectl.output().unwrap();
    assert_eq!(String::from_utf8_lossy(&listed.stdout), "node/control\nnode/worker\n", "{listed:?}");

    let browser = Browser::signed_in(&runnel, "ann", "/").await;
    for label in ["pods", "Deployments", "Download kubeconfig"] {
        browser.click(label).await;
    }
    assert_eq!(browser.downloaded("pods.kubeconfig").await, std::fs::read_to_string(&kubeconfig).unwrap());
    browser.close().await;

    // A worker that leaves hands its pods over first.
    let kubectl = async |arguments: &str| {
        let command = format!("sudo kubectl --kubeconfig /etc/kubernetes/admin.conf {arguments}");
        cli.run(&["ssh", "pods", "control", "--", &command]).await.ok()
    };
    cli.run(&["scale", "pods", "worker", "2"]).await.ok();
    kubectl("cordon worker").await;
    kubectl("rollout restart deployment web").await;
    kubectl("rollout status deployment web --timeout=170s").await;
    kubectl("uncordon worker").await;
    let shrunk = cli.run(&["scale", "pods", "worker", "1", "--yes"]).await;
    assert!(shrunk.stderr.contains("drain Kubernetes nodes succeeded"), "{shrunk:#?}");
    shrunk.ok();
    let drains = cli.run(&["list", "deployments", "--name", "drain", "--json"]).await.json();
    let drain = cli.run(&["show", "deployment", &text(&drains["items"][0], "id"), "--json"]).await.json();
    assert!(text(&drain["results"][0], "stdout").contains("evicting pod default/web-"), "{drain:#}");
    assert_eq!(kubectl("get nodes -o name").await, "node/control\nnode/worker\n");
    assert!(fetch(&format!("http://{fixed}:30080/")).await.starts_with("web-"));

    cli.run(&["destroy", "pods", "--yes"]).await.ok();
    lab.assert_no_leftovers();
}
