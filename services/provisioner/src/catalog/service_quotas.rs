//! The quotas of Octavia, Designate and Manila. They are read only for a preview that needs them.

use std::collections::BTreeMap;

use openstack::{Api, Client, Error};
use serde_json::Value;
use shared_models::Quota;

/// Our name for a quota, its service, the service's names for its limit, and what tells its use.
const QUOTAS: &[(&str, Api, &[&str], Use)] = &[
    ("loadBalancers", Api::LoadBalancer, &["load_balancer", "loadbalancer"], Use::Listed("lbaas/", "loadbalancers")),
    ("listeners", Api::LoadBalancer, &["listener"], Use::Listed("lbaas/", "listeners")),
    ("pools", Api::LoadBalancer, &["pool"], Use::Listed("lbaas/", "pools")),
    ("poolMembers", Api::LoadBalancer, &["member"], Use::Members),
    (
        "healthMonitors",
        Api::LoadBalancer,
        &["health_monitor", "healthmonitor"],
        Use::Listed("lbaas/", "healthmonitors"),
    ),
    ("zones", Api::Dns, &["zones"], Use::Listed("", "zones")),
    ("shares", Api::Share, &["maxTotalShares"], Use::Reported("totalSharesUsed")),
    ("shareGib", Api::Share, &["maxTotalShareGigabytes"], Use::Reported("totalShareGigabytesUsed")),
];

#[derive(Clone, Copy)]
enum Use {
    /// The length of the list with this prefix and name.
    Listed(&'static str, &'static str),
    Members,
    Reported(&'static str),
}

async fn limits(client: &Client, api: Api, project: &str) -> Result<Value, Error> {
    Ok(match api {
        Api::LoadBalancer => client.get(api, &format!("lbaas/quotas/{project}")).await?["quota"].take(),
        Api::Dns => client.get(api, &format!("quotas/{project}")).await?,
        _ => client.get(api, "limits").await?["limits"]["absolute"].take(),
    })
}

async fn of_service(
    client: &Client,
    api: Api,
    is_wanted: &(impl Fn(&str) -> bool + Sync),
) -> Result<Vec<(String, Quota)>, Error> {
    let project = client.identity().await?.project_id;
    let limits = limits(client, api, &project).await?;
    let own = Vec::from_iter((api == Api::LoadBalancer).then_some(("project_id", project.as_str())));
    let mut quotas = Vec::new();
    for (name, _, spellings, usage) in QUOTAS.iter().filter(|quota| quota.1 == api && is_wanted(quota.0)) {
        // A negative limit is none, and null is a default that members may not read.
        let Some(limit) = spellings.iter().find_map(|spelling| limits[spelling].as_u64()) else { continue };
        let used = match *usage {
            Use::Listed(prefix, many) => client.list(api, &format!("{prefix}{many}"), many, &own).await?.len() as u64,
            Use::Members => {
                let pools = client.list(api, "lbaas/pools", "pools", &own).await?;
                pools.iter().filter_map(|pool| pool["members"].as_array()).map(|members| members.len() as u64).sum()
            }
            Use::Reported(field) => limits[field].as_u64().unwrap_or_default(),
        };
        quotas.push(((*name).to_owned(), Quota { used, limit: Some(limit) }));
    }
    Ok(quotas)
}

/// Those of the wanted quotas that have a limit, and a warning for each service that withheld its.
pub async fn service_quotas(
    client: &Client,
    is_wanted: impl Fn(&str) -> bool + Sync,
) -> (BTreeMap<String, Quota>, Vec<String>) {
    let (mut quotas, mut warnings) = (BTreeMap::new(), Vec::new());
    for api in [Api::LoadBalancer, Api::Dns, Api::Share] {
        if QUOTAS.iter().any(|quota| quota.1 == api && is_wanted(quota.0)) {
            match of_service(client, api, &is_wanted).await {
                Ok(found) => quotas.extend(found),
                Err(error) => {
                    warnings.push(format!("the {api} quotas could not be read, so they are not checked: {error}"))
                }
            }
        }
    }
    (quotas, warnings)
}
