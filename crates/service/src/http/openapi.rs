//! OpenAPI documents. What all routes have in common is added here, so that no route repeats it.

use serde_json::{Value, json};
use shared_models::{DriftReport, ProblemDocument, Rollout};
use utoipa::openapi::{Info, OpenApi, OpenApiBuilder};

/// The schemas that no route names: problems, and the results of operations.
#[derive(utoipa::OpenApi)]
#[openapi(components(schemas(ProblemDocument, DriftReport, Rollout)))]
struct Shared;

/// One finished document from the routes of one or more services. A route needs a token unless it is declared with
/// `security(())`.
pub fn document(title: &str, parts: impl IntoIterator<Item = OpenApi>) -> Value {
    let mut api = OpenApiBuilder::new()
        .info(Info::new(title, env!("CARGO_PKG_VERSION")))
        .components(<Shared as utoipa::OpenApi>::openapi().components)
        .build();
    parts.into_iter().for_each(|part| api.merge(part));
    api.paths.paths.retain(|path, _| !path.starts_with("/internal/"));

    let mut document = json!(api);
    document["servers"] = json!([{"url": "."}]);
    document["security"] = json!([{"token": []}]);
    document["components"]["securitySchemes"] = json!({"token": {
        "type": "http", "scheme": "bearer", "description": "The token from POST /v1/tokens, or an API token.",
    }});
    for (path, item) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in item.as_object_mut().into_iter().flatten() {
            complete(path, method, operation);
        }
    }
    document
}

fn complete(path: &str, method: &str, operation: &mut Value) {
    operation["tags"] = json!([path.split('/').nth(2).unwrap_or("other")]);
    operation["responses"]["default"] = json!({
        "description": "The request was refused, or failed.",
        "content": {"application/problem+json": {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}},
    });
    if operation.get("security").is_some() {
        return;
    }
    let header = |name: &str, description: &str| json!({"name": name, "in": "header", "required": false, "description": description, "schema": {"type": "string"}});
    let mut parameters = operation["parameters"].as_array().cloned().unwrap_or_default();
    if !path.contains('{') {
        parameters.push(header("Runnel-Team", "The name or id of the team to create for, or to list."));
    }
    if method == "post" {
        parameters
            .push(header("Idempotency-Key", "A repeat with the same key gets the first reply, and does nothing."));
    }
    operation["parameters"] = parameters.into();
}
