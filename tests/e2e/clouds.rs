//! Stored clouds, key pairs and scripts.

use sandbox::{Config, Sandbox};
use serde_json::{Value, json};

use crate::harness::{Runnel, text};

fn horizon_openrc(sandbox: &Sandbox, project: &str) -> String {
    format!(
        r#"#!/usr/bin/env bash
export OS_AUTH_URL={}/identity
export OS_PROJECT_ID={}
export OS_USER_DOMAIN_NAME="Default"
if [ -z "$OS_USER_DOMAIN_NAME" ]; then unset OS_USER_DOMAIN_NAME; fi
export OS_USERNAME="{project}"
read -sr OS_PASSWORD_INPUT
export OS_PASSWORD=$OS_PASSWORD_INPUT
"#,
        sandbox.url(),
        sandbox.project_id(project).unwrap()
    )
}

#[tokio::test]
async fn credentials_are_tried_before_they_are_stored_and_never_shown() {
    let (runnel, sandbox) = (Runnel::start().await, Sandbox::start(Config::default()).unwrap());
    let cli = runnel.cli(&runnel.admin);
    runnel.write("openrc.sh", horizon_openrc(&sandbox, "demo"));
    let add = ["cloud", "add", "uni", "--from", "openrc.sh"];

    assert!(cli.run(&add).await.failed(1).contains("password of demo is needed"));
    assert!(cli.run_with_input(&add, "a-wrong-guess\n").await.failed(1).contains("the credentials were refused"));
    assert_eq!(sandbox.call_count(), 1, "a wrong password is tried once");
    assert_eq!(cli.run(&["cloud", "list", "--json"]).await.json(), json!({"items": [], "next": null}));

    cli.run_with_input(&add, sandbox::PASSWORD).await.ok();
    assert!(cli.run_with_input(&add, sandbox::PASSWORD).await.failed(1).contains("the cloud name uni is taken"));
    let shown = cli.run(&["cloud", "show", "uni", "--json"]).await.json();
    assert_eq!(
        [&shown["projectName"], &shown["region"], &shown["authUrl"]],
        ["demo", "RegionOne", &sandbox.auth_url()]
    );
    for seen in [shown.to_string(), runnel.logs(), runnel.database.dump()] {
        assert!(!seen.contains(sandbox::PASSWORD) && !seen.contains("a-wrong-guess"));
    }

    sandbox.set_quota("cores", 7).unwrap();
    let catalog = cli.run(&["cloud", "catalog", "uni", "--json"]).await.json();
    assert_eq!((&catalog["quotas"]["cores"], &catalog["warnings"]), (&json!({"used": 0, "limit": 7}), &json!([])));
    let named =
        |list: &str, name: &str| catalog[list].as_array().unwrap().iter().find(|item| item["name"] == name).unwrap();
    assert_eq!([&named("flavors", "d1.large")["pinned"], &named("networks", "public")["external"]], [true, true]);
    assert_eq!(named("images", "debian-12")["version"], "12");
}

#[tokio::test]
async fn a_private_authority_works_by_cacert_or_unverified_and_is_explained_otherwise() {
    let (runnel, sandbox) = (Runnel::start().await, Sandbox::start(Config { tls: true, ..Config::default() }).unwrap());
    let cli = runnel.cli(&runnel.admin);
    let auth = json!({"auth_url": sandbox.auth_url(), "username": "demo", "project_name": "demo"});
    let entries = format!(
        "clouds:\n  trusted: {{cacert: ca.pem, auth: {auth}}}\n  blind: {{verify: false, auth: {auth}}}\n  bare: {{auth: {auth}}}"
    );
    let secret = json!({"auth": {"password": sandbox::PASSWORD}});
    runnel.write("config/clouds.yaml", entries);
    runnel.write(
        "config/secure.yaml",
        json!({"clouds": {"trusted": secret, "blind": secret, "bare": secret}}).to_string(),
    );
    runnel.write("config/ca.pem", sandbox.authority_pem().unwrap());
    let add = async |name| cli.run(&["cloud", "add", name, "--from", "config/clouds.yaml"]).await;

    assert_eq!(add("trusted").await.failed(0), "");
    assert!(add("blind").await.failed(0).contains("warning: the cloud's certificates are not verified"));
    let refusal = add("bare").await.failed(1);
    assert!(refusal.contains("is not trusted") && refusal.contains("`cacert`"), "{refusal}");
    for name in ["trusted", "blind"] {
        sandbox.clear_calls();
        assert_eq!(cli.run(&["cloud", "catalog", name, "--json"]).await.json()["warnings"], json!([]));
        for service in ["/compute/", "/network/", "/image/", "/volume/"] {
            assert!(sandbox.calls().iter().any(|call| call.path.starts_with(service)), "{name}: {service}");
        }
    }
}

#[tokio::test]
async fn a_pasted_file_is_asked_for_what_it_lacks() {
    let (runnel, sandbox) = (Runnel::start().await, Sandbox::start(Config { tls: true, ..Config::default() }).unwrap());
    let without_password = sandbox.clouds_yaml().replace(&format!("      password: {}\n", sandbox::PASSWORD), "");
    let mut request = json!({"name": "uni", "file": {"text": without_password}});
    let answers = [
        ("entry", "sandbox-demo"),
        ("caCertificate", sandbox.authority_pem().unwrap()),
        ("password", sandbox::PASSWORD),
    ];
    for (field, answer) in answers {
        let reply = runnel.admin.post("/v1/credentials", request.clone()).await;
        assert_eq!((reply.status, &reply.body["missing"]), (422, &Value::from(field)), "{}", reply.text);
        request["file"][field] = answer.into();
    }
    assert_eq!(runnel.admin.post("/v1/credentials", request).await.ok()["username"], "demo");
}

#[tokio::test]
async fn a_rotation_must_lead_to_the_same_cloud_project_and_region() {
    let config = || Config { regions: vec!["RegionOne".into(), "RegionTwo".into()], seed: 1, ..Config::default() };
    let (runnel, sandbox, twin) =
        (Runnel::start().await, Sandbox::start(config()).unwrap(), Sandbox::start(config()).unwrap());
    let cli = runnel.cli(&runnel.admin);
    runnel.write("clouds.yaml", sandbox.clouds_yaml());
    runnel.write("twin.yaml", twin.clouds_yaml());
    runnel.write("openrc.sh", horizon_openrc(&sandbox, "demo"));
    let unchosen =
        cli.run_with_input(&["cloud", "add", "uni", "--from", "openrc.sh"], sandbox::PASSWORD).await.failed(1);
    assert!(unchosen.contains("choose one of RegionOne, RegionTwo"), "{unchosen}");
    cli.run(&["cloud", "add", "uni", "--entry", "sandbox-demo"]).await.ok();

    for (file, entry, part) in [
        ("twin.yaml", "sandbox-demo", "another cloud"),
        ("clouds.yaml", "sandbox-admin", "another project"),
        ("clouds.yaml", "sandbox-demo-RegionTwo", "another region"),
    ] {
        let refusal = cli.run(&["cloud", "rotate", "uni", "--from", file, "--entry", entry]).await.failed(1);
        assert!(refusal.contains(part), "{refusal}");
    }

    let users = sandbox.call("admin", "GET", "/identity/v3/users?name=demo", Value::Null).unwrap();
    let path = format!("/identity/v3/users/{}", text(&users["users"][0], "id"));
    sandbox.call("admin", "PATCH", &path, json!({"user": {"password": "a-new-password"}})).unwrap();
    sandbox.revoke_tokens();
    assert!(cli.run(&["cloud", "catalog", "uni"]).await.failed(1).contains("the credentials were refused"));
    cli.run_with_input(&["cloud", "rotate", "uni", "--from", "openrc.sh"], "a-new-password").await.ok();
    cli.run(&["cloud", "catalog", "uni"]).await.ok();
}

#[tokio::test]
async fn site_settings_change_one_at_a_time_and_hold_their_jump_key() {
    let (runnel, sandbox) = (Runnel::start().await, Sandbox::start(Config::default()).unwrap());
    let cli = runnel.cli(&runnel.admin);
    runnel.write("clouds.yaml", sandbox.clouds_yaml());
    cli.run(&["cloud", "add", "sandbox-demo", "--floating-ips", "one", "--system-user", "debian=admin"]).await.ok();
    let set = async |options: &[&str]| cli.run(&[&["cloud", "set", "sandbox-demo", "--json"], options].concat()).await;

    assert!(set(&["--cidr", "10.0.0.0"]).await.failed(1).contains("cidr `10.0.0.0` is not an IPv4 range"));
    assert!(
        set(&["--network", "nowhere"]).await.failed(0).contains("the network `nowhere`, which the cloud does not have")
    );
    set(&[]).await.failed(2);
    let jump = ["--jump-host", "gate@127.0.0.1:2222", "--jump-key", "gate"];
    assert!(set(&jump).await.failed(1).contains("there is no key pair gate"));
    cli.run(&["key", "add", "gate"]).await.ok();
    set(&jump).await.ok();
    assert!(cli.run(&["key", "delete", "gate"]).await.failed(1).contains("in use by cloud sandbox-demo"));

    let site =
        &set(&["--unset", "jump-host", "--unset", "network", "--system", "debian=debian-12"]).await.json()["site"];
    assert_eq!(
        [&site["floatingIps"], &site["network"], &site["jumpHost"]],
        [&json!("one"), &Value::Null, &Value::Null]
    );
    assert_eq!(site["systems"], json!({"debian": {"image": "debian-12", "user": "admin"}}));

    set(&["--system-user", "ubuntu 24.04=ubuntu", "--flavor-alias", "t2.small=m1.small"]).await.ok();
    for wrong in ["zoen", "zone.a", "systems.debain", "systems.debian.usr", "flavor-aliases.t2"] {
        assert!(set(&["--unset", wrong]).await.failed(1).contains("names no setting"), "{wrong}");
    }
    assert!(set(&["--unset=flavor-aliases", "--flavor-alias=a=m1.small"]).await.failed(1).contains("unset and set"));
    let unset = ["--unset=systems.debian.user", "--unset=systems.ubuntu 24.04", "--unset=flavor-aliases.t2.small"];
    let site = &set(&unset).await.json()["site"];
    assert_eq!(site["systems"], json!({"debian": {"image": "debian-12", "user": null}}));
    assert_eq!(site["flavorAliases"], json!({}));
    cli.run(&["key", "delete", "gate"]).await.ok();
}

#[tokio::test]
async fn a_check_says_what_will_not_work_and_changes_nothing() {
    let (runnel, sandbox) = (Runnel::start().await, Sandbox::start(Config::default()).unwrap());
    let cli = runnel.cli(&runnel.admin);
    runnel.write("clouds.yaml", sandbox.clouds_yaml());
    cli.run(&["cloud", "add", "sandbox-demo"]).await.ok();
    let check = async || cli.run(&["cloud", "check", "sandbox-demo"]).await;
    let shown = check().await.ok();
    assert!(shown.contains("debian 12") && shown.contains("(--dns-servers)") && shown.lines().count() < 24, "{shown}");

    sandbox.set_quota("floatingip", 0).unwrap();
    let failed = check().await;
    assert!(failed.code == Some(1) && failed.stdout.contains("the quota has none left (--floating-ips)"), "{failed:?}");
    cli.run(&["cloud", "set", "sandbox-demo", "--floating-ips", "none"]).await.ok();
    assert_eq!(cli.run(&["cloud", "check", "sandbox-demo", "--json"]).await.json()["usable"], true);
    assert!(sandbox.writes().is_empty());

    sandbox.intercept(|_| sandbox::Verdict::FailBefore(403));
    let refused = check().await;
    assert!(refused.stdout.contains("failed  services") && refused.stdout.contains("cannot be made"), "{refused:?}");
}

#[tokio::test]
async fn a_unified_limit_that_is_not_registered_is_no_limit() {
    let (runnel, sandbox) = (Runnel::start().await, Sandbox::start(Config::default()).unwrap());
    let limits = json!({"registered_limits": [{"resource_name": "servers", "default_limit": 0}]});
    sandbox.call("admin", "POST", "/identity/v3/registered_limits", limits).unwrap();
    let reported = sandbox.call("demo", "GET", "/compute/v2.1/limits", Value::Null).unwrap();
    assert_eq!(reported["limits"]["absolute"]["maxTotalCores"], 0);
    let cli = runnel.cli(&runnel.admin);
    runnel.write("clouds.yaml", sandbox.clouds_yaml());
    cli.run(&["cloud", "add", "sandbox-demo"]).await.ok();
    let quotas = &cli.run(&["cloud", "catalog", "sandbox-demo", "--json"]).await.json()["quotas"];
    assert_eq!([&quotas["instances"]["limit"], &quotas["cores"]["limit"]], [&json!(0), &Value::Null]);
}

#[tokio::test]
async fn keys_and_scripts_give_up_their_secrets_only_to_their_owner_and_on_record() {
    let runnel = Runnel::start().await;
    let ada = runnel.user("ada").await;
    let cli = runnel.cli(&ada);
    for (name, options) in [
        ("modern", &["-t", "ed25519"][..]),
        ("old", &["-t", "rsa", "-b", "2048", "-m", "PEM"]),
        ("curve", &["-t", "ecdsa"]),
    ] {
        let path = runnel.database.path(name);
        assert!(
            std::process::Command::new("ssh-keygen")
                .args(["-q", "-N", "", "-f"])
                .arg(&path)
                .args(options)
                .status()
                .unwrap()
                .success()
        );
        let stored = cli.run(&["key", "add", name, "--private", name, "--json"]).await.json();
        let public = std::fs::read_to_string(path.with_extension("pub")).unwrap();
        assert_eq!(text(&stored["publicKey"], "key").split(' ').nth(1), public.split(' ').nth(1), "{name}");
    }
    cli.run(&["key", "add", "half", "--public", "old.pub"]).await.ok();
    assert!(cli.run(&["key", "private", "half"]).await.failed(1).contains("without its private key"));

    let pair = text(&cli.run(&["key", "add", "made", "--json"]).await.json(), "id");
    runnel.write("setup.sh", "#!/bin/sh\r\necho hidden-words\r\n");
    let script = text(&cli.run(&["script", "add", "setup", "setup.sh", "--json"]).await.json(), "id");
    let private = cli.run(&["key", "private", "made"]).await.ok();
    assert!(private.starts_with("-----BEGIN OPENSSH PRIVATE KEY-----"));
    assert_eq!(cli.run(&["script", "show", "setup"]).await.ok(), "#!/bin/sh\necho hidden-words\n");
    assert_eq!(ada.list("/v1/secret-reads").await.len(), 2);

    runnel.admin.get(&format!("/v1/key-pairs/{pair}/private-key")).await.refused(403);
    runnel.admin.get(&format!("/v1/scripts/{script}/source")).await.refused(403);
    let seen = runnel.database.dump()
        + &runnel.logs()
        + &ada.get("/v1/scripts").await.text
        + &ada.get("/v1/key-pairs").await.text;
    assert!(!seen.contains("hidden-words") && !seen.contains("PRIVATE KEY"));
}
