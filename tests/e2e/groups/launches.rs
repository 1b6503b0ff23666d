//! A launch's life, as its launcher and the teacher see it.

use std::sync::atomic::{AtomicBool, Ordering};

use sandbox::Verdict;
use serde_json::json;
use service::ServiceName;

use super::{Class, LICENCE, TEMPLATE, gone, make_key, offering, path, settled, ssh};
use crate::harness::{Runnel, eventually, repository, text};

#[tokio::test]
async fn a_launch_lives_its_whole_life_on_the_command_line() {
    let class = Class::start().await;
    let (teacher, ada) = (class.teachers_cli(), class.runnel.cli(&class.member("ada", "launcher").await));
    class.runnel.write("box.yaml", TEMPLATE);
    class.runnel.write("greet.sh", "echo one >>/etc/greeting");
    let contents = format!(
        "box box.yaml --param licence={LICENCE} --ask count=1..2 --ask title=text --script greet.sh --reveal token --reveal licence"
    );
    let run = async |cli: &crate::harness::Cli, line: &str| cli.run(&line.split(' ').collect::<Vec<_>>()).await;
    run(&teacher, &format!("offering add {contents} --cloud campus --lifetime 1h --max-lifetime 90m")).await.ok();
    assert!(run(&ada, "offering list").await.ok().contains("EUR an hour"));
    assert!(run(&ada, "launch box --key key").await.failed(1).contains("is a private key"));

    let launch = run(&ada, "launch box --key key.pub --param title=Mine --json").await.json();
    assert_eq!(launch["outputs"], json!({"title": "Mine", "licence": "******", "token": "******"}));
    assert_eq!(ssh(&class.runnel, &launch, "key", "cat /etc/greeting").await.unwrap(), "one\n");
    assert_eq!(
        run(&ada, "launches secrets box --json").await.json(),
        json!({"licence": "******", "token": "for-the-launcher"})
    );
    assert!(run(&ada, "launch box --key key.pub").await.failed(1).contains("allows each person 1"));
    let usage = run(&teacher, "usage --by user --json").await.json();
    assert_eq!(usage["items"][0]["name"], "ada", "{usage:#}");

    assert!(run(&ada, "launches extend box --by 1h").await.failed(1).contains("an operator can give it longer"));
    let extended = run(&ada, "launches extend box --json").await.json();
    assert_eq!(extended["expiresAt"], extended["extendableUntil"]);
    run(&ada, "launches extend box").await.failed(1);
    run(&teacher, &format!("launches extend {} --by 1d", text(&launch, "name"))).await.ok();

    // It keeps its version until it is updated, and then gets only what is new.
    class.runnel.write("more.sh", "echo two >>/etc/greeting");
    run(&teacher, &format!("offering update {contents} --script more.sh")).await.ok();
    let shown = run(&ada, "launches show box --json").await.json();
    assert_eq!(json!([shown["version"], shown["outdated"]]), json!([1, true]));
    make_key(&class.runnel, "other");
    let updated = run(&ada, "launches update box --param count=2 --key other.pub --json").await.json();
    assert_eq!(json!([updated["version"], updated["parameters"]]), json!([2, {"count": 2, "title": "Mine"}]));
    assert_eq!(ssh(&class.runnel, &updated, "other", "cat /etc/greeting").await.unwrap(), "one\ntwo\n");
    assert!(ssh(&class.runnel, &updated, "key", "true").await.unwrap_err().contains("Permission denied"));

    assert!(run(&ada, "launches update box --param count=1").await.failed(1).contains("--allow-data-loss"));
    let kept = run(&ada, "launches show box --json").await.json();
    assert_eq!((class.count("server"), &kept["parameters"]["count"], &kept["state"]), (2, &json!(2), &json!("ready")));
    run(&ada, "launches update box --param count=1 --allow-data-loss").await.ok();
    assert_eq!(class.count("server"), 1);

    assert_eq!(run(&ada, "launches stop box --json").await.json()["state"], "stopped");
    assert!(run(&ada, "launches reboot box").await.failed(1).contains("is stopped; start it instead"));
    assert!(run(&ada, "launches update box").await.failed(1).contains("start it first"));
    assert_eq!(run(&ada, "launches start box --json").await.json()["state"], "ready");
    run(&ada, "offering shelve-all box").await.failed(1);
    run(&teacher, "offering shelve-all box").await.ok();
    assert!(run(&ada, "launches").await.ok().contains("stopped"));

    assert!(run(&teacher, "offering delete box").await.failed(1).contains("in use by launch box-ada-"));
    assert!(
        run(&class.runnel.cli(&class.runnel.admin), "user delete ada").await.failed(1).contains("in use by launch")
    );
    assert!(run(&ada, "launches destroy box").await.failed(1).contains("--yes"));
    run(&teacher, "offering destroy-all box --yes").await.ok();
    assert!(class.sandbox.inventory().is_empty());
    run(&teacher, "offering delete box").await.ok();
}

#[tokio::test]
async fn an_expired_launch_starts_only_once_it_is_extended() {
    let mut class = Class::start().await;
    let ada = class.member("ada", "launcher").await;
    let id = class.teacher.create("/v1/offerings", offering(json!({"limits": {"maxLifetimeSeconds": 999_999}}))).await;
    let launch = class.launch(&ada, &id).await;
    let provision = text(&class.teacher.get(&path(&launch)).await.ok(), "provisionId");
    class.teacher.put(&format!("/v1/provisions/{provision}/expiry"), json!({"inSeconds": 1})).await.ok();
    eventually("it expires", async || (ada.get(&path(&launch)).await.ok()["state"] == "expired").then_some(())).await;
    let at = |rest: &str| format!("{}/{rest}", path(&launch));
    for (route, body) in [("power", json!({"action": "start"})), ("update", json!({}))] {
        assert!(ada.post(&at(route), body).await.refused(409).contains("extend it first"));
    }
    ada.post(&at("extend"), json!({})).await.ok();
    settled(&ada, &launch).await;
    ada.post(&at("power"), json!({"action": "start"})).await.ok();
    assert_eq!(settled(&ada, &launch).await["state"], "ready");

    class.teacher.delete(&format!("/v1/teams/{}/members/ada", class.team)).await.ok();
    ada.get(&path(&launch)).await.refused(404);
    class.teacher.succeeded(&class.teacher.delete(&format!("/v1/provisions/{provision}")).await.ok()).await;
    class.teacher.get(&path(&launch)).await.refused(404);

    // Its key goes at the first round of upkeep that finds it old enough, and the team's own key stays.
    class.teacher.create("/v1/key-pairs", json!({"name": "own"})).await;
    let age = sqlx::query("UPDATE key_pairs SET created_at = now() - interval '1 hour'");
    assert_eq!(age.execute(&mut class.runnel.database.connect().await).await.unwrap().rows_affected(), 2);
    class.runnel.process(ServiceName::Gateway).restart().await;
    let left = async || Some(class.teacher.list("/v1/key-pairs").await).filter(|keys| keys.len() < 2);
    assert_eq!(eventually("the key goes", left).await[0]["name"], "own");
}

#[tokio::test]
async fn a_failure_tells_the_launcher_nothing_of_the_cloud_and_can_be_got_over() {
    let class = Class::start().await;
    let ada = class.member("ada", "launcher").await;
    let script =
        json!([{"name": "check", "script": {"contents": "test -e /tmp/mended || { echo inner detail >&2; exit 1; }"}}]);
    let ask = json!([{"name": "image", "allowed": ["debian-12", "withdrawn"]}]);
    let id = class
        .teacher
        .create("/v1/offerings", offering(json!({"ask": ask, "deployments": script, "limits": {"total": 1}})))
        .await;
    let launch = async |image: &str| {
        let request = json!({"offeringId": id, "publicKey": class.key, "parameters": {"image": image}});
        let launch = settled(&ada, &ada.post("/v1/launches", request).await.ok()).await;
        assert_eq!(launch["state"], "failed");
        (text(&class.teacher.get(&path(&launch)).await.ok(), "message"), launch)
    };
    let (cause, unplanned) = launch("withdrawn").await;
    assert!(cause.contains("withdrawn"), "{cause}");
    assert_eq!(unplanned["message"], "it could not be planned with these answers");

    // What made nothing holds no place.
    let (cause, broken) = launch("debian-12").await;
    assert!(cause.contains("inner detail"), "{cause}");
    assert_eq!(broken["message"], "its software could not be installed");
    assert_eq!(ada.list("/v1/launches?all=true").await.len(), 1);
    ssh(&class.runnel, &broken, "key", "touch /tmp/mended").await.unwrap();
    // That failure is not blamed on a later change of power.
    class.teachers_cli().run(&["offering", "start-all", "box"]).await.ok();
    class.runnel.cli(&ada).run(&["launches", "start", &text(&broken, "name")]).await.ok();
    ada.post(&format!("{}/update", path(&broken)), json!({})).await.ok();
    assert_eq!(settled(&ada, &broken).await["state"], "ready");
}

#[tokio::test]
async fn a_script_that_the_offering_drops_ends_even_if_it_failed_or_a_playbook_takes_its_name() {
    let class = Class::start().await;
    let ada = class.member("ada", "launcher").await;
    let script = |name: &str, contents: &str| json!({"name": name, "script": {"contents": contents}});
    let id = class.teacher.create("/v1/offerings", offering(json!({"deployments": [script("setup", "true")]}))).await;
    let launch = class.launch(&ada, &id).await;
    let update_to = async |deployments: serde_json::Value| {
        class.teacher.put(&format!("/v1/offerings/{id}"), offering(json!({"deployments": deployments}))).await.ok();
        ada.post(&format!("{}/update", path(&launch)), json!({})).await.ok();
        text(&settled(&ada, &launch).await, "state")
    };
    assert_eq!(update_to(json!([script("setup", "false")])).await, "failed");
    assert_eq!(update_to(json!([script("setup", "true"), script("more", "false")])).await, "failed");
    let files = json!({"site.yml": "- {hosts: all, gather_facts: false, tasks: [raw: 'true']}"});
    assert_eq!(update_to(json!([{"name": "setup", "playbook": {"folder": {"files": files}}}])).await, "ready");
    let software = class.teachers_cli().run(&["software", &text(&launch, "name")]).await.ok();
    let kinds = software.lines().filter_map(|line| line.strip_prefix("setup")?.split_whitespace().next());
    assert_eq!(Vec::from_iter(kinds), ["playbook"]);
}

#[tokio::test]
async fn a_launch_that_made_nothing_does_not_keep_its_team() {
    let class = Class::start().await;
    let ada = class.member("ada", "launcher").await;
    let ask = json!([{"name": "image", "allowed": ["debian-12", "withdrawn"]}]);
    let id = class.teacher.create("/v1/offerings", offering(json!({"ask": ask}))).await;
    let request = json!({"offeringId": id, "publicKey": class.key, "parameters": {"image": "withdrawn"}});
    assert_eq!(settled(&ada, &ada.post("/v1/launches", request).await.ok()).await["state"], "failed");
    class.teacher.delete(&format!("/v1/teams/{}", class.team)).await.ok();
    assert!(ada.list("/v1/launches?all=true").await.is_empty());
}

#[tokio::test]
async fn a_launch_survives_a_kill_and_can_be_destroyed_half_way() {
    let mut class = Class::on(Runnel::start_with(&[("RUNNEL_LEASE_SECONDS", "3")]).await).await;
    let ada = class.member("ada", "launcher").await;
    let id = class.teacher.create("/v1/offerings", offering(json!({}))).await;
    let request = json!({"offeringId": id, "publicKey": class.key});
    let launch = ada.post("/v1/launches", request.clone()).await.ok();
    eventually("the cloud is written to", async || (!class.sandbox.inventory().is_empty()).then_some(())).await;
    class.runnel.process(ServiceName::Gateway).restart().await;
    assert_eq!(settled(&ada, &launch).await["state"], "ready");
    assert_eq!(class.count("server"), 1);
    assert!(class.teacher.list("/v1/provisions").await[0]["expiry"]["at"].is_string());
    ada.delete(&path(&launch)).await.ok();
    gone(&ada, &launch).await;

    for waits_for_the_cloud in [false, true] {
        let launch = ada.post("/v1/launches", request.clone()).await.ok();
        eventually("it is under way", async || {
            (!waits_for_the_cloud || !class.sandbox.inventory().is_empty()).then_some(())
        })
        .await;
        ada.delete(&path(&launch)).await.ok();
        gone(&ada, &launch).await;
        assert!(class.sandbox.inventory().is_empty() && class.teacher.list("/v1/provisions").await.is_empty());
    }
}

#[tokio::test]
async fn a_workstations_volume_comes_back_to_its_own_person() {
    let class = Class::start().await;
    let (ada, bob) = (class.member("ada", "launcher").await, class.member("bob", "launcher").await);
    let file = repository("examples/offerings/workstation/template.yaml");
    // The sandbox's guests have neither disks nor packages.
    let options = "--cloud campus --ask cores=1,2,4 --ask memory --param mount_path= --param packages= --json";
    let add = [vec!["offering", "add", "workstation", file.to_str().unwrap()], options.split(' ').collect()].concat();
    let id = text(&class.teachers_cli().run(&add).await.json(), "id");
    let volume_of = async |launch: &serde_json::Value| {
        let provision = text(&class.teacher.get(&path(launch)).await.ok(), "provisionId");
        let resources = class.teacher.list(&format!("/v1/provisions/{provision}/resources")).await;
        text(resources.iter().find(|it| it["kind"] == "volume").unwrap(), "resourceId")
    };
    let first = class.launch(&ada, &id).await;
    let volume = volume_of(&first).await;
    ada.delete(&path(&first)).await.ok();
    gone(&ada, &first).await;
    assert_eq!((class.count("server"), class.count("volume")), (0, 1));
    assert_ne!(volume_of(&class.launch(&bob, &id).await).await, volume);
    let second = class.launch(&ada, &id).await;
    assert_eq!(volume_of(&second).await, volume);
    assert!(class.teacher.list("/v1/retained").await.is_empty());

    // It also comes back after an apply that ended before it got to it: only the preview can read it.
    ada.delete(&path(&second)).await.ok();
    gone(&ada, &second).await;
    let (is_read, retained) = (AtomicBool::new(false), volume.clone());
    class.sandbox.intercept(move |call| match call.path.ends_with(&retained) && is_read.swap(true, Ordering::SeqCst) {
        true => Verdict::FailBefore(400),
        false => Verdict::Pass,
    });
    let third = ada.post("/v1/launches", json!({"offeringId": id, "publicKey": class.key})).await.ok();
    assert_eq!(settled(&ada, &third).await["state"], "failed");
    assert!(class.teacher.get(&path(&third)).await.ok()["provisionId"].is_string());
    assert_eq!(class.teacher.list("/v1/retained").await.len(), 1);
    class.sandbox.stop_intercepting();
    ada.post(&format!("{}/update", path(&third)), json!({})).await.ok();
    assert_eq!(settled(&ada, &third).await["state"], "ready");
    assert_eq!(volume_of(&third).await, volume);
}
