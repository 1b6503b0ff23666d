//! Notifications, as a receiver on loopback gets them.

use std::sync::atomic::Ordering;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use sandbox::Boot;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{World, assert_says};
use crate::harness::{Receiver, Runnel, eventually, text};

/// RFC 2104, for a key that is shorter than a block.
fn hmac(key: &[u8], message: &[u8]) -> Vec<u8> {
    let padded = |pad: u8| Vec::from_iter((0..64).map(|at| key.get(at).unwrap_or(&0) ^ pad));
    let inner = Sha256::digest([&padded(0x36), message].concat());
    Sha256::digest([padded(0x5c), inner.to_vec()].concat()).to_vec()
}

#[tokio::test]
async fn a_failure_is_signed_and_sent_again_through_a_kill_until_it_arrives() {
    let (mut world, receiver) = (World::start().await, Receiver::start().await);
    let secret = text(&world.run(&format!("webhook add ops {} --json", receiver.url)).await.json(), "secret");
    receiver.status.store(500, Ordering::SeqCst);
    world.sandbox.set_boot("web", Boot::Fail("no host".into()));
    world.run("up shop app.yaml --yes").await.failed(1);
    let (first, _) = receiver.request(1).await;
    world.runnel.processes[0].kill();
    receiver.status.store(200, Ordering::SeqCst);
    world.sql("UPDATE webhook_deliveries SET next_attempt_at = now()").await;
    world.runnel.processes[0].start().await;

    let (headers, body) = receiver.request(2).await;
    let header = |name: &str| headers[name].to_str().unwrap();
    assert_eq!(header("webhook-id"), first["webhook-id"]);
    let key = BASE64.decode(secret.strip_prefix("whsec_").unwrap()).unwrap();
    let signed = format!("{}.{}.{body}", header("webhook-id"), header("webhook-timestamp"));
    assert_eq!(header("webhook-signature"), format!("v1,{}", BASE64.encode(hmac(&key, signed.as_bytes()))));
    let body = receiver.body(2).await;
    assert_eq!((&body["type"], &body["data"]["name"]), (&json!("operation.failed"), &json!("shop")));
    let operation = world.ann.get(&format!("/v1/operations/{}", text(&body["data"], "operationId"))).await.ok();
    assert_eq!((&operation["kind"], &operation["state"]), (&json!("up"), &json!("failed")));

    let deliveries = eventually("the delivery is on record", async || {
        Some(world.run("webhook deliveries ops").await.ok()).filter(|table| table.contains("delivered"))
    });
    let shown = deliveries.await;
    assert_eq!(shown.lines().count(), 2, "the failure of the apply within it is not told again:\n{shown}");
    let shown = [shown, world.run("webhook list --json").await.ok(), world.runnel.database.dump(), world.runnel.logs()];
    assert!(!shown.concat().contains("canary") && !shown.concat().contains(&secret));
}

#[tokio::test]
async fn drift_and_an_allocation_are_each_told_once_to_those_who_want_them() {
    let (world, all, chat) = (World::start().await, Receiver::start().await, Receiver::start().await);
    world.run(&format!("webhook add all {}", all.url)).await.ok();
    world.run(&format!("webhook add chat {} --chat --topic allocation.spent", chat.url)).await.ok();
    world.run("apply shop app.yaml --yes").await.ok();
    let volume = format!("/volume/v3/volumes/{}", world.sandbox.list("volume")[0].id);
    world.sandbox.call("demo", "PUT", &volume, json!({"volume": {"name": "edited"}})).unwrap();
    for _ in 0..2 {
        world.run("drift shop").await.failed(3);
    }
    assert_eq!(all.body(1).await["data"]["text"], "shop has drifted: data (1 in all, of which 0 repaired).");

    world.run("allocation set sim 24").await.ok();
    assert_eq!(all.body(2).await["type"], "allocation.low");
    world.sql("UPDATE allocations SET amount = 1e-9, next_check = now()").await;
    assert_eq!(all.body(3).await["type"], "allocation.spent");
    assert_eq!(chat.body(1).await, json!({"text": "The allocation of 0.000000001 core hours on sim is spent."}));

    // The loss of what had drifted already is news.
    world.sandbox.call("demo", "DELETE", &volume, json!(null)).unwrap();
    eventually("it is gone", async || world.sandbox.list("volume").is_empty().then_some(())).await;
    world.run("drift shop").await.failed(3);
    assert_eq!(all.body(4).await["type"], "provision.drifted");
}

#[tokio::test]
async fn a_test_says_what_went_wrong_and_follows_no_redirect() {
    let (world, receiver) = (World::start().await, Receiver::start().await);
    let add = format!("webhook add ops {}", receiver.url);
    world.run(&add).await.ok();
    assert_says(&world.run(&add).await.failed(1), "is taken");
    assert_says(&world.run("webhook add other file:///etc/hosts").await.failed(1), "must begin with https://");
    assert_says(&world.run("webhook add other example").await.failed(1), "is not one");
    assert_says(&world.run("webhook test ops").await.ok(), "arrived");
    receiver.status.store(307, Ordering::SeqCst);
    let refusal = world.run("webhook test ops").await.failed(1);
    assert!(refusal.contains("answered 307") && !refusal.contains("canary"), "{refusal}");
    assert_eq!(receiver.received.lock().unwrap().len(), 2);
    world.run("webhook delete ops").await.ok();
    assert_says(&world.run("webhook test ops").await.failed(1), "there is no webhook `ops`");
}

#[tokio::test]
async fn the_operators_limit_holds_when_a_webhook_is_added_and_when_it_is_called() {
    let (mut runnel, receiver) = (Runnel::start().await, Receiver::start().await);
    let cli = runnel.cli(&runnel.admin);
    cli.run(&["webhook", "add", "ops", &receiver.url]).await.ok();
    runnel.processes[0].set(&[("RUNNEL_ALLOWED_HOSTS", "127.0.0.2")]);
    runnel.processes[0].restart().await;
    for arguments in [&["webhook", "add", "other", &receiver.url][..], &["webhook", "test", "ops"]] {
        assert_says(&cli.run(arguments).await.failed(1), "RUNNEL_ALLOWED_HOSTS");
    }
    assert!(receiver.received.lock().unwrap().is_empty());
}
