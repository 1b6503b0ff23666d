//! What a narrow API token may do: only plan, or only touch one provision.
//!
//! Such a token is read-only, and is given its user's rights for just those requests that are listed here. So a new
//! route is closed to it until someone opens it. A token for one provision is held to a list in what it reads, too.

use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, MatchedPath, Request};
use axum::http::Method;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;
use serde_json::{Map, Value};
use shared_models::OwnerId;
use sqlx::{Postgres, QueryBuilder};
use uuid::Uuid;

use super::{Caller, core_of};
use crate::token::{self, API_TOKEN_PREFIX};
use crate::{Core, Problem, Result};

/// The writes that change nothing in a cloud.
const PLANNING: [&str; 5] = ["/v1/plans", "/v1/previews", "/v1/validations", "/v1/schedules", DRIFT];
const DRIFT: &str = "/v1/provisions/{id}/drift";

/// The writes that name their provision in the body, and those that concern none.
const BY_BODY: [&str; 10] = [
    "/v1/plans",
    "/v1/previews",
    "/v1/provisions",
    "/v1/rollouts",
    "/v1/scalings",
    "/v1/deployments",
    "/v1/host-keys",
    "/v1/recoveries",
    "/v1/validations",
    "/v1/schedules",
];

/// The collections that a token for one provision may read. Each is narrowed to that provision, or tells of none.
const READABLE: [&str; 20] = [
    "provisions",
    "clusters",
    "plans",
    "previews",
    "deployments",
    "operations",
    "ansible-outputs",
    "retained",
    "history",
    "usage",
    "me",
    "teams",
    "api-tokens",
    "credentials",
    "price-lists",
    "key-pairs",
    "scripts",
    "playbooks",
    "templates",
    "examples",
];

/// The members of a body that hold an id, with the table that it is of.
const REFERENCES: [(&str, &str); 4] =
    [("planId", "plans"), ("basePlanId", "plans"), ("previewId", "previews"), ("provisionId", "provisions")];

/// The limits of one token.
#[derive(Clone, Default)]
pub struct Scope {
    pub plan_only: bool,
    /// The owner and the name of the one provision.
    pub provision: Option<(OwnerId, String)>,
}

impl Scope {
    pub fn is_narrow(&self) -> bool {
        self.plan_only || self.provision.is_some()
    }

    pub fn refusal(&self) -> Problem {
        Problem::forbidden(match (&self.provision, self.plan_only) {
            (None, false) => "this API token is read-only".to_owned(),
            (None, true) => "this API token can only plan and check for drift".to_owned(),
            (Some((_, name)), true) => format!("this API token can only plan {name} and check it for drift"),
            (Some((_, name)), false) => format!("this API token can only touch the provision {name}"),
        })
    }

    /// Adds a condition, starting with ` AND `, that leaves out the rows of `table` that are other provisions'.
    pub fn narrow(&self, table: &str, sql: &mut QueryBuilder<Postgres>) {
        let Some((owner, name)) = &self.provision else { return };
        let condition = match table {
            "provisions" | "plans" | "previews" | "retained_objects" => "name = only_name",
            "deployments" | "ansible_outputs" => {
                "provision_id IN (SELECT p.id FROM provisions p WHERE (p.owner_id, p.name) = (only_owner, only_name))"
            }
            // A deployment's operation has the deployment's name, which could be that of any provision.
            "operations" => {
                "coalesce((SELECT p.name FROM deployments d JOIN provisions p ON p.id = d.provision_id
                           WHERE d.id = subject), name) = only_name"
            }
            _ => return,
        };
        sql.push(" AND EXISTS (SELECT FROM (VALUES (").push_bind(*owner).push("::uuid, ").push_bind(name.clone());
        sql.push(format_args!("::text)) scope (only_owner, only_name) WHERE owner_id = only_owner AND {condition})"));
    }

    /// Refuses an object of another provision, and one that does not exist, alike.
    async fn check_object(&self, core: &Core, table: &'static str, id: &str) -> Result<()> {
        let id: Uuid = id.parse().map_err(|_| self.refusal())?;
        let mut sql = QueryBuilder::new(format!("SELECT FROM {table} WHERE id = "));
        self.narrow(table, sql.push_bind(id));
        sql.build().fetch_optional(&core.db).await?.map(drop).ok_or_else(|| self.refusal())
    }

    /// Whether the path names the provision or something of it. One that names another's is refused.
    async fn covers_path(&self, core: &Core, parts: &Parts) -> Result<bool> {
        let [_, "v1", collection, id, ..] = parts.uri.path().split('/').collect::<Vec<_>>()[..] else {
            return Ok(false);
        };
        let table = match collection {
            "provisions" | "clusters" => "provisions",
            "plans" => "plans",
            "previews" => "previews",
            "deployments" => "deployments",
            "operations" => "operations",
            "ansible-outputs" => "ansible_outputs",
            "retained" => "retained_objects",
            _ => return Ok(false),
        };
        self.check_object(core, table, id).await?;
        if route(parts).ends_with("/private-key") && uses_stored_key(core, id).await? {
            return Err(Problem::forbidden("this API token cannot have a stored key, which opens other machines too"));
        }
        Ok(true)
    }

    /// Whether a read is made with the user's full rights.
    pub(super) async fn clears_read(&self, core: &Core, parts: &Parts) -> Result<bool> {
        if self.provision.is_none() {
            return Ok(false);
        }
        let collection = route(parts).strip_prefix("/v1/").and_then(|rest| rest.split('/').next());
        if !collection.is_some_and(|collection| READABLE.contains(&collection)) {
            return Err(self.refusal());
        }
        Ok(self.covers_path(core, parts).await? && !self.plan_only)
    }

    async fn check_write(&self, core: &Core, parts: &Parts, body: &[u8]) -> Result<()> {
        let route = route(parts);
        // A structure can also be written as a list, whose members would have no names to check.
        let body: Map<String, Value> = match body {
            [] => Map::new(),
            text => serde_json::from_slice(text).map_err(|_| Problem::bad_request("the body must be a JSON object"))?,
        };
        let has = |name: &str| {
            let is_empty = |value: &Value| value.as_object().is_some_and(Map::is_empty);
            body.get(name).is_some_and(|value| !value.is_null() && value != false && !is_empty(value))
        };
        let is_planning =
            parts.method == Method::POST && PLANNING.contains(&route) && !(route == DRIFT && has("repair"));
        // `baseParameters` hands a hidden value to a template of the sender's choice, which could show it.
        if self.plan_only && (!is_planning || has("baseParameters")) {
            return Err(self.refusal());
        }
        let Some((_, name)) = &self.provision else { return Ok(()) };
        // What is adopted may be anything in the project, and can then be destroyed.
        if has("adopt") || !(self.covers_path(core, parts).await? || BY_BODY.contains(&route)) {
            return Err(self.refusal());
        }
        // The planner has to see the token itself, to keep it from other provisions' outputs.
        if body.get("plan").is_some_and(|plan| !plan.is_null()) {
            return Err(Problem::forbidden("this API token has to make its plan first, and then give `planId`"));
        }
        if route == "/v1/plans" && body.get("name").and_then(Value::as_str) != Some(name) {
            return Err(self.refusal());
        }
        for (member, table) in REFERENCES {
            if let Some(id) = body.get(member).filter(|id| !id.is_null()) {
                self.check_object(core, table, id.as_str().unwrap_or_default()).await?;
            }
        }
        Ok(())
    }
}

async fn uses_stored_key(core: &Core, provision: &str) -> Result<bool> {
    let query = "SELECT EXISTS (SELECT FROM provision_keys WHERE provision_id = $1::text::uuid AND NOT installed)
                     OR EXISTS (SELECT FROM provisions p JOIN clouds c ON c.id = p.cloud_id
                                WHERE p.id = $1::text::uuid AND c.jump_key_pair_id IS NOT NULL)";
    Ok(sqlx::query_scalar(query).bind(provision).fetch_one(&core.db).await?)
}

pub(super) fn route(parts: &Parts) -> &str {
    parts.extensions.get::<MatchedPath>().map_or("", MatchedPath::as_str)
}

/// The middleware that clears a narrow token's write, which takes a look at the body.
pub async fn check_writes(request: Request, next: Next) -> Result<Response> {
    let has_api_token = token::bearer(request.headers()).is_some_and(|token| token.starts_with(API_TOKEN_PREFIX));
    if request.method().is_safe() || !has_api_token {
        return Ok(next.run(request).await);
    }
    let (mut parts, mut body) = request.into_parts();
    // The route may need no token at all. If it does, it gives this refusal itself.
    let mut caller = match Caller::identify(&parts).await {
        Ok(caller) if caller.scope.is_narrow() || !caller.read_only => caller,
        _ => return Ok(next.run(Request::from_parts(parts, body)).await),
    };
    if caller.scope.is_narrow() {
        if caller.never_writes {
            return Err(Scope::default().refusal());
        }
        if route(&parts) != "/v1/tokens/current" {
            let bytes = Bytes::from_request(Request::from_parts(parts.clone(), body), &()).await;
            let bytes = bytes.map_err(|error| Problem::new(error.status(), error.body_text()))?;
            caller.scope.check_write(core_of(&parts)?, &parts, &bytes).await?;
            body = Body::from(bytes);
        }
        caller.read_only = false;
    }
    parts.extensions.insert(caller);
    Ok(next.run(Request::from_parts(parts, body)).await)
}
