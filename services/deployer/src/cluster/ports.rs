//! Checks the ports that a deployment needs against what the plan's security groups admit. It opens none.

use std::net::IpAddr;

use ipnet::IpNet;
use shared_models::internal::Ingress;

use super::Node;
use crate::run::Run;

/// A port that members of a cluster reach on each other.
pub struct Between {
    pub port: u16,
    pub protocol: &'static str,
    pub managers_only: bool,
}

fn covers(rule: &Ingress, port: u16, protocol: &str) -> bool {
    let number = match protocol {
        "tcp" => "6",
        "udp" => "17",
        _ => "132",
    };
    rule.protocol
        .as_deref()
        .is_none_or(|given| given.eq_ignore_ascii_case(protocol) || given == number || given == "any")
        && rule.ports.is_none_or(|(first, last)| (first..=last).contains(&port))
}

fn admits(rules: &[Ingress], port: u16, protocol: &str, peer: IpAddr) -> bool {
    let from_peer = |rule: &Ingress| {
        let range = |source: &str| source.parse().or_else(|_| source.parse::<IpAddr>().map(IpNet::from));
        rule.source.as_deref().is_none_or(|source| range(source).is_ok_and(|range| range.contains(&peer)))
    };
    rules.iter().any(|rule| covers(rule, port, protocol) && from_peer(rule))
}

/// Fails, naming them, if ports that the nodes need between them are closed.
pub fn check_between(run: &Run<'_>, nodes: &[Node<'_>], needed: &[Between]) -> anyhow::Result<()> {
    let mut closed = Vec::new();
    for Between { port, protocol, managers_only } in needed {
        let is_closed = |node: &&Node<'_>| {
            let peers = || nodes.iter().filter(|peer| peer.machine != node.machine);
            let rules = run.fleet.access.ingress.get(&node.machine.name).filter(|_| node.manager || !managers_only);
            rules.is_some_and(|rules| peers().any(|peer| !admits(rules, *port, protocol, peer.address)))
        };
        let machines = Vec::from_iter(nodes.iter().filter(is_closed).map(|node| node.machine.name.as_str()));
        if !machines.is_empty() {
            closed.push(format!("{port}/{protocol} on {}", machines.join(", ")));
        }
    }
    anyhow::ensure!(
        closed.is_empty(),
        "the security rules close ports that the cluster's machines need between them: {}. \
         Open them in the template and apply it",
        closed.join("; ")
    );
    Ok(())
}

/// Warns if no machine admits a published port from any address range. It may be meant for the other machines alone.
pub async fn check_published(
    run: &Run<'_>,
    nodes: &[Node<'_>],
    what: &str,
    port: u16,
    protocol: &str,
) -> anyhow::Result<()> {
    let is_open = |node: &Node<'_>| {
        let rules = run.fleet.access.ingress.get(&node.machine.name);
        rules.is_none_or(|rules| rules.iter().any(|rule| rule.source.is_some() && covers(rule, port, protocol)))
    };
    if nodes.iter().any(is_open) {
        return Ok(());
    }
    let advice = "declare it in the template and apply that";
    run.warn(&format!("{what} needs port {port}/{protocol}, which the security rules close to the outside: {advice}"))
        .await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_admits_by_protocol_port_and_source() {
        let rule = |protocol: Option<&str>, ports, source: Option<&str>| {
            [Ingress { protocol: protocol.map(Into::into), ports, source: source.map(Into::into) }]
        };
        let peer = "198.18.0.5".parse().unwrap();
        assert!(admits(&rule(None, None, None), 2377, "tcp", peer));
        assert!(admits(&rule(Some("6"), Some((2000, 2377)), Some("198.18.0.0/24")), 2377, "tcp", peer));
        assert!(!admits(&rule(Some("udp"), None, None), 2377, "tcp", peer));
        assert!(!admits(&rule(Some("tcp"), Some((22, 22)), None), 2377, "tcp", peer));
        assert!(!admits(&rule(None, None, Some("198.18.1.0/24")), 2377, "tcp", peer));
    }
}
