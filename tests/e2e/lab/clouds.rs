//! Each way to log in, the catalog, paging and a revoked token, against real Keystone and its neighbours.

use openstack::{Api, Class, Client, CloudLogin, Options};
use serde_json::{Value, json};

use super::Lab;
use crate::harness::{Client as Rest, Runnel, text};

#[tokio::test]
#[ignore = "needs the lab"]
async fn every_kind_of_credentials_reads_the_catalog() {
    let (lab, runnel) = (Lab::take(), Runnel::start().await);
    let (cli, demo, login) = (runnel.cli(&runnel.admin), lab.client("demo"), lab.login("demo"));
    let me = demo.identity().await.unwrap();
    let credentials = format!("users/{}/application_credentials", me.user_id);
    let made = demo.post(Api::Identity, &credentials, &json!({"application_credential": {"name": "runnel"}})).await;
    let made = &made.unwrap()["application_credential"];
    let identity =
        json!({"methods": ["password"], "password": {"user": {"id": me.user_id, "password": login.password}}});
    let issued = Rest::new(&me.auth_url).post("/auth/tokens", json!({"auth": {"identity": identity}})).await;
    let token = issued.headers["x-subject-token"].to_str().unwrap();
    let start = format!("export OS_AUTH_URL={}\nexport OS_PROJECT_NAME=demo\n", me.auth_url.trim_end_matches("v3"));
    let (id, secret) = (text(made, "id"), text(made, "secret"));
    runnel.write(
        "application.sh",
        format!("{start}OS_APPLICATION_CREDENTIAL_ID={id}\nOS_APPLICATION_CREDENTIAL_SECRET={secret}"),
    );
    runnel.write("token.sh", format!("{start}OS_AUTH_TYPE=v3token\nOS_TOKEN={token}"));
    runnel.write("password.sh", format!("{start}OS_USERNAME=demo"));

    let refusal =
        cli.run_with_input(&["cloud", "add", "lab", "--from", "password.sh"], "a-wrong-guess").await.failed(1);
    assert!(refusal.contains("the credentials were refused"), "{refusal}");
    cli.run(&["cloud", "add", "lab", "--from", &lab.clouds_yaml(), "--entry", "lab-demo"]).await.ok();
    for (file, auth_type) in
        [("application.sh", "applicationCredential"), ("token.sh", "token"), ("password.sh", "password")]
    {
        let rotate = ["cloud", "rotate", "lab", "--from", file, "--json"];
        assert_eq!(cli.run_with_input(&rotate, login.password.as_ref().unwrap()).await.json()["authType"], auth_type);
        let catalog = cli.run(&["cloud", "catalog", "lab", "--json"]).await.json();
        assert_eq!(
            (&catalog["warnings"], catalog["quotas"].as_object().unwrap().len()),
            (&json!([]), 12),
            "{catalog:#}"
        );
        let named = |list: &str, name: &str| {
            catalog[list].as_array().unwrap().iter().find(|item| item["name"] == name).unwrap()
        };
        assert_eq!([&named("flavors", "d1.large")["pinned"], &named("networks", "public")["external"]], [true, true]);
        assert_eq!([&named("images", "debian-12")["version"], &catalog["zones"][0]], ["12", "nova"]);
    }
    let elsewhere = cli.run(&["cloud", "rotate", "lab", "--from", &lab.clouds_yaml(), "--entry", "lab-admin"]).await;
    assert!(elsewhere.failed(1).contains("another project"));
    demo.delete(Api::Identity, &format!("{credentials}/{id}")).await.unwrap();

    for (api, path, key) in [
        (Api::Compute, "flavors/detail", "flavors"),
        (Api::Image, "images", "images"),
        (Api::Network, "networks", "networks"),
    ] {
        assert_eq!(demo.list(api, path, key, &[("limit", "1")]).await, demo.list(api, path, key, &[]).await, "{key}");
    }
    for (api, collection) in
        [(Api::Compute, "servers"), (Api::Network, "ports"), (Api::Volume, "volumes"), (Api::Image, "images")]
    {
        let absent = demo.get(api, &format!("{collection}/{}", uuid::Uuid::new_v4())).await.unwrap_err();
        assert!(absent.class == Class::NotFound && absent.request_id.is_some(), "{absent:?}");
    }
    lab.assert_no_leftovers();
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_revoked_token_is_replaced_and_a_changed_password_is_denied() {
    let lab = Lab::take();
    let (admin, project) = (lab.client("admin"), lab.client("demo").identity().await.unwrap().project_id);
    let user = admin.post(Api::Identity, "users", &json!({"user": {"name": "visitor", "password": "first"}})).await;
    let user = format!("users/{}", text(&user.unwrap()["user"], "id"));
    let role = text(&admin.list(Api::Identity, "roles", "roles", &[("name", "member")]).await.unwrap()[0], "id");
    admin.put(Api::Identity, &format!("projects/{project}/{user}/roles/{role}"), &Value::Null).await.unwrap();
    let login = CloudLogin { username: Some("visitor".into()), password: Some("first".into()), ..lab.login("demo") };
    let visitor = Client::new(&login, Options::loopback()).unwrap();
    visitor.get(Api::Identity, &user).await.unwrap();

    // Setting a password revokes the user's tokens, even when it is the same one.
    admin.patch(Api::Identity, &user, &json!({"user": {"password": "first"}})).await.unwrap();
    visitor.get(Api::Identity, &user).await.unwrap();
    admin.patch(Api::Identity, &user, &json!({"user": {"password": "second"}})).await.unwrap();
    assert_eq!(visitor.get(Api::Identity, &user).await.unwrap_err().class, Class::Denied);
    admin.delete(Api::Identity, &user).await.unwrap();
    lab.assert_no_leftovers();
}

/// The present passcode for the secret of twenty bytes `a`, by RFC 6238.
fn passcode() -> String {
    let program = "import hmac, time\n\
        mac = hmac.digest(b'a' * 20, (int(time.time()) // 30).to_bytes(8, 'big'), 'sha1')\n\
        print('%06d' % (int.from_bytes(mac[mac[-1] & 15:][:4], 'big') % 2**31 % 10**6))";
    String::from_utf8(std::process::Command::new("python3").args(["-c", program]).output().unwrap().stdout).unwrap()
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_trust_and_a_passcode_lead_to_the_project() {
    let (lab, runnel) = (Lab::take(), Runnel::start().await);
    let (cli, admin, demo) = (runnel.cli(&runnel.admin), lab.client("admin"), lab.client("demo"));
    let me = demo.identity().await.unwrap();
    let user = admin.post(Api::Identity, "users", &json!({"user": {"name": "visitor", "password": "first"}})).await;
    let id = text(&user.unwrap()["user"], "id");
    let start = format!("export OS_AUTH_URL={}\nOS_USERNAME=visitor\nOS_PASSWORD=first\n", me.auth_url);

    let trust = json!({
        "trustor_user_id": me.user_id, "trustee_user_id": id, "project_id": me.project_id, "impersonation": true,
        "roles": [{"name": "member"}],
    });
    let trust = demo.post(Api::Identity, "OS-TRUST/trusts", &json!({"trust": trust})).await.unwrap();
    runnel.write("trust.sh", format!("{start}OS_TRUST_ID={}", text(&trust["trust"], "id")));
    assert_eq!(cli.run(&["cloud", "add", "trust", "--from", "trust.sh", "--json"]).await.json()["projectName"], "demo");
    cli.run(&["cloud", "check", "trust"]).await.ok();

    let role = text(&admin.list(Api::Identity, "roles", "roles", &[("name", "member")]).await.unwrap()[0], "id");
    admin
        .put(Api::Identity, &format!("projects/{}/users/{id}/roles/{role}", me.project_id), &Value::Null)
        .await
        .unwrap();
    let secret = json!({"credential": {"type": "totp", "user_id": id, "blob": "MFQWCYLB".repeat(4)}});
    admin.post(Api::Identity, "credentials", &secret).await.unwrap();
    runnel.write("passcode.sh", format!("{start}OS_PROJECT_NAME=demo"));
    for (rules, stored) in [
        (json!([["password", "totp"]]), "token"),
        (json!([["password", "totp"], ["application_credential"]]), "applicationCredential"),
    ] {
        let options = json!({"multi_factor_auth_enabled": true, "multi_factor_auth_rules": rules});
        admin.patch(Api::Identity, &format!("users/{id}"), &json!({"user": {"options": options}})).await.unwrap();
        let added = cli.run_with_input(&["cloud", "add", stored, "--from", "passcode.sh", "--json"], &passcode()).await;
        assert_eq!(added.json()["authType"], stored);
        cli.run(&["cloud", "check", stored]).await.ok();
    }
    admin.delete(Api::Identity, &format!("users/{id}")).await.unwrap();
    lab.assert_no_leftovers();
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn each_service_answers_a_marker_that_is_gone_as_paging_expects() {
    let lab = Lab::take();
    let demo = lab.client("demo");
    for (api, path, status) in [
        (Api::Compute, "servers/detail", 400),
        (Api::Image, "images", 400),
        (Api::Network, "ports", 404),
        (Api::Volume, "volumes/detail", 404),
    ] {
        let error = demo.get(api, &format!("{path}?limit=1&marker={}", uuid::Uuid::new_v4())).await.unwrap_err();
        assert!(error.status == Some(status) && !error.message.contains("not OpenStack's"), "{error:?}");
    }
    assert_eq!(demo.list(Api::Identity, "registered_limits", "registered_limits", &[]).await, Ok(Vec::new()));
    lab.assert_no_leftovers();
}
