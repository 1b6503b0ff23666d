//! Walks every route as a launcher of the team that owns everything. He has a launch of his own, and Ann has another.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use reqwest::Method;
use serde_json::json;

use super::world::World;
use super::{Route, routes, what_ann_sees};
use crate::groups::settled;
use crate::harness::{Client, Reply, text};

/// What he may read of the team's.
const SHOWN: [&str; 2] = ["offerings", "teams"];

#[tokio::test]
async fn a_launcher_sees_and_touches_nothing_but_the_offering_and_his_own_launch() {
    let world = World::of_a_team().await;
    let lou = world.runnel.user("lou").await;
    world.ann.put(&format!("/v1/teams/{}/members/lou", world.ids["teams"]), json!({"role": "launcher"})).await.ok();
    let request = json!({"offeringId": world.ids["offerings"], "publicKey": world.public_key});
    let own = settled(&lou, &lou.post("/v1/launches", request).await.ok()).await;
    assert_eq!(own["state"], "ready");
    let own = world.ann.get(&crate::groups::path(&own)).await.ok();
    let routes = Route::all(&world).await;

    let (before, writes) = (what_ann_sees(&world, &routes).await, world.sandbox.writes().len());
    let mut faulty = Vec::new();
    for client in [lou.with_header("runnel-team", "web"), lou] {
        for route in &routes {
            // Not even the provision behind his own launch is his to reach.
            let path = route.path.replace(&world.ids["provisions"], &text(&own, "provisionId"));
            let path = path.replace(&world.ids["operations"], &text(&own, "operationId"));
            let behind_his = (path != route.path).then(|| Route { path, ..route.clone() });
            for route in behind_his.iter().chain([route]) {
                if AssertUnwindSafe(is_kept_out(&world, &client, route)).catch_unwind().await.is_err() {
                    faulty.push(route.name.clone());
                }
            }
        }
    }
    assert!(faulty.is_empty(), "{faulty:#?}");
    // This comes first, since Nova takes Ann's look at a console as a POST.
    assert_eq!(world.sandbox.writes().len(), writes);
    assert_eq!(what_ann_sees(&world, &routes).await, before);
}

async fn is_kept_out(world: &World, lou: &Client, route: &Route) {
    let is_shown = SHOWN.iter().any(|collection| route.pattern == format!("/v1/{collection}/{{id}}"));
    match (route.has_id(), route.method == Method::GET) {
        (true, true) if is_shown => tells_nothing(world, &route.call(lou).await, &[200]),
        (true, _) => tells_nothing(world, &route.call(lou).await, &[403, 404]),
        (false, true) => {
            for query in ["", "?all=true", "?name=shop"] {
                tells_nothing(world, &lou.get(&format!("{}{query}", route.path)).await, &[200, 400, 403, 404]);
            }
        }
        (false, false) if route.name == "POST /v1/launches" => {}
        (false, false) => {
            for body in routes::references(&route.name, world) {
                let reply = route.send(lou, Some(body)).await;
                match reply.status {
                    202 => assert_eq!(lou.finished(&reply.body).await["state"], "failed", "{reply:?}"),
                    status => assert!([403, 404, 422].contains(&status), "{reply:?}"),
                }
                world.assert_no_secret(&route.name, &reply.text);
            }
        }
    }
}

#[track_caller]
fn tells_nothing(world: &World, reply: &Reply, statuses: &[u16]) {
    assert!(statuses.contains(&reply.status), "{reply:?}");
    world.assert_no_secret(&reply.request, &reply.text);
    assert!(!reply.text.contains(&world.sandbox.url()) && !reply.text.contains("\"uni\""), "{reply:?}");
    // He sees who the team's operators are.
    let hidden = world.ids.iter().filter(|(collection, _)| !SHOWN.contains(collection) && **collection != "users");
    for (collection, id) in hidden {
        assert!(reply.status != 200 || !reply.text.contains(id), "it names one of the {collection}: {reply:?}");
    }
}
