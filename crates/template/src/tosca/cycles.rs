//! Requirements that lead in a circle.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::model::{Class, Link, Model, Template};

impl Model<'_> {
    /// Every requirement orders its two nodes where it can. In a cycle, those whose relationship does not demand an
    /// order give theirs up, and `ConnectsTo` does so last. A cycle that remains is reported and cut.
    pub fn break_cycles(&mut self) {
        let demands_order = |link: &Link| link.is_hosting || link.relationship.is("tosca.relationships.DependsOn");
        self.loosen(|link| !demands_order(link) && !link.relationship.is("tosca.relationships.ConnectsTo"));
        self.loosen(|link| !demands_order(link));
        for members in self.cycles() {
            let is_inside = |link: &Link| link.orders && members.binary_search(&link.target).is_ok();
            let first = &self.nodes[members[0]];
            let Some(link) = first.links.iter().find(|link| is_inside(link)) else { continue };
            let names: Vec<_> = members.iter().map(|index| self.nodes[*index].name.as_str()).collect();
            if members.len() == 1 && first.class == Class::Substituted {
                self.log.warning(&link.at, "a node's requirement on itself has no effect");
            } else {
                self.log.error(&link.at, format!("these depend on each other in a cycle: {}", names.join(", ")));
            }
            members.iter().for_each(|index| self.nodes[*index].links.retain(|link| !is_inside(link)));
        }
    }

    fn loosen(&mut self, is_loose: impl Fn(&Link) -> bool) {
        for members in self.cycles() {
            for index in &members {
                let links = self.nodes[*index].links.iter_mut();
                let inside = links.filter(|link| members.binary_search(&link.target).is_ok());
                inside.filter(|link| is_loose(link)).for_each(|link| link.orders = false);
            }
        }
    }

    /// The nodes of each cycle, in order.
    fn cycles(&self) -> Vec<Vec<usize>> {
        // An entity's relations have no direction, and the topology's own graph orders them.
        let orders =
            |node: &Template, link: &Link| link.orders && (link.is_hosting || !matches!(node.class, Class::Entity(_)));
        let mut graph = DiGraph::<usize, ()>::new();
        let vertices: Vec<_> = (0..self.nodes.len()).map(|index| graph.add_node(index)).collect();
        for node in &self.nodes {
            let links = node.links.iter().filter(|link| orders(node, link));
            graph.extend_with_edges(links.map(|link| (vertices[node.index], vertices[link.target])));
        }
        let cycles =
            kosaraju_scc(&graph).into_iter().filter(|all| all.len() > 1 || graph.contains_edge(all[0], all[0]));
        let sorted = cycles.map(|cycle| {
            let mut members: Vec<_> = cycle.into_iter().map(|vertex| graph[vertex]).collect();
            members.sort_unstable();
            members
        });
        sorted.collect()
    }
}
