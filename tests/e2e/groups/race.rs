//! Twenty people launch at once.

use futures::future::join_all;
use serde_json::{Value, json};

use super::{Class, LICENCE, offering, path, settled};
use crate::harness::{Runnel, eventually, text};

const PEOPLE: usize = 20;
const PLACES: usize = 16;

#[tokio::test]
async fn twenty_people_launch_at_once_and_the_cloud_is_empty_in_the_end() {
    let mut runnel = Runnel::start_separately(&[]).await;
    // Two gateways, so that no lock in one process could be what holds the limits.
    let replica = runnel.add_replica(service::ServiceName::Gateway).await.url.clone();
    let class = Class::on(runnel).await;
    let names: Vec<_> = (0..PEOPLE).map(|number| format!("student{number}")).collect();
    let people = join_all(names.iter().map(|name| class.member(name, "launcher"))).await;
    let limits = json!({"perPerson": 1, "total": PLACES, "lifetimeSeconds": 3600, "then": "destroy"});
    let id = class.teacher.create("/v1/offerings", offering(json!({"limits": limits}))).await;

    let request = json!({"offeringId": id, "publicKey": class.key});
    let clients: Vec<_> = people.iter().flat_map(|person| [person.clone(), person.at(&replica)]).collect();
    let replies = join_all(clients.iter().map(|client| client.post("/v1/launches", request.clone()))).await;
    for reply in &replies {
        assert!([202, 409].contains(&reply.status), "{reply:?}");
    }
    assert!(replies.chunks(2).all(|both| both.iter().any(|reply| reply.status == 409)));
    let made: Vec<_> = clients.iter().zip(replies).filter(|(_, reply)| reply.status == 202).collect();
    assert_eq!(made.len(), PLACES);
    let mut launches = Vec::new();
    for (person, reply) in &made {
        let launch = settled(person, &reply.body).await;
        assert_eq!(launch["state"], "ready", "{:#}", class.teacher.get(&path(&launch)).await.body);
        launches.push(launch);
    }
    assert_eq!((class.count("server"), class.teacher.list("/v1/key-pairs").await.len()), (PLACES, PLACES));

    for (index, (person, _)) in made.iter().enumerate() {
        let listed = person.get("/v1/launches?all=true").await;
        assert_eq!(listed.body["items"], json!([launches[index]]));
        assert!(![LICENCE, "campus", &class.sandbox.url()].iter().any(|secret| listed.text.contains(secret)));
        let others = path(&launches[(index + 1) % PLACES]);
        person.get(&others).await.refused(404);
        person.delete(&others).await.refused(404);
    }

    // Each has the offering's lifetime on its provision. The test then brings that hour's end forward.
    let time = |value: &Value| value.as_str().unwrap().parse::<chrono::DateTime<chrono::Utc>>().unwrap();
    for launch in &launches {
        assert_eq!((time(&launch["expiresAt"]) - time(&launch["createdAt"])).num_seconds(), 3600);
    }
    for provision in class.teacher.list("/v1/provisions").await {
        let expiry = json!({"inSeconds": 1, "then": provision["expiry"]["then"]});
        class.teacher.put(&format!("/v1/provisions/{}/expiry", text(&provision, "id")), expiry).await.ok();
    }
    eventually("every launch has gone", async || class.teacher.list("/v1/launches").await.is_empty().then_some(()))
        .await;
    assert!(class.sandbox.inventory().is_empty());
    assert_eq!(class.teacher.get("/v1/usage?by=user").await.ok()["items"].as_array().unwrap().len(), PLACES);
}

#[tokio::test]
async fn a_short_lifetime_runs_out_by_itself() {
    let class = Class::start().await;
    let ada = class.member("ada", "launcher").await;
    let id = class
        .teacher
        .create("/v1/offerings", offering(json!({"limits": {"lifetimeSeconds": 1, "then": "destroy"}})))
        .await;
    let launch = ada.post("/v1/launches", json!({"offeringId": id, "publicKey": class.key})).await.ok();
    super::gone(&ada, &launch).await;
    assert!(!class.sandbox.writes().is_empty() && class.sandbox.inventory().is_empty());
}
