//! Nova.

mod action;
mod attachment;
mod boot;
mod console;
mod flavor;
pub mod history;
mod key_pair;
mod server;
mod server_group;

use serde_json::json;

pub use self::boot::finish_build;
pub use self::key_pair::KEY_PAIR;
pub use self::server::{SERVER, addresses, view as view_server};
pub use self::server_group::SERVER_GROUP;
use crate::api::{Caller, Failure, Reply, Request, Result};
use crate::cloud::Cloud;

/// A request with who made it, and the N of the microversion 2.N that it asks for.
struct Context<'a> {
    caller: &'a Caller,
    request: &'a Request,
    version: u32,
}

impl Context<'_> {
    fn method(&self) -> &str {
        &self.request.method
    }

    /// The space-separated fields of those steps that this microversion has reached.
    fn fields(&self, steps: &[(u32, &str)]) -> String {
        steps
            .iter()
            .filter(|(since, _)| self.version >= *since)
            .map(|(_, fields)| *fields)
            .collect::<Vec<_>>()
            .join(" ")
    }
}

pub fn route(cloud: &mut Cloud, caller: &Caller, request: &Request, path: &[&str]) -> Result {
    let version = request.microversion("compute", "2", 1, cloud.config.compute_version)?;
    let context = Context { caller, request, version };
    let path = path.strip_prefix(&[caller.project.as_str()]).unwrap_or(path);
    let reply = match (context.method(), path) {
        (_, ["servers", rest @ ..]) => server::route(cloud, &context, rest)?,
        (_, ["flavors", rest @ ..]) => flavor::route(cloud, &context, rest)?,
        (_, ["os-keypairs", rest @ ..]) => key_pair::route(cloud, &context, rest)?,
        (_, ["os-server-groups", rest @ ..]) => server_group::route(cloud, &context, rest)?,
        ("GET", ["os-availability-zone"]) => Reply::ok(
            json!({"availabilityZoneInfo": [{"zoneName": "nova", "zoneState": {"available": true}, "hosts": null}]}),
        ),
        ("GET", ["limits"]) => {
            limits(cloud, request.param("tenant_id").filter(|_| caller.admin).unwrap_or(&caller.project))
        }
        _ => return Err(Failure::no_route()),
    };
    Ok(reply.with_header("openstack-api-version", format!("compute 2.{version}")))
}

fn limits(cloud: &Cloud, project: &str) -> Reply {
    let (limit, used) = (|name| cloud.reported_limit(project, name), |name| cloud.used(project, name));
    Reply::ok(json!({"limits": {"rate": [], "absolute": {
        "maxTotalInstances": limit("instances"), "totalInstancesUsed": used("instances"),
        "maxTotalCores": limit("cores"), "totalCoresUsed": used("cores"),
        "maxTotalRAMSize": limit("ram"), "totalRAMUsed": used("ram"),
        "maxServerGroups": limit("server_groups"), "totalServerGroupsUsed": used("server_groups"),
        "maxTotalKeypairs": limit("key_pairs"), "maxServerMeta": 128, "maxServerGroupMembers": -1,
    }}}))
}
