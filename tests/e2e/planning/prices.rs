//! Price lists, several clouds, and workflows.

use super::*;
use crate::harness::text;

const PRICES: &str = "\
currency: EUR
flavors:
  m1.small: {price: 0.02, speed: 1}
  m1.large: {price: 0.10, speed: 4}
rates: {floatingIp: 0.005}
";

/// Two tasks of 600 s, one after the other.
const WORKFLOW: &str = r#"<adag>
  <job id="first" runtime="600"/> <job id="second" runtime="600"/>
  <child ref="second"><parent ref="first"/></child>
</adag>"#;

#[tokio::test]
async fn a_price_list_prices_plans_and_their_differences() {
    let world = World::start().await;
    let file = world.runnel.write("prices.yaml", PRICES);
    let list = world.cli.run(&["price-list", "set", "sim", &file, "--json"]).await.json();
    assert_says(&world.cli.run(&["price-list", "show", "sim"]).await.ok(), "m1.large");
    let cost = &world.apply(GROUP, json!({})).await["cost"];
    assert_eq!(
        (&cost["perHour"], &cost["unit"], &cost["differencePerHour"]),
        (&json!(0.025), &json!("EUR"), &Value::Null)
    );
    let larger = world.plan(GROUP, json!({"parameters": {"cores": 2}})).await.ok();
    assert_eq!(
        (each(&larger, "flavor"), &larger["cost"]["differencePerHour"]),
        (vec![json!("m1.large")], &json!(0.08))
    );

    let bad = world.runnel.write("bad.yaml", PRICES.replace("m1.large", "m1.lagre").replace("0.02", "-1"));
    let refusal = world.cli.run(&["price-list", "set", "sim", &bad]).await.failed(1);
    assert_says(&refusal, "did you mean `m1.large`?");
    assert_says(&refusal, "`flavors.m1.small.price` must be 0 or more");
    assert_eq!(world.cli.run(&["price-list", "set", "sim", &file, "--json"]).await.json()["id"], list["id"]);
    world.cli.run(&["price-list", "delete", "sim"]).await.ok();
    assert_eq!(world.plan(GROUP, json!({})).await.ok()["cost"]["unit"], "size units");
}

#[tokio::test]
async fn of_several_clouds_the_cheapest_that_fits_is_taken() {
    let world = World::start().await;
    let other = Sandbox::start(sandbox::Config { seed: 7, ..sandbox::Config::default() }).unwrap();
    world.ann.add_cloud("other", &other).await;
    assert_says(&world.plan(GROUP, json!({})).await.refused(422), "say which cloud");
    let price = async |cloud: &str, core: f64| {
        let list = json!({"cloud": cloud, "prices": {"currency": "EUR", "rates": {"core": core}}});
        world.ann.post("/v1/price-lists", list).await.ok();
    };
    let both = json!({"clouds": ["sim", "other"]});
    price("sim", 2.0).await;
    assert_says(&world.plan(GROUP, both.clone()).await.refused(422), "one currency");
    price("other", 1.0).await;
    assert_eq!(world.plan(GROUP, both.clone()).await.ok()["cloud"], "other");

    other.set_quota("cores", 0).unwrap();
    let plan = world.apply(GROUP, both.clone()).await;
    assert_eq!(plan["cloud"], "sim");
    assert_says(&text(&plan["comparison"][1], "reason"), "quota");
    other.set_quota("cores", -1).unwrap();
    assert_eq!(world.plan(GROUP, both).await.ok()["cloud"], "sim", "a provision stays where it is");
}

#[tokio::test]
async fn a_workflow_is_scheduled_planned_and_provisioned() {
    let world = World::start().await;
    world.cli.run(&["price-list", "set", "sim", &world.runnel.write("prices.yaml", PRICES)]).await.ok();
    let ask = |deadline: u32| json!({"workflow": WORKFLOW, "cloud": "sim", "deadlineSeconds": deadline});
    let schedule = world.ann.post("/v1/schedules", ask(1200)).await.ok();
    assert_eq!((&schedule["cost"], &schedule["machines"][0]["type"]), (&json!(0.02), &json!("m1.small")));
    let too_soon = world.ann.post("/v1/schedules", ask(200)).await;
    assert_eq!((too_soon.status, &too_soon.body["earliestDeadlineSeconds"]), (422, &json!(300.0)));
    let machines = json!({"billingSeconds": 60, "types": [{"name": "t", "speed": 2, "price": 1}]});
    let own = json!({"workflow": WORKFLOW, "machines": machines, "deadlineSeconds": 600});
    assert_eq!(world.ann.post("/v1/schedules", own).await.ok()["cost"], 10.0);

    let file = world.runnel.write("flow.dax", WORKFLOW);
    assert_says(&world.cli.run(&["plan", "flow", &file]).await.failed(1), "planned for a deadline");
    let plan =
        world.cli.run(&["plan", "flow", &file, "--deadline", "400", "--gantt", "chart.svg", "--json"]).await.json();
    assert_eq!(
        (each(&plan, "flavor"), each(&plan, "components")),
        (vec![json!("m1.large")], vec![json!(["first", "second"])])
    );
    assert_says(&std::fs::read_to_string(world.runnel.database.path("chart.svg")).unwrap(), "<svg");
    world.cli.run(&["apply", "flow", "--plan", &text(&plan, "id")]).await.ok();
    assert_eq!(world.servers().len(), 1);
}

#[tokio::test]
async fn speeds_are_set_from_the_latest_benchmarks() {
    let world = World::of(Runnel::start().await, sandbox::Config { guests: true, ..sandbox::Config::default() }).await;
    world.cli.run(&["price-list", "set", "sim", &world.runnel.write("prices.yaml", PRICES)]).await.ok();
    assert_says(&world.cli.run(&["price-list", "speed", "sim"]).await.failed(1), "has no benchmark");
    for (name, cores, results) in [("small", 1, &[900, 1000][..]), ("large", 4, &[3500])] {
        world.apply(GROUP, json!({"name": name, "parameters": {"cores": cores}})).await;
        for events in results {
            let report = format!(
                "sysbench 1.0.20\nNumber of threads: {cores}\nPrime numbers limit: 10000\ntotal time: 1s\n\
                 total number of events: {events}\n"
            );
            let script = world.runnel.write("bench.sh", format!("echo '{report}'\n"));
            world.cli.run(&["deploy", name, "--script", &script]).await.ok();
        }
    }
    let list = world.cli.run(&["price-list", "speed", "sim", "--json"]).await.json();
    let expected = json!({"m1.small": {"price": 0.02, "speed": 1.0}, "m1.large": {"price": 0.1, "speed": 3.5}});
    assert_eq!(list["prices"]["flavors"], expected);
}
