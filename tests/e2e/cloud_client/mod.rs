//! The OpenStack client against the sandbox: paging, repeating, pacing and logging in.

mod routes;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::{join_all, try_join_all};
use openstack::{Api, Class, Client, CloudLogin, Error, Options};
use sandbox::{Call, Config, Sandbox, Verdict};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::harness::eventually;

fn login(sandbox: &Sandbox) -> CloudLogin {
    CloudLogin {
        auth_url: sandbox.auth_url(),
        username: Some("demo".into()),
        password: Some(sandbox::PASSWORD.into()),
        project_name: Some("demo".into()),
        ..CloudLogin::default()
    }
}

fn start(config: Config) -> (Sandbox, Client) {
    let sandbox = Sandbox::start(config).unwrap();
    let client = Client::new(&login(&sandbox), Options::loopback()).unwrap();
    (sandbox, client)
}

async fn create_network(client: &Client) -> Result<Value, Error> {
    client.post(Api::Network, "networks", &json!({"network": {"name": "n"}})).await
}

fn logins(sandbox: &Sandbox) -> usize {
    sandbox.calls().iter().filter(|call| call.is_login()).count()
}

/// Gives `verdict` to the next `times` calls that are not logins.
fn for_the_next(sandbox: &Sandbox, times: usize, verdict: Verdict) {
    let seen = AtomicUsize::new(0);
    sandbox.intercept(move |call: &Call| {
        if !call.is_login() && seen.fetch_add(1, Ordering::SeqCst) < times { verdict } else { Verdict::Pass }
    });
}

#[tokio::test]
async fn every_page_of_each_service_is_read() {
    let ((_paged, client), (_whole, reference)) =
        (start(Config { page_size: 2, ..Config::default() }), start(Config::default()));
    for client in [&client, &reference] {
        for _ in 0..4 {
            create_network(client).await.unwrap();
            client.post(Api::Volume, "volumes", &json!({"volume": {"size": 1}})).await.unwrap();
        }
    }
    for (api, path, key) in [
        (Api::Compute, "flavors/detail", "flavors"),
        (Api::Image, "images", "images"),
        (Api::Network, "networks", "networks"),
        (Api::Volume, "volumes/detail", "volumes"),
    ] {
        let expected = reference.list(api, path, key, &[]).await.unwrap().len();
        assert!(expected > 2, "{key} fit one page");
        assert_eq!(client.list(api, path, key, &[]).await.unwrap().len(), expected, "{key}");
    }
}

fn is_later_page(call: &Call) -> bool {
    call.query.contains("marker=")
}

#[tokio::test]
async fn a_list_starts_again_when_its_marker_is_deleted() {
    let (sandbox, client) = start(Config { page_size: 2, ..Config::default() });
    for _ in 0..5 {
        create_network(&client).await.unwrap();
    }
    let ids = |list: Vec<Value>| Vec::from_iter(list.iter().map(|item| crate::harness::text(item, "id")));
    let list = async || ids(client.list(Api::Network, "networks", "networks", &[("name", "n")]).await.unwrap());
    let mut expected = list().await;
    sandbox.intercept(|call| if is_later_page(call) { Verdict::HoldHanging } else { Verdict::Pass });
    let (listed, ()) = tokio::join!(list(), async {
        eventually("the second page is asked for", async || (sandbox.pending() == 1).then_some(())).await;
        let marker = expected.remove(1);
        sandbox.call("demo", "DELETE", &format!("/network/v2.0/networks/{marker}"), Value::Null).unwrap();
        sandbox.stop_intercepting();
        sandbox.release_held();
    });
    assert_eq!((listed.len(), &listed), (4, &expected));
}

#[tokio::test]
async fn a_list_starts_again_in_every_service_but_not_for_ever() {
    let (sandbox, client) = start(Config { page_size: 1, ..Config::default() });
    client.post(Api::Volume, "volumes", &json!({"volume": {"size": 1}})).await.unwrap();
    for (api, path, key, status) in [
        (Api::Compute, "flavors/detail", "flavors", 400),
        (Api::Image, "images", "images", 400),
        (Api::Network, "networks", "networks", 404),
        (Api::Volume, "volumes/detail", "volumes", 404),
    ] {
        let (expected, seen) = (client.list(api, path, key, &[]).await.unwrap().len(), AtomicUsize::new(0));
        sandbox.intercept(move |call| match is_later_page(call) && seen.fetch_add(1, Ordering::SeqCst) < 2 {
            true => Verdict::FailBefore(status),
            false => Verdict::Pass,
        });
        assert_eq!(client.list(api, path, key, &[]).await.unwrap().len(), expected, "{key}");
        sandbox.stop_intercepting();
    }
    sandbox.intercept(|call| if is_later_page(call) { Verdict::FailBefore(404) } else { Verdict::Pass });
    assert_eq!(client.list(Api::Network, "networks", "networks", &[]).await.unwrap_err().class, Class::Unreachable);
}

#[tokio::test]
async fn microversions_are_the_clouds_own_up_to_a_cap() {
    for (newest, pinned) in [(100, 67), (53, 53)] {
        let (_sandbox, client) = start(Config { compute_version: newest, ..Config::default() });
        assert_eq!(client.compute_version().await, Ok(pinned));
        client.get(Api::Compute, "limits").await.unwrap();
    }
}

#[tokio::test]
async fn a_post_with_an_unknown_outcome_is_never_repeated() {
    let (sandbox, client) = start(Config::default());
    for verdict in [Verdict::FailAfter(500), Verdict::FailAfter(503), Verdict::ResetAfter, Verdict::FailBefore(504)] {
        sandbox.clear_calls();
        for_the_next(&sandbox, 1, verdict);
        assert_eq!(create_network(&client).await.unwrap_err().class, Class::Unknown, "{verdict:?}");
        assert_eq!(sandbox.writes().len(), 1, "{verdict:?}");
    }
    assert_eq!(sandbox.list("network").len(), 3);
}

#[tokio::test]
async fn a_call_that_is_never_answered_times_out_as_unknown() {
    let sandbox = Sandbox::start(Config::default()).unwrap();
    let client =
        Client::new(&login(&sandbox), Options { timeout: Duration::from_secs(3), ..Options::loopback() }).unwrap();
    for_the_next(&sandbox, 1, Verdict::HangAfter);
    assert_eq!(create_network(&client).await.unwrap_err().class, Class::Unknown);
}

#[tokio::test]
async fn harmless_calls_are_repeated_and_a_repeated_delete_succeeds() {
    let (sandbox, client) = start(Config::default());
    let path = format!("networks/{}", create_network(&client).await.unwrap()["network"]["id"].as_str().unwrap());
    for_the_next(&sandbox, 2, Verdict::FailBefore(502));
    let renamed = client.put(Api::Network, &path, &json!({"network": {"name": "m"}})).await.unwrap();
    assert_eq!(renamed["network"]["name"], "m");
    for_the_next(&sandbox, 1, Verdict::ResetAfter);
    client.delete(Api::Network, &path).await.unwrap();
    assert_eq!(client.get(Api::Network, &path).await.unwrap_err().class, Class::NotFound);
}

#[tokio::test]
async fn a_rate_limit_slows_creates_down_and_duplicates_none() {
    for retry_after in [true, false] {
        let (sandbox, client) = start(Config { rate_limit: Some(25), retry_after, ..Config::default() });
        try_join_all((0..80).map(|_| create_network(&client))).await.unwrap();
        assert_eq!(sandbox.list("network").len(), 80);
        assert!(sandbox.writes().len() < 160, "{} requests for 80 networks", sandbox.writes().len());
    }
}

#[tokio::test]
async fn a_stated_delay_holds_back_calls_to_every_service() {
    let (sandbox, client) = start(Config::default());
    client.compute_version().await.unwrap();
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let recorded = arrivals.clone();
    sandbox.intercept(move |_| {
        let mut arrivals = recorded.lock().unwrap();
        arrivals.push(Instant::now());
        if arrivals.len() == 1 { Verdict::Throttle(Some(2)) } else { Verdict::Pass }
    });
    // The refused call is given up, so that what delays the next one can only be the shared pause.
    let impatient = CancellationToken::new();
    let (cancellable, refused) = (client.until(impatient.clone()), async {
        eventually("the call arrives", async || (!arrivals.lock().unwrap().is_empty()).then_some(())).await;
        impatient.cancel();
    });
    let _ = tokio::join!(create_network(&cancellable), refused);
    client.get(Api::Compute, "limits").await.unwrap();
    let arrivals = arrivals.lock().unwrap();
    assert!(arrivals[1] - arrivals[0] >= Duration::from_secs(2));
}

#[tokio::test]
async fn parallel_calls_share_one_login_and_one_more_after_a_revocation() {
    let (sandbox, client) = start(Config::default());
    try_join_all((0..20).map(|_| create_network(&client))).await.unwrap();
    assert_eq!(logins(&sandbox), 1);
    sandbox.revoke_tokens();
    try_join_all((0..20).map(|_| create_network(&client))).await.unwrap();
    assert_eq!((logins(&sandbox), sandbox.list("network").len()), (2, 40));
}

#[tokio::test]
async fn a_token_is_renewed_without_waiting_to_be_refused() {
    let (sandbox, client) = start(Config { token_life: Duration::from_secs(4), ..Config::default() });
    // Asking who we are sends nothing that the cloud could refuse.
    eventually("the token is renewed", async || client.identity().await.ok().filter(|_| logins(&sandbox) >= 2)).await;
    assert!(sandbox.calls().iter().all(Call::is_login));
}

#[tokio::test]
async fn wrong_credentials_are_tried_once() {
    let sandbox = Sandbox::start(Config::default()).unwrap();
    let wrong = CloudLogin { password: Some("not-the-password".into()), ..login(&sandbox) };
    let client = Client::new(&wrong, Options::loopback()).unwrap();
    for _ in 0..2 {
        for outcome in join_all((0..10).map(|_| create_network(&client))).await {
            assert_eq!(outcome.unwrap_err().class, Class::Denied);
        }
    }
    assert_eq!(sandbox.call_count(), 1);
}

#[tokio::test]
async fn cancelling_ends_queued_calls_and_lets_those_in_flight_finish() {
    let (sandbox, client) = start(Config::default());
    client.identity().await.unwrap();
    for_the_next(&sandbox, usize::MAX, Verdict::HoldHanging);
    let token = CancellationToken::new();
    let client = client.until(token.clone());
    let (outcomes, in_flight) = tokio::join!(join_all((0..10).map(|_| create_network(&client))), async {
        eventually("the first calls arrive", async || (sandbox.pending() == 4).then_some(())).await;
        token.cancel();
        sandbox.release_held()
    });
    let cancelled =
        outcomes.iter().filter(|outcome| outcome.as_ref().is_err_and(|error| error.class == Class::Cancelled));
    assert_eq!((in_flight, cancelled.count(), sandbox.list("network").len()), (4, 6, 4));
    assert_eq!(outcomes.iter().flatten().count(), 4);
}
