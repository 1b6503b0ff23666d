//! Refuses query parameters that a route does not have: a misspelt filter would otherwise list everything.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use serde_json::Value;

use crate::{Problem, Result};

/// The names of each route's query parameters, by its method and path, as `GET /v1/plans`.
pub struct Known(HashMap<String, Vec<String>>);

impl Known {
    /// What an OpenAPI document declares.
    pub fn declared_in(document: &Value) -> Arc<Self> {
        let mut routes = HashMap::new();
        for (path, item) in document["paths"].as_object().into_iter().flatten() {
            for (method, operation) in item.as_object().into_iter().flatten() {
                let parameters = operation["parameters"].as_array().into_iter().flatten();
                let names = parameters.filter(|it| it["in"] == "query").filter_map(|it| it["name"].as_str());
                routes.insert(format!("{} {path}", method.to_uppercase()), names.map(str::to_owned).collect());
            }
        }
        Arc::new(Self(routes))
    }

    fn check(&self, route: &str, query: &str) -> Result<()> {
        let Some(known) = self.0.get(route) else { return Ok(()) };
        let given = url::form_urlencoded::parse(query.as_bytes()).map(|(name, _)| name);
        let unknown = given.filter(|name| known.iter().all(|known| known != name));
        let unknown: Vec<_> = unknown.take(10).map(|name| format!("`{name:.100}`")).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let takes = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        Err(Problem::bad_request(format!("unknown query parameter {}; this route takes {takes}", unknown.join(", "))))
    }
}

/// The middleware that holds a request to the parameters of its route.
pub async fn refuse_unknown(State(known): State<Arc<Known>>, request: Request, next: Next) -> Result<Response> {
    if let Some((query, path)) = request.uri().query().zip(request.extensions().get::<MatchedPath>()) {
        known.check(&format!("{} {}", request.method(), path.as_str()), query)?;
    }
    Ok(next.run(request).await)
}
