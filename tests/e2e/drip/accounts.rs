//! Logging in, users, and the switch that turns the API off.

use serde_json::{Value, json};

use super::{Drip, V1, assert_says, each};
use crate::harness::{Client, PASSWORD, Runnel};

const USERS: &str = "/manager/v1.0/user";

fn user(name: &str) -> Value {
    json!({"username": name, "password": PASSWORD, "roles": ["USER"], "enabled": true,
        "accountNonExpired": true, "accountNonLocked": true, "credentialsNonExpired": true})
}

#[tokio::test]
async fn basic_logins_share_the_limit_on_wrong_passwords() {
    let runnel = Runnel::start_with(&[("RUNNEL_LOGIN_ATTEMPTS", "2")]).await;
    let nobody = Client::new(&runnel.url).get(&format!("/drip-api{V1}/keys/ids")).await;
    assert_eq!(nobody.headers["www-authenticate"], "Basic realm=DRIP");
    assert_eq!(nobody.failed(401).lines().count(), 1);
    assert_eq!(Drip::new(&runnel, "admin").get("keys/ids/").await.ok(), json!([]));

    Drip::with_password(&runnel, "admin", "wrong").get("keys/ids").await.failed(401);
    let log_in = async |password: &str| {
        Client::new(&runnel.url).post("/v1/tokens", json!({"username": "admin", "password": password})).await
    };
    log_in("wrong").await.refused(401);
    Drip::new(&runnel, "admin").get("keys/ids").await.failed(429);
    log_in(PASSWORD).await.refused(429);
}

#[tokio::test]
async fn an_admin_manages_users_and_modify_works() {
    let runnel = Runnel::start().await;
    let (admin, ann) = (Drip::new(&runnel, "admin"), Drip::new(&runnel, "ann"));
    let (register, modify) = (format!("{USERS}/register"), format!("{USERS}/modify"));
    let id = admin.post(&register, user("ann")).await.id();
    for refused in [user("ann"), json!({"username": "bob"}), json!({"password": PASSWORD})] {
        admin.post(&register, refused).await.failed(400);
    }
    admin.post(&register, json!({"username": "bob", "password": PASSWORD})).await.id();
    Drip::new(&runnel, "bob").get("keys/ids").await.failed(401);
    let all = admin.get(&format!("{USERS}/all")).await.ok();
    assert_eq!(
        (each(&all, "enabled"), each(&all, "password")),
        ([true, true, false].map(Value::from).into(), vec![Value::Null; 3])
    );
    assert_eq!(admin.get(&format!("{USERS}/ids")).await.ok(), json!(each(&all, "id")));

    ann.get(&format!("{USERS}/{id}")).await.failed(403);
    let mut read = admin.get(&format!("{USERS}/{id}")).await.ok();
    read["roles"] = json!(["ADMIN"]);
    assert_eq!(admin.post(&modify, read).await.id(), id);
    assert_eq!(ann.get(&format!("{USERS}/{id}")).await.ok()["roles"], json!(["USER", "ADMIN"]));
    let password = json!({"id": id, "password": "another-password"});
    assert_says(&admin.post(&modify, password.clone()).await.failed(403), "could act as that user");
    ann.post(&modify, password).await.id();
    let ann = Drip::with_password(&runnel, "ann", "another-password");
    ann.get("keys/ids").await.ok();
    admin.post(&modify, json!({"username": "ann", "accountNonLocked": false})).await.id();
    ann.get("keys/ids").await.failed(401);

    assert_eq!(admin.delete(&format!("{USERS}/{id}")).await.id_after("Deleted : "), id);
    admin.get(&format!("{USERS}/{id}")).await.failed(404);
    admin.delete(&format!("{USERS}/{id}")).await.failed(404);
    admin.post(&modify, json!({"id": id})).await.failed(404);
}

#[tokio::test]
async fn it_has_a_document_of_its_own_and_can_be_turned_off() {
    let mut runnel = Runnel::start().await;
    let nobody = Client::new(&runnel.url);
    assert_says(&nobody.get("/docs/swagger-initializer.js").await.text, "../drip-api/openapi.json");
    let document = nobody.get("/drip-api/openapi.json").await;
    for reference in document.text.split("#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(document.body["components"]["schemas"][name].is_object(), "{name} is not described");
    }
    let paths = document.body["paths"].as_object().unwrap();
    assert_eq!(paths.keys().filter(|path| path.contains("/v0.0/")).count(), 11);

    runnel.processes[0].set(&[("RUNNEL_DRIP_API", "off")]);
    runnel.processes[0].restart().await;
    Drip::new(&runnel, "admin").get("keys/ids").await.refused(404);
    nobody.get("/drip-api/openapi.json").await.refused(404);
    assert!(!nobody.get("/docs/swagger-initializer.js").await.said().contains("drip"));
}
