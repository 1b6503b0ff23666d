//! Stacks as Heat's clients see them.

use serde_json::{Value, json};

use super::{World, hot, refused};
use crate::harness::{Runnel, text};

fn volume(size: u32) -> Value {
    json!({"type": "OS::Cinder::Volume", "properties": {"size": size}})
}

fn test_resource(properties: Value) -> Value {
    json!({"type": "OS::Heat::TestResource", "properties": properties})
}

#[tokio::test]
async fn a_stack_is_a_provision_whichever_api_changes_it() {
    let world = World::start().await;
    let mut template = hot(json!({"echo": test_resource(json!({"value": {"get_param": "word"}}))}));
    template["parameters"] =
        json!({"word": {"type": "string"}, "pin": {"type": "string", "hidden": true, "default": "0"}});
    template["outputs"] = json!({"all": {"value": [{"get_attr": ["echo", "output"]}, {"get_param": "pin"}]}});
    let body = json!({"template": template, "environment": {"parameters": {"word": "one"}}, "parameters": {"pin": "4815"}, "tags": "a,b"});
    let stack = world.create("shop", body.clone()).await;
    let shown = world.reaches(&stack, "CREATE_COMPLETE").await;
    assert_eq!((&shown["parameters"]["OS::stack_id"], &shown["parameters"]["pin"]), (&shown["id"], &json!("******")));
    assert_eq!((&shown["outputs"][0]["output_value"], &shown["tags"]), (&json!(["one", "4815"]), &json!(["a", "b"])));
    assert_eq!(world.heat.get(&format!("{stack}/template")).await.ok(), template);
    assert!(!world.heat.get(&format!("{stack}/environment")).await.text.contains("4815"));
    let again = json!({"stack_name": "shop", "template": hot(json!({}))});
    assert!(refused(world.heat.post("/stacks", again).await, 409).contains("already exists"));

    // As `--wait` does: it notes the newest event, acts, and asks by name for what follows.
    let marker = world.each("/stacks/shop/events?sort_dir=desc&limit=1&limit=1", "id").await.remove(0);
    for (patch, expected) in [
        (json!({"template": null, "environment": {}, "files": {}, "parameters": {}}), ["one", "4815"]),
        (json!({"parameters": {"word": "two"}}), ["two", "4815"]),
        (json!({"environment": {"parameters": {"word": "three"}}, "clear_parameters": ["pin"]}), ["three", "0"]),
    ] {
        world.heat.patch(&stack, patch).await.ok();
        assert_eq!(world.reaches(&stack, "UPDATE_COMPLETE").await["outputs"][0]["output_value"], json!(expected));
    }
    let since = world
        .each(&format!("/stacks/shop/events?sort_dir=asc&marker={marker}&limit=4"), "resource_status_reason")
        .await;
    assert_eq!(
        since,
        ["Stack UPDATE started", "Stack UPDATE completed successfully", "Stack UPDATE started", "state changed"]
    );

    world.runnel.write("other.yaml", hot(json!({"data": volume(1)})).to_string());
    for name in ["shop", "other"] {
        world.cli.run(&["apply", name, "other.yaml", "--yes"]).await.ok();
    }
    assert_eq!(world.each(&format!("{stack}/resources"), "resource_name").await, ["data"]);
    assert_eq!(world.each("/stacks", "stack_status").await, ["CREATE_COMPLETE", "UPDATE_COMPLETE"]);
    assert_eq!(world.each("/stacks?tags=a", "stack_name").await, ["shop"]);

    world.heat.delete(&stack).await.ok();
    assert!(world.reaches(&stack, "DELETE_COMPLETE").await["deletion_time"].is_string());
    refused(world.heat.get("/stacks/shop").await, 404);
    assert_eq!(world.sandbox.list("volume").len(), 1);
    assert_ne!(world.create("shop", body).await, stack);
}

#[tokio::test]
async fn an_update_loses_data_only_with_a_tag_of_its_own_request() {
    let world = World::start().await;
    let stack = world
        .create(
            "shop",
            json!({"template": hot(json!({"a": volume(2), "b": volume(2)})), "tags": "runnel-allow-data-loss"}),
        )
        .await;
    world.reaches(&stack, "CREATE_COMPLETE").await;
    let ids = async || world.each(&format!("{stack}/resources"), "physical_resource_id").await;
    let (before, smaller) = (ids().await, hot(json!({"a": volume(1), "b": volume(2)})));
    let preview = world.heat.patch(&format!("{stack}/preview"), json!({"template": smaller})).await.ok();
    assert_eq!(preview["resource_changes"]["replaced"][0]["resource_name"], "a");
    for tags in [json!(null), json!("runnel-allow-data-loss=b")] {
        let refusal = refused(world.heat.patch(&stack, json!({"template": smaller, "tags": tags})).await, 400);
        assert!(refusal.contains("runnel-allow-data-loss") && refusal.contains(&before[0]), "{refusal}");
    }
    world.heat.patch(&format!("{stack}/resources/b"), json!({"mark_unhealthy": true})).await.ok();
    assert_eq!(world.each(&format!("{stack}/resources?status=FAILED"), "resource_name").await, ["b"]);
    refused(world.heat.patch(&stack, json!({})).await, 400);
    assert_eq!(ids().await, before);
    world.heat.patch(&stack, json!({"tags": "runnel-allow-data-loss=b"})).await.ok();
    world.reaches(&stack, "UPDATE_COMPLETE").await;
    let after = ids().await;
    assert!(after[0] == before[0] && after[1] != before[1], "{before:?} {after:?}");
}

#[tokio::test]
async fn a_rollback_takes_only_what_the_failed_action_added() {
    let world = World::start().await;
    let mut failing = test_resource(json!({"fail": true}));
    failing["depends_on"] = "new".into();
    let broken = json!({"template": hot(json!({"old": volume(1), "new": volume(1), "fails": failing})), "disable_rollback": "False"});
    let stack = world.create("shop", broken.clone()).await;
    world.reaches(&stack, "ROLLBACK_COMPLETE").await;
    let own = world.each(&format!("{stack}/events?sort_dir=asc&resource_name=shop"), "resource_status").await;
    assert_eq!(own, ["CREATE_IN_PROGRESS", "CREATE_FAILED", "ROLLBACK_IN_PROGRESS", "ROLLBACK_COMPLETE"]);
    assert!(world.sandbox.list("volume").is_empty());

    world.heat.put(&stack, json!({"template": hot(json!({"old": volume(1)}))})).await.ok();
    world.reaches(&stack, "UPDATE_COMPLETE").await;
    let volumes = || Vec::from_iter(world.sandbox.list("volume").into_iter().map(|volume| volume.id));
    let old = volumes();
    world.heat.put(&stack, broken).await.ok();
    world.reaches(&stack, "ROLLBACK_COMPLETE").await;
    assert_eq!(volumes(), old);

    let (actions, slow) = (format!("{stack}/actions"), test_resource(json!({"action_wait_secs": {"create": 600}})));
    let slow = json!({"template": hot(json!({"old": volume(1), "slow": slow})), "disable_rollback": true});
    refused(world.heat.post(&actions, json!({"cancel_update": null})).await, 400);
    world.heat.put(&stack, slow.clone()).await.ok();
    world.heat.post(&actions, json!({"cancel_update": null})).await.ok();
    world.reaches(&stack, "ROLLBACK_COMPLETE").await;
    // A new update supersedes one that is running.
    world.heat.put(&stack, slow).await.ok();
    world.heat.put(&stack, json!({"template": hot(json!({"old": volume(1)}))})).await.ok();
    world.reaches(&stack, "UPDATE_COMPLETE").await;
    let latest = world.each(&format!("{stack}/events?resource_name=shop&limit=3"), "resource_status").await;
    assert_eq!(latest, ["UPDATE_COMPLETE", "UPDATE_IN_PROGRESS", "UPDATE_IN_PROGRESS"]);
    assert_eq!(volumes(), old);
}

#[tokio::test]
async fn groups_and_nested_templates_are_stacks_and_servers_are_suspended() {
    let world = World::start().await;
    let server =
        json!({"flavor": "m1.small", "image": "debian-12", "networks": [{"subnet": {"get_resource": "subnet"}}]});
    let mut member = hot(json!({
        "net": {"type": "OS::Neutron::Net"},
        "subnet": {"type": "OS::Neutron::Subnet", "properties": {"network": {"get_resource": "net"}, "cidr": "10.0.0.0/24"}},
        "web": {"type": "OS::Nova::Server", "properties": server},
    }));
    member["outputs"] = json!({"server": {"value": {"get_resource": "web"}}});
    let group =
        json!({"type": "OS::Heat::ResourceGroup", "properties": {"resource_def": {"type": "file:///a/member.yaml"}}});
    let template = hot(json!({"group": group, "handle": {"type": "OS::Heat::WaitConditionHandle"}}));
    let stack = world
        .create("shop", json!({"template": template, "files": {"file:///a/member.yaml": member.to_string()}}))
        .await;
    world.reaches(&stack, "CREATE_COMPLETE").await;
    let mut names = world.each(&format!("{stack}/resources?nested_depth=5"), "resource_name").await;
    names.sort();
    assert_eq!(names, ["0", "group", "handle", "net", "subnet", "web"]);
    let group =
        text(&world.heat.get(&format!("{stack}/resources/group")).await.ok()["resource"], "physical_resource_id");
    let inner = world.each(&format!("/stacks/{group}/resources"), "physical_resource_id").await.remove(0);
    let shown = world.heat.get(&format!("/stacks/{inner}")).await.ok()["stack"].take();
    let server = || world.sandbox.list("server").remove(0);
    assert_eq!((text(&shown, "parent"), text(&shown["outputs"][0], "output_value")), (group, server().id));
    assert_eq!(world.heat.get(&format!("/stacks/{inner}/template")).await.ok(), member);
    assert_eq!(
        (world.each("/stacks", "id").await.len(), world.each("/stacks?show_nested=True", "id").await.len()),
        (1, 3)
    );
    refused(world.heat.delete(&format!("/stacks/{}/{inner}", text(&shown, "stack_name"))).await, 400);
    assert_eq!(world.heat.post(&format!("{stack}/resources/handle/signal"), json!({})).await.text, "null");
    refused(world.heat.post(&format!("{stack}/resources/group/signal"), json!({})).await, 400);

    let act = async |action: &str, status: &str| {
        world.heat.post(&format!("{stack}/actions"), json!({action: null})).await.ok();
        world.reaches(&stack, status).await
    };
    act("suspend", "SUSPEND_COMPLETE").await;
    assert_eq!(server().json["status"], "SHUTOFF");
    assert!(refused(world.heat.patch(&stack, json!({})).await, 400).contains("suspended"));
    act("resume", "RESUME_COMPLETE").await;
    assert_eq!(server().json["status"], "ACTIVE");
    act("check", "CHECK_COMPLETE").await;
    world.sandbox.call("demo", "DELETE", &format!("/compute/v2.1/servers/{}", server().id), Value::Null).unwrap();
    assert!(text(&act("check", "CHECK_FAILED").await, "stack_status_reason").contains("group/0/web"));
}

#[tokio::test]
async fn what_is_off_or_wrong_is_refused_in_heats_form() {
    let world = World::start().await;
    let stack = world.create("shop", json!({"template": "heat_template_version: rocky"})).await;
    let tosca = json!({"heat_template_version": "rocky", "tosca_definitions_version": "tosca_simple_yaml_1_3"});
    for (body, expected) in [
        (json!({"template_url": "http://127.0.0.1:1/a.yaml"}), "template_url"),
        (json!({"template": hot(json!({})), "files_container": "a"}), "files_container"),
        (json!({"template": hot(json!({"a": {"type": "http://127.0.0.1:1/a.yaml"}}))}), "fetches no URLs"),
        (json!({"adopt_stack_data": "{}"}), "Stack Adopt"),
        (json!({}), "No template"),
        (json!({"template": tosca}), "section is invalid"),
        (json!({"template": "a: ["}), "template.yaml:1"),
        (json!({"template": hot(json!({})), "environment": "[]", "tags": 1}), "`tags`"),
        (json!({"template": hot(json!({})), "parameters": {"a": 1}}), "no parameter `a`"),
    ] {
        let body = Value::from_iter(
            body.as_object().unwrap().clone().into_iter().chain([("stack_name".into(), json!("new"))]),
        );
        let refusal = refused(world.heat.post("/stacks", body).await, 400);
        assert!(refusal.contains(expected), "{refusal}");
    }
    for environment in [json!([]), json!({"parameters": 1}), json!({"resource_registry": []}), json!("a: [")] {
        refused(world.heat.patch(&stack, json!({"environment": environment})).await, 400);
    }
    refused(world.heat.post(&format!("{stack}/snapshots"), json!({})).await, 400);
    refused(world.heat.delete(&format!("{stack}/abandon")).await, 400);
    refused(world.heat.get("/nothing").await, 404);
    assert_eq!(world.each("/stacks", "stack_name").await, ["shop"]);

    let off = Runnel::start_with(&[("RUNNEL_HEAT_API", "off")]).await;
    let path = world.heat.url.strip_prefix(&world.runnel.url).unwrap();
    assert!(off.admin.get(&format!("{path}/stacks")).await.refused(404).contains("no route"));
}

#[tokio::test]
async fn a_servers_addresses_follow_its_port_and_a_port_that_it_names_stays() {
    let world = World::start().await;
    let subnet =
        |cidr| json!({"type": "OS::Neutron::Subnet", "properties": {"network": {"get_resource": "net"}, "cidr": cidr}});
    let with = |network: Value| {
        let server = json!({"flavor": "m1.small", "image": "debian-12", "networks": [network]});
        let mut template = hot(json!({
            "net": {"type": "OS::Neutron::Net", "properties": {"name": "net"}},
            "a": subnet("10.0.1.0/24"),
            "b": subnet("10.0.2.0/24"),
            "web": {"type": "OS::Nova::Server", "properties": server},
        }));
        template["outputs"] = json!({"first": {"value": {"get_attr": ["web", "addresses", "net", 0]}}});
        json!({"template": template})
    };
    let stack = world.create("shop", with(json!({"subnet": {"get_resource": "a"}}))).await;
    let port = world.reaches(&stack, "CREATE_COMPLETE").await["outputs"][0]["output_value"]["port"].take();
    for network in [json!({"subnet": {"get_resource": "b"}}), json!({"port": port}), json!({"port": port})] {
        world.heat.put(&stack, with(network)).await.ok();
        let first = world.reaches(&stack, "UPDATE_COMPLETE").await["outputs"][0]["output_value"].take();
        assert!(text(&first, "addr").starts_with("10.0.2.") && first["port"] == port, "{first}");
    }
    world.heat.delete(&stack).await.ok();
    world.reaches(&stack, "DELETE_COMPLETE").await;
    assert!(world.sandbox.inventory().is_empty());
}
