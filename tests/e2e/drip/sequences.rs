//! The whole job through each of the two APIs. The lab runs the same sequences.

use sandbox::{Config, Sandbox};
use serde_json::{Value, json};

use super::client::new_key;
use super::files::{LIST_THE_ROOT, TWO_COMPONENTS, planning_request};
use super::{Drip, V0, assert_says, each, openstack};
use crate::harness::{PASSWORD, Runnel, text};

/// In the order in which they can be emptied.
const COLLECTIONS: [&str; 10] = [
    "benchmark",
    "deployer/ansible",
    "deployer",
    "provisioner",
    "planner",
    "tosca",
    "deployer/configuration",
    "script",
    "credentials/cloud",
    "keys",
];

/// The sandbox's guests have no Docker, so this stands in for it there. The lab's have the real one.
pub const STAND_IN_DOCKER: &str = r#"cd /usr/local/bin
cat >docker <<'END'
#!/bin/sh
case "$1 $2 $3" in
  *NodeID*) hostname ;;
  *ControlAvailable*) echo inactive false ;;
  info*) echo inactive ;;
  "network inspect"*) echo 1280 ;;
  "swarm join-token"*) echo "stand-in-$4" ;;
  "swarm init"* | "swarm join"* | "stack deploy"*) echo "$1 $2" >>/var/tmp/docker ;;
esac
END
printf '#!/bin/sh\n' | tee dockerd >systemctl
chmod +x docker dockerd systemctl
"#;

/// Deletes everything, as a client's clean-up does, and checks that Runnel's own API has nothing left either.
pub async fn clean_up(runnel: &Runnel, user: &Drip, name: &str) {
    for collection in COLLECTIONS {
        for id in user.ids(collection).await {
            let space = match collection {
                "credentials/cloud" => "Deleted :",
                "keys" | "script" => "Deleted: ",
                _ => "Deleted : ",
            };
            assert_eq!(user.delete(&format!("{collection}/{id}")).await.id_after(space), id);
        }
        assert_eq!(user.ids(collection).await, [""; 0], "{collection}");
    }
    let native = runnel.processes[0].log_in(name, PASSWORD).await;
    for collection in
        ["credentials", "key-pairs", "scripts", "templates", "plans", "provisions", "playbooks", "deployments"]
    {
        assert_eq!(native.list(&format!("/v1/{collection}")).await, [Value::Null; 0], "{collection}");
    }
}

/// Runs a playbook, and reads its outputs back in every way.
async fn list_the_root(user: &Drip, provision: &str) {
    let addresses = each(&user.get(&format!("provisioner/{provision}")).await.ok()["deployParameters"], "ip");
    let deployment = user.run(provision, LIST_THE_ROOT).await;
    assert_eq!((&deployment["managerType"], &deployment["provisionID"]), (&json!("ansible"), &json!(provision)));
    assert_eq!(deployment["keyPair"], Value::Null);
    let listings = user.get("deployer/ansible?command=ls").await.ok();
    assert_eq!(each(&listings, "host").len(), addresses.len());
    for output in listings.as_array().unwrap() {
        let result = &output["result"];
        assert_eq!(result["keyValue"]["stdout"], result["stdout"]);
        assert!(addresses.contains(&output["host"]), "{output:#}");
        assert_eq!(
            (&result["cmd"], &result["rc"], &result["changed"]),
            (&json!(["ls", "-lah", "/"]), &json!(0), &json!(true))
        );
        assert!(result["stdout_lines"].as_array().unwrap().iter().any(|line| line.as_str().unwrap().ends_with(" etc")));
        assert_eq!((text(result, "start").len(), text(result, "delta").len()), (26, 15), "{result:#}");
        assert_eq!(
            (&output["cloudDeploymentDomain"], &output["provisionID"]),
            (&json!("RegionOne"), &json!(provision))
        );
        assert!(deployment["ansibleOutputList"].as_array().unwrap().contains(output));
        assert_eq!(&user.get(&format!("deployer/ansible/{}", text(output, "id"))).await.ok(), output);
    }
    assert!(user.get("deployer/ansible/commands").await.ok().as_array().unwrap().contains(&json!("ls")));
}

/// v1.0, from the admin's registration of a user to the last delete.
pub async fn version_1(runnel: &Runnel, mut credentials: Value) {
    let user = json!({"username": "ann", "password": PASSWORD, "roles": ["USER"], "enabled": true,
        "accountNonExpired": true, "accountNonLocked": true, "credentialsNonExpired": true});
    Drip::new(runnel, "admin").post("/manager/v1.0/user/register", user).await.id();
    let (ann, (private, public)) = (Drip::new(runnel, "ann"), new_key(&runnel.admin).await);

    let login = json!({"privateKey": {"type": "PRIVATE", "key": private, "attributes": {"domain_name": "Virginia"}}});
    credentials["keyPairIDs"] = json!([ann.post("keys", login).await.id()]);
    let cloud = ann.post("credentials/cloud", credentials).await.id();
    let own = ann.post("keys", json!({"publicKey": {"type": "PUBLIC", "name": "ann.pub", "key": public}})).await.id();
    ann.upload("script/upload", "setup.sh", "true\n").await.id();
    let template = ann.upload("tosca/upload", "input.yaml", TWO_COMPONENTS).await.id();
    let plan = ann.get(&format!("planner/plan/{template}")).await.id();
    assert_says(&ann.get(&format!("planner/{plan}?format=yml")).await.said(), "example/camera:2");
    assert_eq!(ann.get(&format!("planner/tosca/{plan}")).await.id(), template);

    let request = json!({"planID": plan, "cloudCredentialsIDs": [cloud], "keyPairIDs": [own]});
    let id = ann.post("provisioner/provision", request.clone()).await.id();
    let provision = ann.get(&format!("provisioner/{id}")).await.ok();
    for (field, sent) in request.as_object().unwrap() {
        assert_eq!(&provision[field], sent, "{field}");
    }
    let (machine, component) = (&provision["deployParameters"][0], &provision["keyValue"]["components"][0]);
    assert_eq!((&provision["owner"], &machine["role"]), (&json!("ann"), &json!("master")));
    assert_eq!((&component["public_address"], component["instanceId"].is_string()), (&machine["ip"], true));
    assert_eq!(provision["keyValue"]["topology_main"]["topologies"][0]["status"], "running");

    list_the_root(&ann, &id).await;
    clean_up(runnel, &ann, "ann").await;
}

/// The `file` elements of a `result`.
#[track_caller]
pub fn files(result: &str) -> &str {
    let (_, files) = result.split_once("<result><status>Success</status><info>INFO</info>").expect(result);
    files.strip_suffix("</result>").expect(result)
}

/// Uploads a plan's files, and gives the action.
pub async fn upload(user: &Drip, files: &str) -> String {
    let body = format!("<upload><user>test</user><pwd>x</pwd>{files}</upload>");
    let reply = user.xml(&format!("{V0}/provision/upload"), &body).await;
    reply.id_after("Success: Infrastructure files are uploaded! Action number: ")
}

/// v0.0, from `register` to the Swarm's credential. `script` is run on each machine first.
pub async fn version_0(runnel: &Runnel, credentials: Value, script: &str) -> (Drip, String) {
    let register = format!("<register><user>test</user><pwd>{PASSWORD}</pwd></register>");
    Drip::new(runnel, "admin").xml("/manager/v0.0/switch/account/register", &register).await.id_after("Success: ");
    let user = Drip::new(runnel, "test");
    let call = async |path: &str, root: &str, children: String| {
        user.xml(&format!("{V0}/{path}"), &format!("<{root}><user>test</user><pwd>x</pwd>{children}</{root}>")).await
    };
    let (attributes, secret) = (&credentials["attributes"], text(&credentials, "secretKey"));
    let (url, site) = (text(attributes, "authUrl"), &attributes["site"]);
    let children = format!(
        "<keyid>demo</keyid><key>{secret}</key><authUrl>{url}</authUrl><projectName>demo</projectName>
         <userDomainName>Default</userDomainName><site>{site}</site>"
    );
    call("account/configure/openstack", "configure", children).await.id_after("Success: ");

    let planned = user.xml(&format!("{V0}/plan/planning"), &planning_request(TWO_COMPONENTS)).await.said();
    assert_says(files(&planned), r#"<file name="planner_output_all" level="0">"#);
    assert_says(files(&planned), r#"level="1">"#);
    assert_eq!((planned.lines().count(), user.ids("planner").await.len()), (1, 0));
    let id = upload(&user, files(&planned)).await;
    let action = format!("<action>{id}</action>");

    let (_, public) = new_key(&runnel.admin).await;
    let key = format!(r#"{action}<userKey name="id.pub">{public}</userKey>"#);
    call("provision/confuserkey", "confUserKey", key).await.id_after("Success: ");
    let script = format!("{action}<script><![CDATA[{script}\necho prepared >/var/tmp/prepared\n]]></script>");
    call("provision/confscript", "confScript", script).await.id_after("Success: script for GUI is uploaded: ");
    assert_says(&call("deploy/swarm", "deploy", action.clone()).await.failed(409), "execute it first");

    let executed = call("provision/execute", "execute", action.clone()).await.said();
    assert_says(files(&executed), &format!(r#"<file name="provisioned_{id}" level="0">"#));
    let provision = user.ids("provisioner").await.remove(0);
    let address = text(&user.get(&format!("provisioner/{provision}")).await.ok()["deployParameters"][0], "ip");
    assert_says(&executed.replace('"', ""), &format!(r"public_address: {address}\n"));

    let deployed = call("deploy/swarm", "deploy", action).await.said();
    assert!(files(&deployed).starts_with("<file>-----BEGIN OPENSSH PRIVATE KEY-----\n"), "{deployed}");
    let seen = user.shell(&provision, "cat /var/tmp/prepared /home/*/.ssh/authorized_keys").await.remove(0);
    assert!(seen.starts_with("prepared") && seen.contains(public.trim()), "{seen}");
    list_the_root(&user, &provision).await;
    (user, provision)
}

#[tokio::test]
async fn version_1_from_register_to_nothing_left() {
    let (runnel, sandbox) =
        (Runnel::start_separately(&[]).await, Sandbox::start(Config { guests: true, ..Config::default() }).unwrap());
    version_1(&runnel, openstack(&sandbox.auth_url(), sandbox::PASSWORD, json!({}))).await;
    assert!(sandbox.inventory().is_empty(), "{:#?}", sandbox.inventory());
}

#[tokio::test]
async fn version_0_from_register_to_nothing_left() {
    let (runnel, sandbox) =
        (Runnel::start().await, Sandbox::start(Config { guests: true, ..Config::default() }).unwrap());
    let credentials = openstack(&sandbox.auth_url(), sandbox::PASSWORD, json!({}));
    let (user, provision) = version_0(&runnel, credentials, STAND_IN_DOCKER).await;
    assert_eq!(user.shell(&provision, "cat /var/tmp/docker").await, ["swarm init"]);
    clean_up(&runnel, &user, "test").await;
    assert!(sandbox.inventory().is_empty(), "{:#?}", sandbox.inventory());
}

/// Stands in for every program that setting up Kubernetes runs, so only Runnel's part of that is tested here.
const STAND_IN_KUBERNETES: &str = r#"cd /usr/local/bin
printf '#!/bin/sh\n' | tee containerd curl kubectl modprobe sysctl >systemctl
cat >kubeadm <<'END'
#!/bin/sh
mkdir -p /etc/kubernetes
[ "$1" != init ] || printf 'kind: Config\nserver: https://127.0.0.1:6443\n' >/etc/kubernetes/admin.conf
END
chmod +x containerd curl kubeadm kubectl modprobe sysctl systemctl
"#;

#[tokio::test]
async fn version_0_gives_the_credential_of_kubernetes() {
    let world = super::World::with_guests().await;
    let id = upload(&world.ann, &format!(r#"<file level="0">{}</file>"#, super::ONE_MACHINE)).await;
    let call = async |path: &str, root: &str, more: &str| {
        world.ann.xml(&format!("{V0}/{path}"), &format!("<{root}><action>{id}</action>{more}</{root}>")).await.said()
    };
    call("provision/confscript", "confScript", &format!("<script><![CDATA[{STAND_IN_KUBERNETES}]]></script>")).await;
    call("provision/execute", "execute", "").await;
    let provision = world.ann.ids("provisioner").await.remove(0);
    let found = world
        .ann
        .shell(&provision, "for name in curl sysctl kubeadm; do dirname $(command -v $name); done | uniq")
        .await;
    assert_eq!(found, ["/usr/local/bin"]);

    let address = text(&world.ann.get(&format!("provisioner/{provision}")).await.ok()["deployParameters"][0], "ip");
    let credential = format!("kind: Config\nserver: https://{address}:6443\n");
    assert_eq!(files(&call("deploy/kubernetes", "deploy", "").await), format!("<file>{credential}</file>"));
    let deployment = world.ann.ids("deployer").await.pop().unwrap();
    assert_eq!(world.ann.get(&format!("deployer/{deployment}")).await.ok()["keyPair"]["privateKey"]["key"], credential);
}
