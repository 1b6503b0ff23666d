//! Walks every route of the OpenAPI document as nobody, as a stranger and as an admin, and looks for secrets
//! in every reply, in the logs and in a dump of the database.

mod drip;
mod launcher;
mod routes;
mod world;

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use reqwest::Method;
use serde_json::{Value, json};

use self::world::World;
use crate::harness::{Client, Reply, text};

/// One route, aimed at Ann's objects.
#[derive(Clone)]
struct Route {
    /// As `GET /v1/plans/{id}`.
    name: String,
    method: Method,
    /// With its query string and without its values.
    pattern: String,
    path: String,
    takes_body: bool,
}

impl Route {
    async fn all(world: &World) -> Vec<Self> {
        let document = world.ann.get("/openapi.json").await.ok();
        let mut all = Vec::new();
        for (path, item) in document["paths"].as_object().unwrap() {
            let collection = path.split('/').nth(2).unwrap();
            let fill = |segment| match str::strip_prefix(segment, '{').map(|name| name.trim_end_matches('}')) {
                None => segment,
                Some("id" | "provisionId") => {
                    world.ids.get(collection).unwrap_or_else(|| panic!("Ann has none of {collection}"))
                }
                Some(name) => routes::parameter(name),
            };
            let filled = path.split('/').map(fill).collect::<Vec<&str>>().join("/");
            for (method, operation) in item.as_object().unwrap() {
                let method: Method = method.to_uppercase().parse().unwrap();
                let name = format!("{method} {path}");
                assert_eq!(operation.get("security").is_some(), routes::OPEN.contains(&&*name), "{name}");
                all.extend(routes::queries(&name).iter().map(|query| Self {
                    name: name.clone(),
                    method: method.clone(),
                    pattern: format!("{path}{query}"),
                    path: format!("{filled}{query}"),
                    takes_body: operation.get("requestBody").is_some(),
                }));
            }
        }
        all.retain(|route| !routes::OPEN.contains(&&*route.name));
        all
    }

    fn has_id(&self) -> bool {
        self.pattern.contains("{id}") || self.pattern.contains("{provisionId}")
    }

    fn reveals(&self) -> bool {
        routes::REVEALING.contains(&&*self.pattern)
    }

    /// The catalog says when it was read, and usage grows.
    fn follows_the_clock(&self) -> bool {
        ["/catalog", "/v1/usage", "/v1/allocations"].iter().any(|part| self.pattern.contains(part))
    }

    async fn send(&self, client: &Client, body: Option<Value>) -> Reply {
        let request = client.request(self.method.clone(), &self.path);
        client.send(if let Some(body) = body { request.json(&body) } else { request }).await
    }

    async fn call(&self, client: &Client) -> Reply {
        self.send(client, (self.has_id() && self.takes_body).then(|| routes::body(&self.name))).await
    }
}

#[tokio::test]
async fn every_route_keeps_others_out_and_secrets_in() {
    let world = World::create().await;
    let routes = Route::all(&world).await;
    the_owner_gets_secrets_only_by_asking_and_that_is_recorded(&world, &routes).await;

    let (before, writes) = (what_ann_sees(&world, &routes).await, world.sandbox.writes().len());
    // A fault in one route must not hide those in the next. Each prints its own message.
    let mut faulty = Vec::new();
    for route in &routes {
        if AssertUnwindSafe(others_are_kept_out(&world, route)).catch_unwind().await.is_err() {
            faulty.push(&route.name);
        }
    }
    assert!(faulty.is_empty(), "{faulty:#?}");
    // This comes first, since Nova takes Ann's look at a console as a POST.
    assert_eq!(world.sandbox.writes().len(), writes);
    assert_eq!(what_ann_sees(&world, &routes).await, before);
    world.assert_no_secret("the database", &world.runnel.database.dump());

    a_user_is_deleted_only_once_nothing_is_left_in_a_cloud(&world).await;
    world.assert_no_secret("the log", &world.runnel.logs());
}

async fn the_owner_gets_secrets_only_by_asking_and_that_is_recorded(world: &World, routes: &[Route]) {
    for route in routes.iter().filter(|route| route.reveals()) {
        let records = world.ann.list("/v1/secret-reads").await.len();
        let reply = route.call(&world.ann).await;
        assert!(world.secrets.iter().any(|secret| reply.text.contains(secret)), "{reply:?}");
        assert_eq!(world.ann.list("/v1/secret-reads").await.len(), records + 1, "{}", route.name);
    }
}

/// Every ordinary read. That these succeed also shows that a stranger's 404 is not for a mistake in the request.
async fn what_ann_sees(world: &World, routes: &[Route]) -> BTreeMap<String, String> {
    let mut seen = BTreeMap::new();
    for route in routes.iter().filter(|route| route.method == Method::GET && !route.reveals()) {
        let reply = route.call(&world.ann).await;
        world.assert_no_secret(&route.name, &reply.text);
        // Her provision is no cluster, and her plan has no schedule.
        let expected = match route.pattern.as_str() {
            pattern if pattern.starts_with("/v1/clusters/") => 404,
            "/v1/plans/{id}/gantt" => 409,
            "/v1/users" => 403,
            _ => 200,
        };
        assert_eq!(reply.status, expected, "{reply:?}");
        if !route.follows_the_clock() {
            seen.insert(route.path.clone(), reply.text);
        }
    }
    seen
}

async fn others_are_kept_out(world: &World, route: &Route) {
    a_token_is_needed(world, route).await;
    match (route.has_id(), route.method == Method::GET) {
        (true, _) => an_object_is_closed_to_others(world, route).await,
        (false, true) => a_list_holds_nothing_of_others(world, route).await,
        (false, false) => a_body_cannot_name_what_is_anothers(world, route).await,
    }
}

async fn a_token_is_needed(world: &World, route: &Route) {
    let nobody = Client::new(&world.runnel.url);
    let unsigned = format!("{}.", world.ann.token().rsplit_once('.').unwrap().0);
    for client in [nobody.with_token(&unsigned), nobody.with_token("runnel_guess"), nobody] {
        route.call(&client).await.refused(401);
    }
}

async fn an_object_is_closed_to_others(world: &World, route: &Route) {
    // The same answer as for an object that does not exist.
    let id = world.ids.values().find(|id| route.path.contains(*id)).unwrap();
    let unknown = uuid::Uuid::nil().to_string();
    let elsewhere = Route { path: route.path.replace(id, &unknown), ..route.clone() };
    let refusal = route.call(&world.eve).await.refused(404);
    assert_eq!(refusal.replace(id, &unknown), elsewhere.call(&world.eve).await.refused(404), "{}", route.name);

    let manages_accounts = route.pattern == "/v1/users/{id}" || route.pattern == "/v1/teams/{id}";
    if route.method != Method::GET && manages_accounts {
        return;
    }
    let reply = route.call(&world.runnel.admin).await;
    world.assert_no_secret(&route.name, &reply.text);
    // These reach the cloud or a machine with the owner's credentials.
    let acts = ["/catalog", "/check", "/orphans", "/destroy", "/console", "/v1/clusters/"]
        .iter()
        .any(|part| route.pattern.contains(part));
    // What a plan was given is for those who may plan again with it.
    if route.method != Method::GET || route.reveals() || acts || route.pattern.ends_with("/inputs") {
        reply.refused(403);
    } else if route.follows_the_clock() || ["/v1/offerings/{id}", "/v1/launches/{id}"].contains(&&*route.pattern) {
        // The last two say what their reader may do.
        assert!(reply.ok()["setup"].is_null());
    } else {
        assert_eq!(reply.text, route.call(&world.ann).await.text);
    }
}

async fn a_list_holds_nothing_of_others(world: &World, route: &Route) {
    let filters = [("provisionId", "provisions"), ("subjectId", "provisions"), ("planId", "plans")];
    let filters = filters.into_iter().chain([("deploymentId", "deployments")]);
    let filters = filters.map(|(name, collection)| format!("?{name}={}", world.ids[collection]));
    for query in ["", "?all=true", "?name=shop"].map(str::to_owned).into_iter().chain(filters) {
        let path = format!("{}{query}", route.path);
        let reply = world.eve.get(&path).await;
        let lacks_the_filter = reply.text.contains("unknown query parameter");
        assert!([200, 403, 404].contains(&reply.status) || lacks_the_filter, "{reply:?}");
        assert!(reply.status != 200 || !world.ids.values().any(|id| reply.text.contains(id)), "{reply:?}");
        world.assert_no_secret(&path, &world.runnel.admin.get(&path).await.text);
    }
}

async fn a_body_cannot_name_what_is_anothers(world: &World, route: &Route) {
    for body in routes::references(&route.name, world) {
        for (client, statuses) in [(&world.eve, [404, 422].as_slice()), (&world.runnel.admin, &[403, 404, 422])] {
            let reply = route.send(client, Some(body.clone())).await;
            let context = format!("{} {body}: {}", route.name, reply.text);
            // Long work may look its references up only once it runs.
            let refusal = match reply.status {
                202 => text(&client.finished(&reply.body).await, "error"),
                status if statuses.contains(&status) => reply.refused(status),
                _ => panic!("{context}"),
            };
            // Any other complaint would mean that the request never got as far as the reference.
            assert!(refusal.contains(" no ") || refusal.starts_with("an admin may read"), "{context}: {refusal}");
            world.assert_no_secret(&route.name, &refusal);
        }
    }
}

async fn a_user_is_deleted_only_once_nothing_is_left_in_a_cloud(world: &World) {
    let (ann, admin) = (&world.ann, &world.runnel.admin);
    let path = |collection: &str| format!("/v1/{collection}/{}", world.ids[collection]);
    ann.delete(&path("launches")).await.ok();
    crate::groups::gone(ann, &json!({"id": world.ids["launches"]})).await;
    ann.delete(&path("offerings")).await.ok();
    for (client, collection) in [(ann, "credentials"), (ann, "plans"), (admin, "users")] {
        let reply = client.delete(&path(collection)).await;
        assert_eq!(
            (reply.status, &reply.body["usedBy"]),
            (409, &json!([{"kind": "provision", "name": "shop"}])),
            "{reply:?}"
        );
    }
    ann.succeeded(&ann.delete(&path("provisions")).await.ok()).await;
    ann.delete(&path("teams")).await.ok();
    admin.delete(&path("users")).await.ok();
    for collection in world.ids.keys().filter(|&&collection| collection != "clusters") {
        admin.get(&path(collection)).await.refused(404);
    }
}
