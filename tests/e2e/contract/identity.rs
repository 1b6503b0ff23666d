//! Keystone.

use openstack::{AuthType, Class, Client, CloudLogin, Options};
use serde_json::{Value, json};

use super::Script;

async fn log_in(login: CloudLogin) -> Result<openstack::Identity, Class> {
    Client::new(&login, Options::loopback()).unwrap().identity().await.map_err(|error| error.class)
}

#[rustfmt::skip]
pub async fn records(s: &mut Script) {
    let project = json!({"project": {"name": "team", "description": "marked", "tags": ["a"]}});
    s.refuses("POST identity/projects", project.clone(), "403").await;
    s.refuses("GET identity/users", Value::Null, "403").await;
    s.reads("GET identity/projects/$project", json!({"name": "demo"})).await;
    s.make("team", "admin POST identity/projects", project.clone()).await;
    s.refuses("admin POST identity/projects", project, "409").await;
    s.reads("admin GET identity/projects?name=team&domain_id=default", json!([{"id": "$team", "enabled": true, "parent_id": "default", "tags": ["a"]}])).await;
    s.gives("admin PATCH identity/projects/$team", json!({"project": {"tags": []}}), json!({"tags": [], "description": "marked"})).await;
    s.reads("admin GET identity/domains?name=Default", json!([{"id": "default"}])).await;

    s.make("user", "admin POST identity/users", json!({"user": {"name": "worker", "password": "one", "email": "worker@example.org"}})).await;
    s.reads("admin GET identity/users/$user", json!({"email": "worker@example.org", "password": null, "domain_id": "default"})).await;
    s.make("role", "admin POST identity/roles", json!({"role": {"name": "auditor"}})).await;
    s.refuses("admin POST identity/roles", json!({"role": {"name": "auditor"}}), "409").await;
    let worker = CloudLogin { username: Some("worker".into()), password: Some("one".into()), project_name: Some("team".into()), ..s.login.clone() };
    assert_eq!(log_in(worker.clone()).await.err(), Some(Class::Denied), "a user without a role");
    s.reads("admin HEAD identity/projects/$team/users/$user/roles/$role", json!(false)).await;
    for scope in ["projects/$team", "projects/$team", "domains/default"] {
        s.call(&format!("admin PUT identity/{scope}/users/$user/roles/$role"), Value::Null).await;
    }
    s.reads("admin HEAD identity/projects/$team/users/$user/roles/$role", json!(true)).await;
    let grants = json!([{"role": {"id": "$role"}, "scope": {"project": {"id": "$team"}}}, {"scope": {"domain": {"id": "default"}}}]);
    s.reads("admin GET identity/role_assignments?user.id=$user", grants).await;
    assert_eq!(log_in(worker.clone()).await.unwrap().project_id, s.fill("$team"));
    s.call("admin PATCH identity/users/$user", json!({"user": {"password": "two"}})).await;
    assert_eq!(log_in(worker).await.err(), Some(Class::Denied), "an old password");

    s.find("demo", "admin GET identity/users?name=demo").await;
    let credential = json!({"application_credential": {"name": "robot", "secret": "three"}});
    s.make("credential", "POST identity/users/$demo/application_credentials", credential).await;
    let robot = CloudLogin {
        auth_url: s.login.auth_url.clone(),
        auth_type: Some(AuthType::ApplicationCredential),
        application_credential_id: Some(s.fill("$credential")),
        application_credential_secret: Some("three".into()),
        ..CloudLogin::default()
    };
    assert_eq!(log_in(robot).await.unwrap().project_id, s.fill("$project"));
    s.call("DELETE identity/users/$demo/application_credentials/$credential", Value::Null).await;

    // Services and endpoints have no unique key: a repeat makes a twin.
    for name in ["service", "twin"] {
        s.make(name, "admin POST identity/services", json!({"service": {"name": "queue", "type": "messaging"}})).await;
    }
    s.refuses("admin POST identity/regions", json!({"region": {"id": "RegionOne"}}), "409").await;
    let endpoint = |region| json!({"endpoint": {"service_id": "$service", "interface": "public", "url": "http://127.0.0.1:9/", "region_id": region}});
    s.refuses("admin POST identity/endpoints", endpoint("Nowhere"), "400").await;
    s.make("endpoint", "admin POST identity/endpoints", endpoint("RegionOne")).await;
    s.reads("admin GET identity/endpoints?service_id=$service", json!([{"region": "RegionOne", "enabled": true}])).await;
    s.remove(&["identity/services/$service", "identity/services/$twin", "identity/roles/$role"]).await;
    s.refuses("admin GET identity/endpoints/$endpoint", Value::Null, "404").await;
    s.reads("admin GET identity/role_assignments?user.id=$user", json!([])).await;
    s.remove(&["identity/users/$user", "identity/projects/$team"]).await;
}
