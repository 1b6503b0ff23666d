//! Federated logins, passcodes and trusts in `cloud add`.

use sandbox::{Config, PASSCODE, PASSWORD, Sandbox, Verdict};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::harness::{Cli, Client, Ran, Runnel, text};

struct Rig {
    runnel: Runnel,
    sandbox: Sandbox,
    cli: Cli,
}

impl Rig {
    async fn start() -> Self {
        let runnel = Runnel::start().await;
        Self { cli: runnel.cli(&runnel.admin), runnel, sandbox: Sandbox::start(Config::default()).unwrap() }
    }

    /// Writes a `clouds.yaml` for the project `demo`, with further settings.
    fn write(&self, auth_type: &str, more: Value) -> String {
        let mut auth = json!({"auth_url": self.sandbox.auth_url(), "project_name": "demo", "username": "demo"});
        if auth_type.starts_with("v3oidc") {
            let discovery = format!("{}/identity/oidc/.well-known/openid-configuration", self.sandbox.url());
            let provider = [("identity_provider", "sandbox"), ("protocol", "openid"), ("client_id", "public")];
            for (name, value) in provider.into_iter().chain([("discovery_endpoint", discovery.as_str())]) {
                auth[name] = value.into();
            }
        }
        auth.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let file = json!({"clouds": {"uni": {"auth_type": auth_type, "auth": auth}}}).to_string();
        self.runnel.write("clouds.yaml", &file);
        file
    }

    async fn add(&self, name: &str, input: &str) -> Ran {
        self.cli.run_with_input(&["cloud", "add", name, "--json"], input).await
    }

    async fn access_token(&self) -> String {
        let provider = Client::new(&self.sandbox.url());
        let form = format!("grant_type=password&client_id=public&username=demo&password={PASSWORD}");
        let request = provider.request(reqwest::Method::POST, "/identity/oidc/token").body(form);
        text(
            &provider.send(request.header("content-type", "application/x-www-form-urlencoded")).await.ok(),
            "access_token",
        )
    }

    fn user_id(&self, name: &str) -> String {
        let users = self.sandbox.call("admin", "GET", &format!("/identity/v3/users?name={name}"), Value::Null);
        text(&users.unwrap()["users"][0], "id")
    }

    fn set_rules(&self, rules: Value) {
        let change = json!({"user": {"options": {"multi_factor_auth_rules": rules}}});
        self.sandbox.call("admin", "PATCH", &format!("/identity/v3/users/{}", self.user_id("demo")), change).unwrap();
    }

    fn credentials(&self) -> Vec<String> {
        self.sandbox.list("application_credential").into_iter().map(|item| item.name).collect()
    }

    /// Whether the stored cloud can log in again with no provider and no token.
    async fn assert_lasts(&self, cloud: &Value) {
        assert_eq!((&cloud["authType"], &cloud["warnings"]), (&json!("applicationCredential"), &json!([])));
        assert!(self.credentials().contains(&text(cloud, "applicationCredentialName")));
        self.sandbox.revoke_tokens();
        self.sandbox.clear_calls();
        self.cli.run(&["cloud", "catalog", &text(cloud, "name")]).await.ok();
        assert!(self.sandbox.calls().iter().all(|call| !call.path.contains("oidc")));
    }
}

#[tokio::test]
async fn a_federated_login_is_traded_for_an_application_credential() {
    let rig = Rig::start().await;
    let token = rig.access_token().await;
    for (auth_type, more, secret, refusal) in [
        ("v3oidcaccesstoken", json!({}), token.as_str(), "the cloud refused the identity provider's token"),
        ("v3oidcpassword", json!({}), PASSWORD, "check the user's name and password"),
        ("v3oidcclientcredentials", json!({"client_id": "runnel"}), PASSWORD, "check client_id and client_secret"),
    ] {
        rig.write(auth_type, more);
        let message = rig.add(auth_type, "a-wrong-guess").await.failed(1);
        assert!(message.contains(refusal), "{message}");
        let added = rig.add(auth_type, secret).await;
        assert!(added.stderr.starts_with("Made the application credential runnel-"), "{}", added.stderr);
        rig.assert_lasts(&added.json()).await;
        assert!(rig.add(auth_type, secret).await.failed(1).contains("is taken"));
    }
    assert_eq!(rig.credentials().len(), 3, "one that is not stored is deleted again");
    let rotated = rig.cli.run_with_input(&["cloud", "rotate", "v3oidcpassword", "--json"], PASSWORD).await.json();
    rig.assert_lasts(&rotated).await;
    assert!(!(rig.runnel.logs() + &rig.runnel.database.dump()).contains(&token));
}

#[tokio::test]
async fn the_device_flow_waits_until_its_code_is_confirmed_or_denied() {
    let rig = Rig::start().await;
    let file = rig.write("v3oidcdeviceauthz", json!({"code_challenge_method": "S256"}));
    let by_rest = rig.runnel.admin.post("/v1/credentials", json!({"name": "uni", "file": {"text": file}})).await;
    assert!(by_rest.refused(422).contains("runnel cloud add"));
    for answer in ["", "?user=demo"] {
        let mut add = rig.cli.command(&["cloud", "add", "uni", "--json"]).spawn().unwrap();
        let mut notes = BufReader::new(add.stderr.take().unwrap()).lines();
        let prompt = notes.next_line().await.unwrap().unwrap();
        let address = prompt.split(' ').find(|word| word.starts_with("http")).unwrap_or_else(|| panic!("{prompt}"));
        Client::new(address).get(answer).await.ok();
        let (ending, output) = (notes.next_line().await.unwrap().unwrap(), add.wait_with_output().await.unwrap());
        if answer.is_empty() {
            assert_eq!(ending, "error: the identity provider refused the login: it was denied");
        } else {
            rig.assert_lasts(&serde_json::from_slice(&output.stdout).unwrap()).await;
        }
    }
}

#[tokio::test]
async fn a_passcode_is_asked_for_when_the_file_or_the_cloud_says_so() {
    let rig = Rig::start().await;
    rig.write("v3totp", json!({}));
    rig.assert_lasts(&rig.add("alone", PASSCODE).await.json()).await;

    rig.set_rules(json!([["password", "totp"], ["application_credential"]]));
    let typed = format!("{PASSWORD}\n012 345\n");
    rig.write("v3multifactor", json!({"auth_methods": ["v3password", "v3totp"]}));
    rig.assert_lasts(&rig.add("stated", &typed).await.json()).await;
    let file = rig.write("password", json!({}));
    assert!(rig.add("found", &format!("{PASSWORD}\n999999\n")).await.failed(1).contains("password, passcode"));
    rig.assert_lasts(&rig.add("found", &typed).await.json()).await;

    let mut request = json!({"name": "pasted", "file": {"text": file, "password": PASSWORD}});
    assert_eq!(rig.runnel.admin.post("/v1/credentials", request.clone()).await.body["missing"], "passcode");
    request["file"]["passcode"] = PASSCODE.into();
    rig.assert_lasts(&rig.runnel.admin.post("/v1/credentials", request).await.ok()).await;
}

#[tokio::test]
async fn a_cloud_that_gives_no_working_credential_is_stored_with_a_warning() {
    let rig = Rig::start().await;
    let on_create = |verdict| {
        rig.sandbox.intercept(move |call| match call.is_write() && call.path.ends_with("/application_credentials") {
            true => verdict,
            false => Verdict::Pass,
        });
    };
    rig.write("v3oidcpassword", json!({}));
    on_create(Verdict::FailAfter(504));
    assert!(rig.add("lost", PASSWORD).await.failed(1).contains("try again"));
    on_create(Verdict::FailBefore(403));
    let repeatable = rig.add("repeatable", PASSWORD).await.json();
    assert_eq!(repeatable["authType"], "oidcPassword");
    assert!(repeatable["warnings"][0].as_str().unwrap().contains("your password at the identity provider is stored"));

    // Under these rules Keystone makes a credential, and then refuses it.
    rig.sandbox.stop_intercepting();
    rig.set_rules(json!([["password", "totp"]]));
    rig.write("password", json!({"password": PASSWORD}));
    let brief = rig.add("brief", PASSCODE).await.json();
    assert_eq!(brief["authType"], "token");
    assert!(brief["warnings"][0].as_str().unwrap().contains("so this login ends in 59 minutes"), "{brief}");
    assert_eq!(rig.credentials(), [""; 0]);
    for name in ["repeatable", "brief"] {
        rig.cli.run(&["cloud", "catalog", name]).await.ok();
    }
}

#[tokio::test]
async fn a_trust_decides_the_project_and_an_override_gets_its_id() {
    let rig = Rig::start().await;
    let project = rig.sandbox.project_id("demo").unwrap();
    let trust =
        json!({"trustor_user_id": rig.user_id("demo"), "trustee_user_id": rig.user_id("admin"), "project_id": project});
    let trust = rig.sandbox.call("demo", "POST", "/identity/v3/OS-TRUST/trusts", json!({"trust": trust})).unwrap();
    let volumes = format!("{}/volume/v3/%(project_id)s", rig.sandbox.url());
    let settings = json!({
        "username": "admin", "project_name": null, "trust_id": trust["trust"]["id"],
        "block_storage_endpoint_override": volumes,
    });
    rig.write("password", settings);
    assert_eq!(rig.add("uni", PASSWORD).await.json()["projectId"], project);
    let catalog = rig.cli.run(&["cloud", "catalog", "uni", "--json"]).await.json();
    assert_eq!((&catalog["projectId"], &catalog["warnings"]), (&json!(project), &json!([])));
    assert!(rig.sandbox.calls().iter().any(|call| call.path == format!("/volume/v3/{project}/limits")));
}
