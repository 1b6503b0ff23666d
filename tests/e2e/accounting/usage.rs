//! The ledger, held to bills that were worked out by hand.

use serde_json::{Value, json};

use super::{World, assert_says};
use crate::harness::{eventually, text};

impl World {
    /// Moves all that has just been written into the ledger to midnight of a day in 2020.
    async fn that_was_on(&self, day: &str) {
        let columns = [("usage_spans", "started_at"), ("usage_spans", "ended_at"), ("price_changes", "changed_at")];
        let update = |(table, column)| {
            format!("UPDATE {table} SET {column} = '2020-{day} 00:00Z' WHERE {column} > '2021-01-01';")
        };
        self.sql(&columns.map(update).concat()).await;
    }

    async fn set_prices(&self, prices: Value) {
        self.ann.post("/v1/price-lists", json!({"cloud": "sim", "prices": prices})).await.ok();
    }

    /// Each item's name, core hours, unpriced hours, cost and currency.
    async fn usage(&self, options: &str) -> Value {
        let report = self.run(&format!("usage --json {options}")).await.json();
        let row = |it: &Value| json!([it["name"], it["coreHours"], it["unpricedHours"], it["cost"], it["currency"]]);
        report["items"].as_array().unwrap().iter().map(row).collect()
    }
}

fn prices(large: f64, volume_gib: f64) -> Value {
    let flavors = json!({"m1.small": {"price": 0.02}, "m1.large": {"price": large}});
    json!({"currency": "EUR", "flavors": flavors, "rates": {"volumeGib": volume_gib}})
}

#[tokio::test]
async fn a_month_with_a_resize_a_shelve_a_new_price_and_a_destroy_equals_its_bill() {
    let world = World::start().await;
    world.run("apply shop app.yaml --yes").await.ok();
    world.that_was_on("02-29").await;
    world.set_prices(prices(0.10, 0.001)).await;
    world.that_was_on("03-01").await;
    for (day, command) in [
        ("03-11", "apply shop app.yaml --param flavor=m1.large --yes"),
        ("03-14", "stop shop"),
        ("03-16", "stop shop --shelve"),
        ("03-18", "start shop"),
    ] {
        world.run(command).await.ok();
        world.that_was_on(day).await;
    }
    world.set_prices(prices(0.20, 0.002)).await;
    world.that_was_on("03-21").await;
    world.run("destroy shop --yes").await.ok();
    world.that_was_on("03-26").await;
    world.run("cloud delete sim").await.ok();

    // One core for 240 h at 0.02; four for 120 h and 72 h at 0.10, and for 120 h at 0.20: 48 EUR.
    // Ten GiB for 480 h at 0.001, and for 120 h at 0.002: 7.2 EUR.
    for (by, name) in [("provision", "shop"), ("user", "ann"), ("cloud", "sim")] {
        let march = world.usage(&format!("--from 2020-03-01 --to 2020-03-31 --by {by}")).await;
        assert_eq!(march, json!([[name, 1488.0, 0.0, 55.2, "EUR"]]));
    }
    let months = json!([["2020-02", 24.0, 24.0, null, null], ["2020-03", 1488.0, 0.0, 55.2, "EUR"]]);
    assert_eq!(world.usage("--from 2020-01-01 --by month").await, months);
    assert_eq!(world.usage("--from 2020-02-29 --to 2020-03-01").await, json!([["shop", 48.0, 24.0, 0.72, "EUR"]]));
    assert_eq!(world.usage("--by user").await, json!([]));
    assert_says(&world.run("usage --to 2020-02-29").await.ok(), "no price");
    assert_says(&world.run("usage --from 2020-03-02 --to 2020-03-01").await.failed(1), "is after the last");
    assert_says(&world.run("usage --from March").await.failed(2), "YYYY-MM-DD");

    let (bob, all) = (world.runnel.user("bob").await, "/v1/usage?from=2020-01-01&all=true");
    assert_eq!(bob.get(all).await.ok()["items"], json!([]));
    assert_eq!(world.runnel.admin.get(all).await.ok()["items"][0]["coreHours"], 1512.0);
}

#[tokio::test]
async fn a_spreadsheet_gets_text_and_each_currency_has_a_row() {
    let world = World::start().await;
    world.set_prices(json!({"currency": "=cmd(),\"x\"", "rates": {"core": 1}})).await;
    world.run("apply shop app.yaml --yes").await.ok();
    world.that_was_on("03-01").await;
    world.set_prices(json!({"currency": "credits", "billingSeconds": 60, "rates": {"core": 1}})).await;
    world.that_was_on("03-02").await;
    assert_eq!(
        world.run("usage --from 2020-03-01 --to 2020-03-02 --csv").await.ok(),
        "name,coreHours,machineHours,unpricedHours,cost,currency\n\
         shop,24,24,0,24,\"'=cmd(),\"\"x\"\"\"\n\
         shop,24,24,0,1440,credits\n"
    );
}

#[tokio::test]
async fn what_an_earlier_release_made_counts_from_its_creation() {
    let world = World::start().await;
    world.run("apply shop app.yaml --yes").await.ok();
    let created = text(&world.sandbox.list("server")[0].json, "created");
    world
        .sql("UPDATE provisions SET created_at = '2020-01-01'; UPDATE resources SET meter = NULL; TRUNCATE usage_spans")
        .await;
    let since = "SELECT started_at FROM usage_spans WHERE item ->> 'kind' = 'server' AND ended_at IS NULL";
    let mut db = world.runnel.database.connect().await;
    let since: chrono::DateTime<chrono::Utc> =
        eventually("the rows are metered", async || sqlx::query_scalar(since).fetch_optional(&mut db).await.unwrap())
            .await;
    assert_eq!(since, chrono::DateTime::parse_from_rfc3339(&created).unwrap());
}

#[tokio::test]
async fn an_allocation_says_when_it_runs_out_at_todays_rate() {
    let world = World::start().await;
    assert_says(&world.run("allocation set sim 5 --currency EUR").await.failed(1), "has no price list");
    assert_says(&world.run("allocation set sim 0").await.failed(1), "above 0");
    assert_eq!(world.run("allocation set sim 400 --json").await.json()["runsOutAt"], Value::Null);
    world.set_prices(prices(0.10, 0.01)).await;
    world.run("apply shop app.yaml --param flavor=m1.large --yes").await.ok();

    for (options, per_hour, hours) in [("400", 4.0, 100), ("50 --currency EUR", 0.2, 250)] {
        let allocation = world.run(&format!("allocation set sim {options} --json")).await.json();
        let end: chrono::DateTime<chrono::Utc> = text(&allocation, "runsOutAt").parse().unwrap();
        let minutes_left = (end - chrono::Utc::now()).num_minutes();
        assert_eq!((&allocation["perHour"], (minutes_left + 30) / 60), (&json!(per_hour), hours));
    }
    assert_says(&world.run("usage").await.ok(), "At 0.20 an hour, it runs out at");
    world.run("allocation delete sim").await.ok();
    assert_says(&world.run("allocation list").await.ok(), "No allocations");
}
