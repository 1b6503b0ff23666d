//! Finds the objects that a resource implies and Heat does not list: a server's ports and volumes, and a VPC's router.

use std::collections::BTreeMap;

use openstack::{Api, Client, segment};
use serde_json::Value;
use topology::{Context, Evaluated, Expr, Kind, Resource, Scope, Topology};

use crate::fault::Result;
use crate::json::Fields;

type Ids = BTreeMap<String, String>;

/// What is known of a stack's resources before they are adopted.
struct Known<'a>(&'a Ids);

impl Scope for Known<'_> {
    fn attribute(&self, resource: &str, name: &str) -> Evaluated {
        let id = self.0.get(resource).filter(|id| name == "id" && !id.is_empty());
        id.map_or_else(Evaluated::unknown, |id| Evaluated::known(id.as_str()))
    }

    fn context(&self, _: Context) -> Evaluated {
        Evaluated::unknown()
    }
}

/// The value with null wherever a part is not known.
fn known(expr: &Expr, ids: &Ids) -> Value {
    match expr {
        Expr::List(items) => items.iter().map(|item| known(item, ids)).collect(),
        Expr::Map(entries) => entries.iter().map(|(key, entry)| (key.clone(), known(entry, ids))).collect(),
        _ => expr.evaluate(&Known(ids)).ok().and_then(|evaluated| evaluated.value).unwrap_or_default(),
    }
}

fn attributes(resource: &Resource, ids: &Ids) -> Value {
    resource.attributes.iter().map(|(name, expr)| (name.clone(), known(expr, ids))).collect()
}

/// An object that a part may be, with the texts by which a template can speak of it.
struct Candidate {
    id: String,
    traits: Vec<String>,
}

/// A part, with what the template says of it.
struct Wanted<'a> {
    path: &'a str,
    traits: Vec<String>,
}

fn traits<const N: usize>(pairs: [(&str, &Value); N]) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let given = pairs.into_iter().filter(|(_, value)| !value.is_null() && **value != "");
    given.map(|(name, value)| format!("{name} {}", text(value).trim_start_matches("/dev/"))).collect()
}

/// Gives each part the first candidate that fits it, unless that would leave a later part with none.
fn assign<'a>(parts: &[Wanted<'a>], candidates: &[Candidate]) -> Vec<(&'a str, String)> {
    /// Gives `part` a free candidate, or else one whose holder can move to another.
    fn place(part: usize, fits: &[Vec<usize>], holders: &mut [Option<usize>], tried: &mut [bool]) -> bool {
        let free = fits[part].iter().copied().find(|candidate| holders[*candidate].is_none());
        let chosen = free.or_else(|| {
            fits[part].iter().copied().find(|&candidate| {
                !std::mem::replace(&mut tried[candidate], true)
                    && holders[candidate].is_some_and(|holder| place(holder, fits, holders, tried))
            })
        });
        chosen.map(|candidate| holders[candidate] = Some(part)).is_some()
    }
    let fitting = |part: &Wanted| {
        let fits = |index: &usize| part.traits.iter().all(|wanted| candidates[*index].traits.contains(wanted));
        (0..candidates.len()).filter(fits).collect()
    };
    let (fits, mut holders): (Vec<Vec<usize>>, _) = (parts.iter().map(fitting).collect(), vec![None; candidates.len()]);
    for part in 0..parts.len() {
        place(part, &fits, &mut holders, &mut vec![false; candidates.len()]);
    }
    holders.into_iter().zip(candidates).filter_map(|(part, it)| Some((parts[part?].path, it.id.clone()))).collect()
}

/// Adds the id of each of `parts` that can be found.
pub async fn find(client: &Client, topology: &Topology, parts: &[&str], ids: &mut Ids) -> Result<()> {
    let mut by_whole: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for (part, (whole, _)) in parts.iter().filter_map(|part| Some((part, part.rsplit_once('/')?))) {
        by_whole.entry((whole, topology.resources[*part].kind.spec().name)).or_default().push(part);
    }
    for ((whole, _), mut parts) in by_whole {
        let Some((id, declared)) = ids.get(whole).zip(topology.resources.get(whole)) else { continue };
        // `port10` comes after `port9`.
        parts.sort_by_key(|path| (path.len(), *path));
        let (wanted, mut candidates) = match (declared.kind, topology.resources[parts[0]].kind) {
            (Kind::Server, Kind::Port) => ports(client, topology, (id, declared), &parts, ids).await?,
            (Kind::Server, Kind::Volume) => volumes(client, topology, (id, declared), &parts, ids).await?,
            (Kind::Network, Kind::Router) => {
                (vec![Wanted { path: parts[0], traits: Vec::new() }], namesake(client, id).await?)
            }
            _ => continue,
        };
        candidates.retain(|candidate| !ids.values().any(|taken| *taken == candidate.id));
        ids.extend(assign(&wanted, &candidates).into_iter().map(|(path, id)| (path.to_owned(), id)));
    }
    Ok(())
}

async fn name_of(client: &Client, kind: &str, id: &Value) -> Result<Value> {
    let at = format!("{kind}s/{}", segment(id.as_str().unwrap_or_default()));
    Ok(client.get(Api::Network, &at).await?[kind]["name"].take())
}

async fn ports<'a>(
    client: &Client,
    topology: &Topology,
    (id, server): (&str, &Resource),
    parts: &[&'a str],
    ids: &Ids,
) -> Result<(Vec<Wanted<'a>>, Vec<Candidate>)> {
    let wanted = parts.iter().map(|path| {
        let port = attributes(&topology.resources[*path], ids);
        let fixed = &port["fixed_ips"][0];
        let stated =
            [("network", &port["network_id"]), ("subnet", &fixed["subnet_id"]), ("address", &fixed["ip_address"])];
        Wanted { path, traits: traits(stated) }
    });
    let declared = attributes(server, ids);
    let mut attached = client.list(Api::Network, "ports", "ports", &[("device_id", id)]).await?;
    attached.retain(|port| !declared.items("ports").iter().any(|named| *named == port["id"] || *named == port["name"]));
    // Nova lists the addresses in the order of the interfaces.
    let addresses =
        client.get(Api::Compute, &format!("servers/{}", segment(id))).await?["server"]["addresses"].to_string();
    attached.sort_by_key(|port| addresses.find(port.text("mac_address")).unwrap_or(usize::MAX));
    let mut candidates = Vec::new();
    for port in attached {
        let network = &port["network_id"];
        let mut found = traits([("network", network), ("network", &name_of(client, "network", network).await?)]);
        for fixed in port.items("fixed_ips") {
            let (subnet, name) = (&fixed["subnet_id"], name_of(client, "subnet", &fixed["subnet_id"]).await?);
            found.extend(traits([("subnet", subnet), ("subnet", &name), ("address", &fixed["ip_address"])]));
        }
        candidates.push(Candidate { id: port.text("id").to_owned(), traits: found });
    }
    Ok((wanted.collect(), candidates))
}

async fn volumes<'a>(
    client: &Client,
    topology: &Topology,
    (id, server): (&str, &Resource),
    parts: &[&'a str],
    ids: &Ids,
) -> Result<(Vec<Wanted<'a>>, Vec<Candidate>)> {
    // Each part stands for its own id, so that its entry among the block devices can be told.
    let with_parts = ids.clone().into_iter().chain(parts.iter().map(|path| (path.to_string(), path.to_string())));
    let declared = attributes(server, &with_parts.collect());
    let devices = declared.items("block_devices");
    let boots = |path: &str| devices.iter().any(|device| device["volume_id"] == path && device["boot_index"] == 0);
    let mut wanted: Vec<_> = (parts.iter())
        .map(|path| {
            let volume = attributes(&topology.resources[*path], ids);
            let stated = [("size", &volume["size"]), ("snapshot", &volume["snapshot_id"]), ("image", &volume["image"])];
            Wanted { path, traits: traits(stated) }
        })
        .collect();
    // Nova names the disk to boot from first, and the others in their order.
    wanted.sort_by_key(|part| !boots(part.path));
    let at = format!("servers/{}/os-volume_attachments", segment(id));
    let mut attached = client.get(Api::Compute, &at).await?.items("volumeAttachments").to_vec();
    attached.sort_by_key(|attachment| (attachment.text("device").len(), attachment.text("device").to_owned()));
    let mut candidates = Vec::new();
    for id in attached.iter().map(|attachment| attachment.text("volumeId")) {
        let volume = client.get(Api::Volume, &format!("volumes/{}", segment(id))).await?["volume"].take();
        if devices.iter().all(|device| device["volume_id"] != id && device["volume_id"] != volume.text("name")) {
            let image = &volume["volume_image_metadata"];
            let found = traits([
                ("size", &volume["size"]),
                ("snapshot", &volume["snapshot_id"]),
                ("image", &image["image_id"]),
                ("image", &image["image_name"]),
            ]);
            candidates.push(Candidate { id: id.to_owned(), traits: found });
        }
    }
    Ok((wanted, candidates))
}

/// Heat knows a VPC's router by the name that it shares with the network.
async fn namesake(client: &Client, network: &str) -> Result<Vec<Candidate>> {
    let name = name_of(client, "network", &network.into()).await?;
    let routers =
        client.list(Api::Network, "routers", "routers", &[("name", name.as_str().unwrap_or_default())]).await?;
    let only = routers.first().filter(|_| routers.len() == 1);
    Ok(only.map(|router| Candidate { id: router.text("id").to_owned(), traits: Vec::new() }).into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loose_part_leaves_the_only_match_of_a_strict_one() {
        let texts = |traits: &[&str]| traits.iter().map(ToString::to_string).collect();
        let part = |path, traits: &[&str]| Wanted { path, traits: texts(traits) };
        let port = |id: &str, traits: &[&str]| Candidate { id: id.into(), traits: texts(traits) };
        let parts = [part("loose", &["net"]), part("strict", &["net", "address"]), part("other", &["elsewhere"])];
        let found = assign(&parts, &[port("a", &["net", "address"]), port("b", &["net"])]);
        assert_eq!(found, [("strict", "a".to_owned()), ("loose", "b".to_owned())]);
    }
}
