//! Registered limits. Once there is one, Nova's quotas are unified limits, and one that is not registered is no limit.

use serde_json::json;

use super::global;
use crate::api::{Caller, Failure, Fields, Reply, Request, Result};
use crate::cloud::Cloud;
use crate::store::{Kind, public};

const REGISTERED_LIMIT: Kind = global("registered_limit", "RegisteredLimit", &[]);

/// The sandbox's name for a quota of Nova's, and Keystone's.
const NAMES: [(&str, &str); 3] = [("instances", "servers"), ("cores", "class:VCPU"), ("ram", "class:MEMORY_MB")];

pub fn route(cloud: &mut Cloud, caller: &Caller, request: &Request) -> Result {
    let status = match request.method.as_str() {
        "GET" => 200,
        "POST" => {
            caller.require_admin("identity:create_registered_limits")?;
            for mut limit in request.body.list("registered_limits")?.to_vec() {
                limit.required("resource_name")?;
                limit["id"] = json!(cloud.new_hex_id());
                cloud.store.put(REGISTERED_LIMIT, limit);
            }
            201
        }
        _ => return Err(Failure::no_route()),
    };
    let limits: Vec<_> = cloud.store.all(REGISTERED_LIMIT).map(|row| public(row)).collect();
    Ok(Reply::new(status, json!({"registered_limits": limits, "links": {"next": null}})))
}

impl Cloud {
    /// The unified limit for a quota, with -1 for none, if unified limits decide it.
    pub fn unified_limit(&self, quota: &str) -> Option<i64> {
        let (_, name) = NAMES.iter().find(|(own, _)| *own == quota)?;
        self.store.all(REGISTERED_LIMIT).next()?;
        let registered = self.store.all(REGISTERED_LIMIT).find(|limit| limit["resource_name"] == *name);
        Some(registered.and_then(|limit| limit.number("default_limit")).unwrap_or(-1))
    }

    /// A limit as Nova reports it: a unified one that is not registered reads as 0.
    pub fn reported_limit(&self, project: &str, quota: &str) -> i64 {
        self.unified_limit(quota).map_or_else(|| self.limit(project, quota), |limit| limit.max(0))
    }
}
