//! A project's limits and how much of them is used.

use std::collections::BTreeMap;

use openstack::{Api, Client, Error};
use serde_json::Value;
use shared_models::Quota;

/// Our name for a quota, then the fields of `limits` that hold its limit and its use.
type Absolute = (&'static str, &'static str, &'static str);

const COMPUTE: [Absolute; 3] = [
    ("instances", "maxTotalInstances", "totalInstancesUsed"),
    ("cores", "maxTotalCores", "totalCoresUsed"),
    ("ramMib", "maxTotalRAMSize", "totalRAMUsed"),
];
/// Our name for a compute quota, then its name among Keystone's unified limits.
const UNIFIED: [(&str, &str); 3] = [("instances", "servers"), ("cores", "class:VCPU"), ("ramMib", "class:MEMORY_MB")];
const VOLUME: [Absolute; 2] = [
    ("volumes", "maxTotalVolumes", "totalVolumesUsed"),
    ("volumeGib", "maxTotalVolumeGigabytes", "totalGigabytesUsed"),
];
/// Our name for a quota, then Neutron's.
const NETWORK: [(&str, &str); 7] = [
    ("networks", "network"),
    ("subnets", "subnet"),
    ("ports", "port"),
    ("routers", "router"),
    ("floatingIps", "floatingip"),
    ("securityGroups", "security_group"),
    ("securityGroupRules", "security_group_rule"),
];

pub fn is_compute_quota(name: &str) -> bool {
    COMPUTE.iter().any(|quota| quota.0 == name)
}

/// The quotas that could be read, by the names in `Catalog::quotas`, and a warning for each service that withheld its.
/// A service that has no wanted quota is not asked.
pub async fn quotas(client: &Client, is_wanted: impl Fn(&str) -> bool) -> (BTreeMap<String, Quota>, Vec<String>) {
    let services = [
        (Api::Compute, COMPUTE.iter().any(|quota| is_wanted(quota.0))),
        (Api::Network, NETWORK.iter().any(|quota| is_wanted(quota.0))),
        (Api::Volume, VOLUME.iter().any(|quota| is_wanted(quota.0))),
    ];
    let apis: Vec<_> = services.into_iter().filter_map(|(api, is_asked)| is_asked.then_some(api)).collect();
    let outcomes = futures::future::join_all(apis.iter().map(|api| of_service(client, *api))).await;
    let (mut quotas, mut warnings) = (BTreeMap::new(), Vec::new());
    for (api, outcome) in apis.into_iter().zip(outcomes) {
        match outcome {
            Ok(found) => quotas.extend(found.into_iter().map(|(name, quota)| (name.to_owned(), quota))),
            Err(error) => {
                warnings.push(format!("the {api} quotas could not be read, so they are not checked: {error}"))
            }
        }
    }
    (quotas, warnings)
}

async fn of_service(client: &Client, api: Api) -> Result<Vec<(&'static str, Quota)>, Error> {
    if !client.has(api).await? {
        return Ok(Vec::new());
    }
    if api == Api::Network {
        let path = format!("quotas/{}/details.json", client.identity().await?.project_id);
        return Ok(from_details(&client.get(api, &path).await?["quota"]));
    }
    let reply = client.get(api, "limits").await?;
    let limits = &reply["limits"]["absolute"];
    let fields: &[Absolute] = if api == Api::Compute { &COMPUTE } else { &VOLUME };
    let read = |&(name, limit, used): &Absolute| Some((name, quota(&limits[limit], &[&limits[used]])?));
    let mut quotas: Vec<_> = fields.iter().filter_map(read).collect();
    if api == Api::Compute && quotas.iter().any(|(_, quota)| quota.limit == Some(0)) {
        lift_unregistered(&mut quotas, limits, &registered_limits(client).await?);
    }
    Ok(quotas)
}

/// The names of the resources that have a default limit in Keystone.
async fn registered_limits(client: &Client) -> Result<Vec<String>, Error> {
    let listed = match client.list(Api::Identity, "registered_limits", "registered_limits", &[]).await {
        Err(error) if error.status == Some(404) => Vec::new(),
        outcome => outcome?,
    };
    Ok(listed.iter().filter_map(|limit| limit["resource_name"].as_str()).map(str::to_owned).collect())
}

/// Under unified limits, Nova reports 0 for a limit that is not registered. A cloud where that meant none allowed could
/// boot nothing for anyone, so it means no limit. With Nova's own quotas, 0 is 0.
fn lift_unregistered(quotas: &mut [(&'static str, Quota)], limits: &Value, registered: &[String]) {
    let is_novas = |name: &String| name.starts_with("class:") || name.starts_with("server");
    // Nova's own quotas always allow some metadata.
    if !registered.iter().any(is_novas) && limits["maxServerMeta"] != 0 {
        return;
    }
    for (name, quota) in quotas.iter_mut().filter(|(_, quota)| quota.limit == Some(0)) {
        if UNIFIED.iter().any(|(ours, theirs)| ours == name && !registered.iter().any(|known| known == theirs)) {
            quota.limit = None;
        }
    }
}

fn from_details(details: &Value) -> Vec<(&'static str, Quota)> {
    let read = |detail: &Value| quota(&detail["limit"], &[&detail["used"], &detail["reserved"]]);
    NETWORK.iter().filter_map(|&(name, key)| Some((name, read(&details[key])?))).collect()
}

/// A negative limit means that there is none.
fn quota(limit: &Value, uses: &[&Value]) -> Option<Quota> {
    Some(Quota { limit: limit.as_i64()?.try_into().ok(), used: uses.iter().filter_map(|used| used.as_u64()).sum() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn zero_is_no_limit_only_where_unified_limits_have_none_registered() {
        for (metadata, registered, expected) in [
            (128, &[][..], Some(0)),
            (128, &["image_count_total"], Some(0)),
            (128, &["servers"], None),
            (0, &[], None),
            (0, &["servers", "class:VCPU"], Some(0)),
        ] {
            let mut quotas = [("cores", Quota { used: 0, limit: Some(0) })];
            let registered: Vec<_> = registered.iter().map(|name| name.to_string()).collect();
            lift_unregistered(&mut quotas, &json!({"maxServerMeta": metadata}), &registered);
            assert_eq!(quotas[0].1.limit, expected, "{metadata} {registered:?}");
        }
    }

    #[test]
    fn reservations_count_as_use_and_minus_one_as_no_limit() {
        let details = json!({"port": {"limit": 5, "used": 2, "reserved": 1}, "router": {"limit": -1, "used": 7}});
        let expected = [("ports", Quota { used: 3, limit: Some(5) }), ("routers", Quota { used: 7, limit: None })];
        assert_eq!(from_details(&details), expected);
    }
}
