//! Federated logins to real Keystone, behind Apache and a real OpenID Connect provider. `make test-federation` runs it.

use std::process::{Child, Command};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use openstack::Api;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::Lab;
use crate::harness::{Client, Runnel, eventually, repository, text};

const ADDRESS: &str = "127.0.77.1";

/// The provider and Apache.
struct Front(Child);

impl Front {
    async fn start(keystone: &str) -> Self {
        let folder = concat!(env!("CARGO_TARGET_TMPDIR"), "/federation");
        let mut serve = Command::new(repository("tests/lab/federation/serve"));
        let mut front = Self(serve.args([folder, ADDRESS, keystone]).spawn().unwrap());
        eventually("the provider and Apache listen", async || {
            assert!(front.0.try_wait().unwrap().is_none(), "see {folder}/apache.log");
            [3000, 5000].iter().all(|&port| std::net::TcpStream::connect((ADDRESS, port)).is_ok()).then_some(())
        })
        .await;
        front
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        kill(Pid::from_raw(self.0.id().cast_signed()), Signal::SIGTERM).ok();
        self.0.wait().ok();
    }
}

/// Registers the provider twice: as `roles`, whose users get a role of their own in `demo`, and as `groups`, whose
/// users have one only through a group, and only while they are logged in.
async fn register(lab: &Lab) {
    let (admin, project) = (lab.client("admin"), lab.client("demo").identity().await.unwrap().project_id);
    let group = admin.post(Api::Identity, "groups", &json!({"group": {"name": "visitors"}})).await.unwrap();
    let group = text(&group["group"], "id");
    let role = text(&admin.list(Api::Identity, "roles", "roles", &[("name", "member")]).await.unwrap()[0], "id");
    let put = async |path: String, body: Value| admin.put(Api::Identity, &path, &body).await.unwrap();
    put(format!("projects/{project}/groups/{group}/roles/{role}"), Value::Null).await;
    for (name, user, grant) in [
        ("roles", "{0}", json!({"projects": [{"name": "demo", "roles": [{"name": "member"}]}]})),
        ("groups", "visiting-{0}", json!({"group": {"id": group}})),
    ] {
        let rule = json!({"remote": [{"type": "HTTP_OIDC_SUB"}], "local": [{"user": {"name": user}}, grant]});
        let provider = format!("OS-FEDERATION/identity_providers/{name}");
        put(provider.clone(), json!({"identity_provider": {"enabled": true, "domain_id": "default"}})).await;
        put(format!("OS-FEDERATION/mappings/{name}"), json!({"mapping": {"rules": [rule]}})).await;
        put(format!("{provider}/protocols/mapped"), json!({"protocol": {"mapping_id": name}})).await;
    }
}

#[tokio::test]
#[ignore = "needs the lab, Apache and Node"]
async fn a_federated_login_becomes_an_application_credential_where_keystone_allows() {
    let (lab, runnel) = (Lab::take(), Runnel::start().await);
    let _front = Front::start(lab.login("demo").auth_url.trim_end_matches("/v3")).await;
    register(&lab).await;
    let cli = runnel.cli(&runnel.admin);
    let write = |auth_type: &str, provider: &str, client: &str| {
        let auth = json!({
            "auth_url": format!("http://{ADDRESS}:5000/v3"), "project_name": "demo", "project_domain_id": "default",
            "identity_provider": provider, "protocol": "mapped", "client_id": client,
            "discovery_endpoint": format!("http://{ADDRESS}:3000/.well-known/openid-configuration"),
        });
        runnel.write("clouds.yaml", json!({"clouds": {"lab": {"auth_type": auth_type, "auth": auth}}}).to_string());
    };
    let add = async |name, secret| cli.run_with_input(&["cloud", "add", name, "--json"], secret).await;

    write("v3oidcclientcredentials", "roles", "robot");
    assert!(add("client", "a-wrong-guess").await.failed(1).contains("check client_id and client_secret"));
    assert_eq!(add("client", "lab-password").await.json()["authType"], "applicationCredential");

    write("v3oidcdeviceauthz", "roles", "terminal");
    let mut device = cli.command(&["cloud", "add", "device", "--json"]).spawn().unwrap();
    let mut notes = BufReader::new(device.stderr.take().unwrap()).lines();
    let prompt = notes.next_line().await.unwrap().unwrap();
    let address = prompt.split(' ').find(|word| word.starts_with("http")).unwrap_or_else(|| panic!("{prompt}"));
    assert!(
        Command::new(repository("tests/lab/federation/confirm")).args([address, "ada"]).status().unwrap().success()
    );
    let note = notes.next_line().await.unwrap().unwrap();
    assert!(note.starts_with("Made the application credential"), "{note}");
    let stored: Value = serde_json::from_slice(&device.wait_with_output().await.unwrap().stdout).unwrap();
    assert_eq!(stored["username"], "ada");

    let provider = Client::new(&format!("http://{ADDRESS}:3000"));
    let request = provider.request(reqwest::Method::POST, "/token").basic_auth("robot", Some("lab-password"));
    let request = request.header("content-type", "application/x-www-form-urlencoded");
    let token = text(&provider.send(request.body("grant_type=client_credentials")).await.ok(), "access_token");
    write("v3oidcaccesstoken", "groups", "robot");
    assert!(add("visitor", "a-wrong-guess").await.failed(1).contains("refused the identity provider's token"));
    let visitor = add("visitor", &token).await.json();
    assert_eq!(visitor["authType"], "token");
    assert!(visitor["warnings"][0].as_str().unwrap().contains("gives no application credential"), "{visitor}");

    for name in ["client", "device", "visitor"] {
        assert_eq!(cli.run(&["cloud", "check", name, "--json"]).await.json()["usable"], true);
    }
    // The users and the providers are Keystone's to keep.
    lab.run(&["reset"]);
    lab.assert_no_leftovers();
}
