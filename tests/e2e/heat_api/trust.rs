//! The ownership and secrecy walk of Heat's routes, which are in no OpenAPI document.

use reqwest::Method;
use serde_json::{Value, json};

use super::{World, hot, refused};
use crate::harness::{Client, text};

const SECRET: &str = "words-of-the-secret";
/// Each route, with `S` for a stack's path.
const ROUTES: &str = "GET /stacks, GET /stacks/detail, GET /stacks?show_nested=True, POST /stacks, POST /stacks/preview, \
    POST /validate, GET /stacks/shop, DELETE /stacks/shop, GET S, PUT S, PATCH S, DELETE S, PUT S/preview, PATCH S/preview, \
    POST S/actions, GET S/template, GET S/environment, GET S/files, GET S/outputs, GET S/outputs/secret, GET S/events, \
    GET S/resources?with_detail=True&nested_depth=5, GET S/resources/word, PATCH S/resources/word, \
    GET S/resources/word/metadata, POST S/resources/word/signal, GET S/resources/word/events, \
    GET S/resources/word/events/EVENT, GET /software_configs, POST /software_configs, GET /software_configs/CONFIG, \
    DELETE /software_configs/CONFIG, GET /software_deployments, POST /software_deployments, \
    GET /software_deployments/DEPLOYMENT, PUT /software_deployments/DEPLOYMENT, DELETE /software_deployments/DEPLOYMENT, \
    GET /software_deployments/metadata/server, GET /resource_types, GET /template_versions, GET /build_info";

/// Makes a stack, a config and a deployment that hold the secret, and gives the routes to them.
async fn furnish(world: &World) -> Vec<(Method, String)> {
    let secret = json!({"get_param": "secret"});
    let word =
        json!({"type": "OS::Heat::TestResource", "properties": {"value": secret}, "metadata": {"secret": secret}});
    let mut template = hot(json!({"word": word}));
    template["parameters"] = json!({"secret": {"type": "string", "hidden": true, "default": SECRET}});
    template["outputs"] = json!({"secret": {"value": {"get_attr": ["word", "output"]}}});
    let stack = world.create("shop", json!({"template": template, "files": {"file": SECRET}})).await;
    assert_eq!(world.reaches(&stack, "CREATE_COMPLETE").await["outputs"][0]["output_value"], SECRET);
    let event = world.each(&format!("{stack}/resources/word/events"), "id").await.remove(0);
    let config =
        text(&world.heat.post("/software_configs", json!({"config": SECRET})).await.ok()["software_config"], "id");
    let deployment =
        world.heat.post("/software_deployments", json!({"config_id": config, "server_id": "server"})).await;
    let deployment = text(&deployment.ok()["software_deployment"], "id");
    assert_eq!(world.each("/software_deployments/metadata/server", "config").await, [SECRET]);
    let route = |line: &str| {
        let (method, path) = line.split_once(' ').unwrap();
        let path = path.strip_prefix('S').map_or(path.to_owned(), |rest| format!("{stack}{rest}"));
        let path = path.replace("EVENT", &event).replace("CONFIG", &config).replace("DEPLOYMENT", &deployment);
        (method.parse().unwrap(), path)
    };
    ROUTES.split(", ").map(route).collect()
}

/// Walks every route, and holds its status to what `expected` says of its method.
async fn walk(client: &Client, routes: &[(Method, String)], expected: impl Fn(&Method) -> Vec<u16>) {
    for (method, path) in routes {
        let reply = client.send(client.request(method.clone(), path).json(&json!({"check": null}))).await;
        assert!(
            expected(method).contains(&reply.status),
            "{} answered {}: {}",
            reply.request,
            reply.status,
            reply.text
        );
        assert!(!reply.text.contains(SECRET), "{} shows the secret: {}", reply.request, reply.text);
    }
}

#[tokio::test]
async fn strangers_see_nothing_and_readers_neither_change_anything_nor_see_secrets() {
    let world = World::start().await;
    let routes = furnish(&world).await;
    let with = |token: &str| world.heat.with_header("x-auth-token", token);
    let token = async |request: Value| with(&text(&world.ann.post("/v1/api-tokens", request).await.ok(), "token"));
    let eve = world.runnel.user("eve").await;
    walk(&Client::new(&world.heat.url), &routes, |_| vec![401]).await;
    walk(&with("guess"), &routes, |_| vec![401]).await;
    walk(&with(eve.token()), &routes, |_| vec![404]).await;
    walk(&token(json!({"name": "plans", "planOnly": true})).await, &routes, |_| vec![403]).await;
    for reader in [with(world.runnel.admin.token()), token(json!({"name": "reads", "readOnly": true})).await] {
        walk(&reader, &routes, |method| if method.is_safe() { vec![200, 403] } else { vec![403] }).await;
        assert_eq!(reader.get("/stacks/shop").await.ok()["stack"]["outputs"][0]["output_value"], "******");
    }

    // Eve's own cloud is the same project, and gives her nothing of Ann's.
    let cli = world.runnel.cli(&eve);
    cli.run(&["cloud", "add", "uni", "--entry", "sandbox-demo"]).await.ok();
    let entry = cli.run(&["cloud", "heat-entry", "uni", "--json"]).await.json();
    let own = with(eve.token()).at(&text(&entry["clouds"]["runnel"]["auth"], "endpoint"));
    let is_of_ann = |path: &String| path.contains("shop") || path.contains('-');
    let (of_ann, others): (Vec<_>, Vec<_>) = routes.into_iter().partition(|(_, path)| is_of_ann(path));
    walk(&own, &of_ann, |method| if *method == Method::PATCH { vec![400, 404] } else { vec![404] }).await;
    walk(&own, &others, |_| vec![200, 400]).await;

    assert_eq!(world.each("/stacks", "stack_status").await, ["CREATE_COMPLETE"]);
    assert!(!world.runnel.logs().contains(SECRET));
    assert_eq!(world.ann.list("/v1/secret-reads").await[0]["name"], "sensitive outputs of shop");
}

#[tokio::test]
async fn a_keystone_token_counts_only_where_the_owner_allows_it_for_a_writer_of_the_project() {
    let world = World::start().await;
    let admin =
        |method, path: &str, body| world.sandbox.call("admin", method, &format!("/identity/v3/{path}"), body).unwrap();
    let user = admin("POST", "users", json!({"user": {"name": "rita", "password": sandbox::PASSWORD}}));
    let (project, reader) = (world.sandbox.project_id("demo").unwrap(), admin("GET", "roles?name=reader", Value::Null));
    let grant =
        format!("projects/{project}/users/{}/roles/{}", text(&user["user"], "id"), text(&reader["roles"][0], "id"));
    admin("PUT", &grant, Value::Null);
    let log_in = async |user: &str, project: &str| {
        let domain = json!({"id": "default"});
        let password = json!({"user": {"name": user, "password": sandbox::PASSWORD, "domain": domain}});
        let scope = json!({"project": {"name": project, "domain": domain}});
        let body = json!({"auth": {"identity": {"methods": ["password"], "password": password}, "scope": scope}});
        let reply = Client::new(&world.sandbox.auth_url()).post("/auth/tokens", body).await;
        world.heat.with_header("x-auth-token", reply.headers["x-subject-token"].to_str().unwrap())
    };
    let member = log_in("demo", "demo").await;
    world.sandbox.clear_calls();
    refused(member.get("/stacks").await, 401);
    assert_eq!(world.sandbox.call_count(), 0);

    world.cli.run(&["cloud", "set", "uni", "--heat-keystone-tokens"]).await.ok();
    member.post("/stacks", json!({"stack_name": "shop", "template": hot(json!({}))})).await.ok();
    assert_eq!(world.each("/stacks", "stack_owner").await, ["demo"]);
    assert!(refused(log_in("rita", "demo").await.get("/stacks").await, 403).contains("role"));
    assert!(refused(log_in("admin", "admin").await.get("/stacks").await, 403).contains("project"));
    refused(world.heat.with_header("x-auth-token", "guess").get("/stacks").await, 401);

    // The owner's other clouds are not the project's to use.
    world.cli.run(&["cloud", "add", "other", "--entry", "sandbox-admin"]).await.ok();
    let elsewhere = hot(json!({
        "provider": {"type": "openstack::Provider", "properties": {"name": "other"}},
        "project": {"type": "openstack::Project", "properties": {"name": "taken", "provider": {"get_resource": "provider"}}},
    }));
    let refusal = refused(member.post("/stacks", json!({"stack_name": "other", "template": elsewhere})).await, 403);
    assert!(refusal.contains("the cloud other"), "{refusal}");
    let reader =
        hot(json!({"copy": {"type": "OS::Heat::Value", "properties": {"value": {"get_output": ["base", "key"]}}}}));
    let refusal = refused(member.post("/stacks", json!({"stack_name": "other", "template": reader})).await, 403);
    assert!(refusal.contains("the provision base"), "{refusal}");

    // One address serves each project whose cloud takes Keystone tokens, with that cloud's stacks alone.
    let of_admin = world.heat.url.replace(&project, &world.sandbox.project_id("admin").unwrap());
    let admin = log_in("admin", "admin").await.at(&of_admin);
    refused(admin.get("/stacks").await, 403);
    world.cli.run(&["cloud", "set", "other", "--heat-keystone-tokens"]).await.ok();
    assert_eq!(admin.get("/stacks").await.ok()["stacks"], json!([]));
    refused(member.at(&of_admin).get("/stacks").await, 403);

    world.cli.run(&["cloud", "set", "uni", "--heat-keystone-tokens=false"]).await.ok();
    refused(member.get("/stacks").await, 401);
}
