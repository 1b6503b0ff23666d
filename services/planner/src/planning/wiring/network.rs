//! The network that wired machines join, and its way to the outside.

use std::collections::BTreeSet;

use ipnet::IpNet;
use shared_models::CatalogNetwork;
use topology::workload::Compute;
use topology::{Expr, Kind, Path, Resource};

use super::Wired;
use crate::planning::draft::{Draft, plain_text};
use crate::planning::site::{Site, hint, listing};

const NETWORK: &str = "runnel/network";
const SUBNET: &str = "runnel/subnet";
const ROUTER: &str = "runnel/router";
/// Clear of the ranges that Docker, Swarm and kubeadm take by default.
const DEFAULT_CIDR: &str = "10.77.0.0/22";
/// A subnet's first and last addresses, its gateway and two DHCP servers.
const RESERVED_ADDRESSES: u128 = 5;

/// Where ports and floating addresses go.
pub struct Network {
    /// The id of the site's own network; the provision has its own when absent.
    existing: Option<String>,
    /// The id of the network that floating addresses come from.
    pub external: Option<String>,
}

impl Network {
    /// Gives a server its one port.
    pub fn add_port(&self, draft: &mut Draft, compute: &Compute) -> Path {
        let port = match &self.existing {
            Some(id) => Resource::new(Kind::Port).with("network_id", id.as_str()),
            None => Resource::new(Kind::Port)
                .with("network_id", Expr::id_of(NETWORK))
                .with("fixed_ips", vec![Expr::map([("subnet_id", Expr::id_of(SUBNET))])]),
        };
        let path = format!("{}/port", compute.server);
        draft.add(&path, port);
        draft.set(&compute.server, "ports", vec![Expr::id_of(&path)]);
        path
    }
}

/// Finds or adds the network, and routes the provision's subnets to the outside. Reports why it cannot.
pub fn connect(draft: &mut Draft, machines: &[Wired], floating: &BTreeSet<String>) -> Option<Network> {
    try_connect(draft, machines, floating).map_err(|message| draft.notes.error(None, message)).ok()
}

fn try_connect(draft: &mut Draft, machines: &[Wired], floating: &BTreeSet<String>) -> Result<Network, String> {
    let site = draft.sites.home;
    let settings = &site.catalog.site;
    let portless = machines.iter().filter(|(_, compute)| compute.ports.is_empty()).count();
    let existing = settings.network.as_deref().filter(|_| portless > 0);
    let existing = existing.map(|name| find(site, "network", name, site.catalog.networks.iter())).transpose()?;

    // A site with a network of its own may have no routers to give, so one is asked for only where it is needed.
    let routed = machines.iter().filter(|(name, _)| settings.network.is_none() || floating.contains(name));
    let mut subnets: BTreeSet<Path> = routed.filter_map(|(_, compute)| compute.subnet.clone()).collect();
    subnets.retain(|subnet| can_be_routed(draft, subnet));
    if portless > 0 && existing.is_none() {
        add_own_network(draft, portless)?;
        subnets.insert(SUBNET.to_owned());
    }
    let is_wanted = !floating.is_empty() || !subnets.is_empty() && site.catalog.networks.iter().any(|n| n.external);
    let external = is_wanted.then(|| external_network(draft)).transpose()?;
    if let Some(external) = external.as_deref().filter(|_| !subnets.is_empty()) {
        add_router(draft, external, &subnets)?;
    }
    draft.choices.external_network.clone_from(&external);
    Ok(Network { existing, external })
}

fn add_own_network(draft: &mut Draft, machines: usize) -> Result<(), String> {
    let settings = &draft.sites.home.catalog.site;
    let cidr = settings.cidr.as_deref().unwrap_or(DEFAULT_CIDR);
    let range: IpNet =
        cidr.parse().map_err(|_| format!("the site setting `cidr` is not an address range: `{cidr}`"))?;
    let addresses = 1_u128.checked_shl((range.max_prefix_len() - range.prefix_len()).into()).unwrap_or(u128::MAX);
    if addresses < machines as u128 + RESERVED_ADDRESSES {
        return Err(format!(
            "{cidr} is too small for {machines} machines; set a larger range as the site setting `cidr`"
        ));
    }
    let mut subnet = Resource::new(Kind::Subnet).with("network_id", Expr::id_of(NETWORK)).with("cidr", cidr);
    if !settings.dns_servers.is_empty() {
        subnet = subnet.with("dns_nameservers", serde_json::json!(settings.dns_servers));
    }
    draft.add(NETWORK, Resource::new(Kind::Network));
    draft.add(SUBNET, subnet);
    Ok(())
}

/// Whether a subnet has a gateway address that no router of the template's has taken.
fn can_be_routed(draft: &Draft, subnet: &str) -> bool {
    let resources = &draft.topology.resources;
    let gateway = resources.get(subnet).and_then(|subnet| subnet.attributes.get("gateway_ip")).and_then(plain_text);
    let interfaces = resources.values().filter(|resource| resource.kind == Kind::RouterInterface);
    let mut joined = interfaces.flat_map(|interface| draft.follow(interface, "subnet_id"));
    gateway.as_deref() != Some("") && !joined.any(|(path, _)| path == subnet)
}

fn add_router(draft: &mut Draft, external: &str, subnets: &BTreeSet<Path>) -> Result<(), String> {
    let range = |path: &Path| plain_text(draft.topology.resources.get(path)?.attributes.get("cidr")?)?.parse().ok();
    let ranges: Vec<(&Path, IpNet)> = subnets.iter().filter_map(|path| Some((path, range(path)?))).collect();
    for (index, (path, range)) in ranges.iter().enumerate() {
        if let Some((other, _)) = ranges[..index].iter().find(|(_, r)| r.contains(range) || range.contains(r)) {
            return Err(format!("one router has to join `{other}` and `{path}`, but their address ranges overlap"));
        }
    }
    let gateway = serde_json::json!({ "network_id": external });
    draft.add(ROUTER, Resource::new(Kind::Router).with("external_gateway_info", gateway));
    for subnet in subnets {
        let interface = Resource::new(Kind::RouterInterface).with("router_id", Expr::id_of(ROUTER));
        draft.add(&format!("{subnet}/interface"), interface.with("subnet_id", Expr::id_of(subnet)));
    }
    Ok(())
}

/// The site's choice, or the previous plan's, or the only one that there is.
fn external_network(draft: &Draft) -> Result<String, String> {
    let site = draft.sites.home;
    let externals = site.catalog.networks.iter().filter(|network| network.external);
    if let Some(name) = &site.catalog.site.external_network {
        return find(site, "external network", name, externals);
    }
    let kept = externals.clone().find(|network| Some(&network.id) == draft.previous.choices.external_network.as_ref());
    match (kept, &externals.collect::<Vec<_>>()[..]) {
        (Some(network), _) | (None, &[network]) => Ok(network.id.clone()),
        (None, []) => Err(format!(
            "`{}` has no external network to take floating addresses from; name an existing network in the site \
             setting `network`, or set `floatingIps` to `none`",
            site.name
        )),
        (None, several) => Err(format!(
            "`{}` has several external networks; name one in the site setting `externalNetwork`: {}",
            site.name,
            listing(several.iter().map(|network| &network.name))
        )),
    }
}

fn find<'n>(
    site: &Site,
    what: &str,
    reference: &str,
    networks: impl Iterator<Item = &'n CatalogNetwork> + Clone,
) -> Result<String, String> {
    let found: Vec<_> =
        networks.clone().filter(|network| network.id == reference || network.name == reference).collect();
    match found[..] {
        [network] => Ok(network.id.clone()),
        [] => Err(format!("`{}` has no {what} `{reference}`{}", site.name, hint(reference, networks.map(|n| &n.name)))),
        _ => {
            let ids = listing(found.iter().map(|network| &network.id));
            Err(format!("`{}` has several networks called `{reference}`; give one's id: {ids}", site.name))
        }
    }
}
