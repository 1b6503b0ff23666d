//! Just enough of Heat to have one stack imported: a volume, a random string, and a nested stack with a network.

use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::State;
use axum::http::{Method, StatusCode, Uri};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub const PASSWORD: &str = "made-by-heat";
pub const TOKEN: &str = "words-of-the-token";
const NESTED_FILE: &str = "file:///home/ann/net.yaml";

#[derive(Default)]
pub struct Stack {
    pub template: Value,
    pub status: &'static str,
    pub volume: String,
    pub network: String,
    pub allows_abandon: bool,
    pub fails_updates: bool,
    /// Whether the resources have the policy of the template, which a failed update does not give them.
    is_retained: bool,
    /// Whether the stack was deleted along with its resources.
    pub has_lost_resources: bool,
    /// The next request that starts so is carried out, and never answered.
    pub hangs_after: Option<&'static str>,
}

#[derive(Clone)]
pub struct FakeHeat {
    pub url: String,
    stack: Arc<Mutex<Stack>>,
}

impl FakeHeat {
    pub async fn start(volume: String, network: String) -> Self {
        let template = json!({
            "heat_template_version": "2018-08-31",
            "parameters": {"token": {"type": "string", "hidden": true}, "size": {"type": "number"}},
            "resources": {
                "data": {"type": "OS::Cinder::Volume", "properties": {"size": {"get_param": "size"}, "name": "data"}},
                "password": {"type": "OS::Heat::RandomString", "properties": {"length": PASSWORD.len()}},
                "inner": {"type": NESTED_FILE},
            },
            "outputs": {"all": {"value": [{"get_attr": ["password", "value"]}, {"get_param": "token"}, {"get_param": "OS::stack_id"}]}},
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stack = Stack { template, status: "CREATE_COMPLETE", volume, network, ..Stack::default() };
        let heat =
            Self { url: format!("http://{}/v1/p", listener.local_addr().unwrap()), stack: Arc::new(stack.into()) };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer).with_state(heat.clone())).into_future());
        heat
    }

    pub fn stack(&self) -> MutexGuard<'_, Stack> {
        self.stack.lock().unwrap()
    }
}

async fn answer(State(heat): State<FakeHeat>, method: Method, uri: Uri, body: String) -> (StatusCode, Json<Value>) {
    let request = format!("{method} {}", uri.path().split_once("/stacks").unwrap().1);
    let reply =
        heat.stack().serve(&request, uri.query().unwrap_or_default(), &serde_json::from_str(&body).unwrap_or_default());
    if heat.stack().hangs_after.take_if(|start| request == *start).is_some() {
        std::future::pending::<()>().await;
    }
    match reply {
        Some(reply) => (StatusCode::OK, Json(reply)),
        None => (
            StatusCode::BAD_REQUEST,
            Json(json!({"error": {"type": "NotSupported", "message": "It is not supported."}})),
        ),
    }
}

fn resource(name: &str, type_name: &str, id: &str) -> Value {
    json!({"resource_name": name, "resource_type": type_name, "physical_resource_id": id, "resource_status": "CREATE_COMPLETE"})
}

impl Stack {
    fn serve(&mut self, request: &str, query: &str, body: &Value) -> Option<Value> {
        let mut shown =
            json!({"stack_name": "old", "id": "root", "stack_status": self.status, "stack_status_reason": "as it is"});
        Some(match request {
            "GET " if query.contains("owner_id=root") && !self.allows_abandon => {
                json!({"stacks": [{"stack_name": "old-inner", "id": "nested", "parent": "root"}]})
            }
            "GET " if query.contains("name=old") && self.status != "DELETE_COMPLETE" => json!({"stacks": [shown]}),
            "GET " => json!({"stacks": []}),
            "GET /old/root" => {
                shown["outputs"] = json!([{"output_key": "all", "output_value": [PASSWORD, TOKEN, "root"]}]);
                json!({"stack": shown})
            }
            "GET /old/root/template" => self.template.clone(),
            "GET /old/root/environment" => json!({"parameters": {"token": "******", "size": "1"}}),
            "GET /old/root/files" => {
                let nested =
                    json!({"heat_template_version": "2018-08-31", "resources": {"net": {"type": "OS::Neutron::Net"}}});
                json!({NESTED_FILE: nested.to_string(), "file:///home/ann/env.yaml": format!("parameters: {{token: {TOKEN}}}")})
            }
            "GET /old/root/resources" => {
                let mut inner = resource("inner", NESTED_FILE, "nested");
                inner["links"] = json!([{"rel": "nested", "href": "http://heat.test/v1/p/stacks/old-inner/nested"}]);
                let password = resource("password", "OS::Heat::RandomString", "old-password-1");
                json!({"resources": [resource("data", "OS::Cinder::Volume", &self.volume), password, inner]})
            }
            "GET /old-inner/nested/resources" => {
                json!({"resources": [resource("net", "OS::Neutron::Net", &self.network)]})
            }
            "GET /old/root/resources/password" => json!({"resource": {"attributes": {"value": PASSWORD}}}),
            "PATCH /old/root/preview" => {
                let allowed = body.pointer("/template/parameters/token/constraints/0/allowed_values/0");
                allowed.is_none_or(|token| token == TOKEN).then(|| json!({"resource_changes": {}}))?
            }
            "PATCH /old/root" => {
                self.template = body["template"].clone();
                let mut resources = self.template["resources"].as_object()?.values();
                self.is_retained = !self.fails_updates && resources.all(|it| it["deletion_policy"] == "Retain");
                self.status = if self.fails_updates { "UPDATE_FAILED" } else { "UPDATE_COMPLETE" };
                Value::Null
            }
            "DELETE /old/root/abandon" if self.allows_abandon => {
                self.status = "DELETE_COMPLETE";
                Value::Null
            }
            "DELETE /old/root" => {
                (self.status, self.has_lost_resources) = ("DELETE_COMPLETE", !self.is_retained);
                Value::Null
            }
            _ => return None,
        })
    }
}
