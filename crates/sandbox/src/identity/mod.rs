//! Keystone.

mod credential;
mod federation;
mod grant;
mod group;
mod limit;
mod multifactor;
mod record;
mod token;
mod trust;

pub use self::federation::{federated_log_in, provider};
pub use self::multifactor::PASSCODE;
pub use self::token::{Token, authenticate, log_in};
use crate::api::{Caller, Failure, Reply, Request, Result};
use crate::cloud::Cloud;
use crate::store::Kind;

const fn global(name: &'static str, noun: &'static str, indexed: &'static [&'static str]) -> Kind {
    Kind { global: true, ..Kind::new(name, noun, indexed) }
}

pub const DOMAIN: Kind = global("domain", "Domain", &["name"]);
pub const PROJECT: Kind = global("project", "Project", &["name", "parent_id", "domain_id"]);
pub const USER: Kind = global("user", "User", &["name", "domain_id"]);
const GROUP: Kind = global("group", "Group", &["name", "domain_id"]);
const MEMBERSHIP: Kind = global("group_membership", "Membership", &["group_id", "user_id"]);
const ROLE: Kind = global("role", "Role", &["name"]);
const GRANT: Kind = global("role_assignment", "RoleAssignment", &["user_id", "role_id", "scope_id"]);
const REGION: Kind = global("region", "Region", &[]);
const SERVICE: Kind = global("service", "Service", &["name", "type"]);
const ENDPOINT: Kind = global("endpoint", "Endpoint", &["service_id", "region_id"]);
const APPLICATION_CREDENTIAL: Kind = global("application_credential", "ApplicationCredential", &["user_id", "name"]);

pub fn route(cloud: &mut Cloud, caller: &Caller, request: &Request, path: &[&str]) -> Result {
    match (request.method.as_str(), path) {
        (_, ["auth", "tokens"]) => token::inspect(cloud, request),
        ("GET", ["auth", "catalog"]) => {
            Ok(Reply::ok(serde_json::json!({"catalog": token::catalog(cloud, &caller.project)})))
        }
        ("GET", ["auth", "projects"]) => Ok(grant::projects_of(cloud, &caller.user)),
        ("GET", ["users", user, "projects"]) if caller.admin || *user == caller.user => {
            Ok(grant::projects_of(cloud, user))
        }
        (_, ["users", user, "application_credentials", rest @ ..]) => {
            credential::route(cloud, caller, request, user, rest)
        }
        ("POST", ["OS-TRUST", "trusts"]) => trust::create(cloud, caller, request),
        (_, ["registered_limits"]) => limit::route(cloud, caller, request),
        ("GET", ["role_assignments"]) => grant::list(cloud, caller, request),
        (_, [scope @ ("projects" | "domains"), id, holders @ ("users" | "groups"), holder, "roles", role @ ..]) => {
            caller.require_admin("identity:grant")?;
            let scope = if *scope == "projects" { PROJECT } else { DOMAIN };
            grant::route(cloud, request, (scope, id), (if *holders == "users" { USER } else { GROUP }, holder), role)
        }
        (_, ["groups", id, "users", user]) => {
            caller.require_admin("identity:add_user_to_group")?;
            group::route(cloud, request, id, user)
        }
        (_, [plural, rest @ ..]) => record::route(cloud, caller, request, plural, rest),
        _ => Err(Failure::no_route()),
    }
}
