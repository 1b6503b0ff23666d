//! Hooks, restrictions, immutable parameters and removed members.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{cfn, hot, messages, valid};
use crate::{Bundle, History, Options, Reading, Severity, read};

const INNER: &str = "
heat_template_version: rocky
parameters: {size: {type: number, default: 1, immutable: true}}
resources: {disk: {type: OS::Cinder::Volume, properties: {size: {get_param: size}}}}
";

fn with_environments(environments: &[&str]) -> Reading {
    let template = "
resources:
  db1: {type: OS::Neutron::Net}
  db2: {type: OS::Neutron::Net}
  app: {type: inner.yaml}
  pool: {type: OS::Heat::ResourceGroup, properties: {count: 2, resource_def: {type: inner.yaml}}}
";
    let mut bundle = hot(template).with("inner.yaml", INNER);
    let mut options = Options::default();
    for (number, resources) in environments.iter().enumerate() {
        bundle = bundle.with(format!("{number}.env"), format!("resource_registry: {{resources: {resources}}}"));
        options.environments.push(format!("{number}.env"));
    }
    read(&bundle, &options)
}

#[test]
fn restrictions_reach_the_resources_that_their_patterns_name() {
    let reading = with_environments(&[
        "{'db?': {restricted_actions: replace}, db1: {restricted_actions: [update]}, app: {restricted_actions: update}}",
        "{pool: {'*': {disk: {restricted_actions: [replace]}}}, app: {restricted_actions: []}}",
    ]);
    assert_eq!(reading.diagnostics, []);
    let guards = &reading.topology.guards;
    assert_eq!(Vec::from_iter(&guards.no_update), ["db1"]);
    assert_eq!(Vec::from_iter(&guards.no_replace), ["db1", "db2", "pool/0/disk", "pool/1/disk"]);
    assert_eq!(Vec::from_iter(guards.immutable.keys()), ["app/size", "pool/0/size", "pool/1/size"]);
}

#[test]
fn a_restriction_that_guards_nothing_gets_a_warning() {
    let reading = with_environments(&["{bd1: {restricted_actions: update}, pool: {restricted_actions: replace}}"]);
    let warnings = messages(&reading, Severity::Warning);
    assert!(warnings[0].contains("applies to no resource") && warnings[1].contains("never replaced itself"));
}

#[test]
fn a_hook_is_refused_unless_a_later_environment_takes_it_back() {
    let hooked = "{app: {disk: {hooks: pre-update}}}";
    let errors = messages(&with_environments(&[hooked]), Severity::Error);
    assert!(errors.len() == 1 && errors[0].starts_with("0.env:1:53: error: Runnel cannot pause"), "{errors:?}");
    assert_eq!(with_environments(&[hooked, "{app: {disk: {hooks: []}}}"]).diagnostics, []);
}

#[test]
fn a_policy_for_replacements_that_cannot_be_met_forbids_them() {
    let resources = "
Resources:
  same: {Type: OS::Neutron::Net, DeletionPolicy: Retain, UpdateReplacePolicy: Retain}
  stricter: {Type: OS::Neutron::Net, UpdateReplacePolicy: Retain}
";
    let reading = valid(&cfn(resources), &Options::default());
    assert_eq!(Vec::from_iter(&reading.topology.guards.no_replace), ["stricter"]);
    assert_eq!(reading.diagnostics.len(), 1);
}

#[test]
fn a_resource_knows_the_group_or_template_that_holds_it() {
    let resources = with_environments(&[]).topology.resources;
    let parents = ["db1", "app/disk", "pool/1", "pool/1/disk"].map(|path| resources[path].parent.as_deref());
    assert_eq!(parents, [None, Some("app"), Some("pool"), Some("pool/1")]);
}

/// A group of nested templates, read again and again as a provision's plans are.
#[derive(Default)]
struct Pool(History);

impl Pool {
    fn bundle() -> Bundle {
        let template = "
parameters: {count: {type: number}, gone: {type: json}, mode: {type: string}}
resources:
  pool:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: count}
      removal_policies: [{resource_list: {get_param: gone}}]
      removal_policies_mode: {get_param: mode}
      resource_def: {type: inner.yaml}
outputs:
  members: {value: {get_attr: [pool, refs_map]}}
  removed: {value: {get_attr: [pool, removed_rsrc_list]}}
";
        hot(template).with("inner.yaml", INNER)
    }

    fn apply(&mut self, count: u32, gone: Value, mode: &str) -> Reading {
        let parameters = json!({"count": count, "gone": gone, "mode": mode}).as_object().unwrap().clone();
        let reading = valid(&Self::bundle(), &Options { parameters, history: self.0.clone(), ..Options::default() });
        let ids = reading.topology.resources.keys().map(|path| (path.clone(), format!("id-of-{path}")));
        self.0 = History { ids: ids.collect(), removed_members: reading.removed_members.clone() };
        reading
    }

    fn members(&mut self, count: u32, gone: Value, mode: &str) -> String {
        let reading = self.apply(count, gone, mode);
        Vec::from_iter(reading.known_outputs["members"].as_object().unwrap().keys().cloned()).join(" ")
    }
}

#[test]
fn removed_members_stay_removed_unless_the_mode_is_update() {
    let mut pool = Pool::default();
    assert_eq!(pool.members(3, json!([]), "append"), "0 1 2");
    assert_eq!(pool.members(2, json!([1, 9]), "append"), "0 2");
    assert_eq!(pool.members(2, json!([]), "append"), "0 2");
    assert_eq!(pool.members(3, json!(["0"]), "append"), "2 3 4");
    assert_eq!(pool.apply(3, json!([]), "append").known_outputs["removed"], json!(["0", "1"]));
    assert_eq!(pool.members(4, json!([0]), "update"), "1 2 3 4");
    assert_eq!(pool.0.removed_members["pool"], BTreeSet::from([0]));
}

#[test]
fn a_member_can_be_removed_by_its_reference_or_by_an_id_within_it() {
    let mut pool = Pool::default();
    let arn = pool.apply(4, json!([]), "append").known_outputs["members"]["0"].clone();
    assert_eq!(pool.members(2, json!([arn, "id-of-pool/2/disk"]), "append"), "1 3");
    let again = pool.apply(2, json!([arn]), "append");
    assert!(again.topology.resources.contains_key("pool/3"));
    assert!(messages(&again, Severity::Warning)[0].contains("removes nothing"));
}

#[test]
fn a_server_whose_metadata_was_applied_within_its_user_data_is_unchanged() {
    use topology::diff::{Wanted, differences};
    use topology::function::heat::{Function, UserDataFormat};

    // This is what version 0.1.0 has on record.
    let arguments = vec![json!("true"), json!({"note": "old"}), Value::Null];
    let user_data = Function::UserData(UserDataFormat::CfnTools).apply(arguments).unwrap();
    let applied = [("user_data".to_owned(), user_data)].into_iter().collect();
    let changes = |script: &str| {
        let properties = format!("{{flavor: f, image: i, user_data: '{script}'}}");
        let server = format!("{{type: OS::Nova::Server, metadata: {{note: new}}, properties: {properties}}}");
        let topology = super::lowered(&hot(&format!("resources: {{s: {server}}}")));
        let values = ["user_data", "boot_metadata"].map(|name| (name.into(), super::attribute(&topology, "s", name)));
        let wanted = Wanted { values: values.into_iter().collect(), ..Wanted::default() };
        differences(topology::Kind::Server, &topology.resources["s"].effects, &applied, &applied, &wanted).len()
    };
    assert_eq!((changes("true"), changes("false")), (0, 1));
}
