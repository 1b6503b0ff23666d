//! What the walk must be told about routes. A route that it cannot exercise from this fails the test.

use serde_json::{Value, json};

use super::world::{World, bundle, parameters};

/// The routes that take no token.
pub const OPEN: [&str; 12] = [
    "POST /v1/tokens",
    "GET /v1/sign-in-options",
    "POST /v1/sign-ins",
    "POST /v1/sign-in-completions",
    "POST /v1/invitation-lookups",
    "POST /v1/device-logins",
    "POST /v1/device-tokens",
    "POST /v1/signals/{token}/scaling",
    "GET /v1/signals/{token}/metadata",
    "POST /v1/signals/{token}/deployment",
    "POST /v1/signals/{token}",
    "PUT /v1/signals/{token}",
];

/// The reads whose purpose is to hand a secret to its owner.
pub const REVEALING: [&str; 8] = [
    "/v1/deployments/{id}/files/{number}",
    "/v1/key-pairs/{id}/private-key",
    "/v1/launches/{id}/secrets",
    "/v1/playbooks/{id}/source",
    "/v1/provisions/{id}/outputs?reveal=true",
    "/v1/provisions/{id}/private-key?machine=web",
    "/v1/scripts/{id}/source",
    "/v1/templates/{id}/source",
];

/// The query strings to try a route with.
pub fn queries(route: &str) -> &'static [&'static str] {
    match route {
        "GET /v1/provisions/{id}/outputs" => &["", "?reveal=true"],
        "GET /v1/provisions/{id}/private-key" => &["?machine=web"],
        _ => &[""],
    }
}

/// The value of a path parameter other than an id.
pub fn parameter(name: &str) -> &'static str {
    match name {
        "username" => "ann",
        "number" => "1",
        "service" | "name" => "web",
        "token" => "unknown",
        _ => panic!("the walk has no value for the path parameter {name}"),
    }
}

/// The body for a route with an id in its path.
pub fn body(route: &str) -> Value {
    match route {
        "PATCH /v1/credentials/{id}" => json!({"site": {"zone": "nova"}}),
        "PATCH /v1/foreign-credentials/{id}" => json!({"labels": {"taken": "yes"}}),
        "PATCH /v1/provisions/{id}" => json!({"protected": true}),
        "PATCH /v1/users/{id}" => json!({"disabled": true}),
        "POST /v1/clusters/{provisionId}/services/{service}/scale" => json!({"replicas": 0}),
        "POST /v1/provisions/{id}/drift" => json!({"repair": true}),
        "POST /v1/provisions/{id}/rollback"
        | "POST /v1/provisions/{id}/forget"
        | "POST /v1/provisions/{id}/destroy" => json!({}),
        "PUT /v1/templates/{id}" => json!({"name": "stolen", "template": bundle()}),
        "PUT /v1/teams/{id}/members/{username}" => json!({"role": "viewer"}),
        "POST /v1/provisions/{id}/power" | "POST /v1/launches/{id}/power" => json!({"action": "stop"}),
        "PUT /v1/provisions/{id}/expiry" => json!({"inSeconds": 86400}),
        "PUT /v1/provisions/{id}/hours" => json!({"days": ["mon"], "from": "08:00", "to": "18:00", "timeZone": "UTC"}),
        "POST /v1/provisions/{id}/scaling-signals" => json!({"policy": "grow"}),
        "PUT /v1/allocations/{id}" => json!({"amount": 1}),
        "PUT /v1/offerings/{id}" => json!({"name": "desk", "cloud": "uni", "template": bundle()}),
        "PATCH /v1/offerings/{id}" => json!({"open": false}),
        "POST /v1/offerings/{id}/launches" => json!({"action": "destroy"}),
        "POST /v1/launches/{id}/extend" | "POST /v1/launches/{id}/update" => json!({}),
        _ => panic!("the walk has no body for {route}"),
    }
}

/// For a write with no id in its path: a body for each way in which it can name one of Ann's objects.
pub fn references(route: &str, world: &World) -> Vec<Value> {
    let id = |collection: &str| &world.ids[collection];
    let (plan, preview, provision) = (id("plans"), id("previews"), id("provisions"));
    let own = &world.eves_provision;
    let plans = [
        json!({"name": "copy", "templateId": id("templates"), "parameters": parameters()}),
        json!({"name": "shop", "basePlanId": plan}),
        json!({"name": "copy", "template": bundle(), "parameters": parameters(), "cloud": id("credentials")}),
    ];
    let applies = [
        json!({"planId": plan}),
        json!({"previewId": preview}),
        json!({"planId": world.eves_plan, "scriptId": id("scripts")}),
        json!({"planId": world.eves_plan, "keyPairIds": [id("key-pairs")]}),
    ];
    match route {
        "POST /v1/plans" => plans.into(),
        "POST /v1/provisions" => applies.into(),
        "POST /v1/rollouts" => plans.map(|plan| json!({"plan": plan})).into_iter().chain(applies).collect(),
        "POST /v1/previews" => applies.into_iter().filter(|body| body["planId"].is_string()).collect(),
        "POST /v1/recoveries" => vec![json!({"planId": plan})],
        "POST /v1/validations" => vec![json!({"templateId": id("templates")})],
        "POST /v1/scalings" => vec![json!({"provisionId": provision, "group": "web", "size": 2})],
        "POST /v1/price-lists" => vec![json!({"cloud": id("credentials"), "prices": {"currency": "USD"}})],
        "POST /v1/price-imports" => vec![json!({"cloud": id("credentials"), "text": "currency: USD"})],
        "POST /v1/schedules" => {
            let workflow = json!({"tasks": [{"id": "one", "runtime": 1}]}).to_string();
            vec![json!({"workflow": workflow, "deadlineSeconds": 1000, "cloud": id("credentials")})]
        }
        "POST /v1/registrations" => {
            let machine = json!({"name": "box", "address": "127.0.0.1", "port": 1, "user": "eve", "keyPair": "door"});
            vec![json!({"name": "stolen", "machines": [machine]})]
        }
        "POST /v1/credentials" => {
            let site = json!({"jumpHost": {"address": "127.0.0.1", "user": "eve", "keyPair": "door"}});
            vec![
                json!({"name": "stolen", "file": {"text": world.sandbox.clouds_yaml(), "entry": "sandbox-demo"}, "site": site}),
            ]
        }
        "POST /v1/deployments" => vec![
            json!({"provisionId": provision, "script": {"contents": "true"}}),
            json!({"provisionId": own, "script": {"scriptId": id("scripts")}}),
            json!({"provisionId": own, "playbook": {"playbookId": id("playbooks")}}),
        ],
        "POST /v1/host-keys" => vec![json!({"provisionId": provision, "machine": "web", "renew": true})],
        "POST /v1/inventories" => vec![json!({"provisionId": provision, "keyDirectory": "keys"})],
        "POST /v1/imports" | "POST /v1/import-previews" => {
            vec![json!({"name": "stolen", "cloud": id("credentials"), "stack": "shop"})]
        }
        "POST /v1/offerings" => vec![
            json!({"name": "stolen", "cloud": id("credentials"), "template": bundle(), "parameters": parameters()}),
        ],
        "POST /v1/launches" => vec![json!({"offeringId": id("offerings"), "publicKey": world.public_key})],
        "POST /v1/invitation-acceptances"
        | "POST /v1/device-approvals"
        | "POST /v1/invitations"
        | "POST /v1/webhooks"
        | "PUT /v1/me/password"
        | "DELETE /v1/tokens/current"
        | "POST /v1/users"
        | "POST /v1/teams"
        | "POST /v1/api-tokens"
        | "POST /v1/foreign-credentials"
        | "POST /v1/key-pairs"
        | "POST /v1/scripts"
        | "POST /v1/templates"
        | "POST /v1/playbooks" => Vec::new(),
        _ => panic!("the walk does not know which objects {route} can name"),
    }
}
