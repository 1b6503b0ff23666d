//! Replaces a node by an imported topology whose `substitution_mappings` offer its type.

use super::model::{Class, Link, Model, Template};
use super::syntax::Parts;
use super::types::Section;
use crate::document::Node;
use crate::expression::is_unknown;

const DEEPEST: usize = 8;

impl<'a> Model<'a> {
    pub fn substitute(&mut self) {
        let bodies = self.files.iter().map(|file| file.root.part("topology_template"));
        let offers: Vec<&'a Node> = bodies.filter(|body| body.get("substitution_mappings").is_some()).collect();
        offers.iter().for_each(|body| self.check_mappings(body));
        let mut index = 0;
        while !offers.is_empty() && index < self.nodes.len() {
            let node = &self.nodes[index];
            let candidates: Vec<_> = offers.iter().copied().filter(|body| self.offers(body, node)).collect();
            if !candidates.is_empty() {
                let chosen = self.choose(node, &candidates);
                self.nodes[index].class = Class::Substituted;
                self.nodes[index].inner = chosen.map(|body| self.add_scope(body, Some(index)));
            }
            index += 1;
        }
        for node in self.nodes.iter().filter(|node| node.class != Class::Substituted) {
            let directives = node.body.part("directives");
            if directives.items().iter().any(|word| matches!(word.as_str(), Some("substitute" | "substitutable"))) {
                self.log.unfit(&directives.at, format!("no imported topology can stand in for `{}`", node.name));
            } else if !directives.items().is_empty() {
                self.log.warning(&directives.at, "this directive has no effect: Runnel creates the node");
            }
        }
    }

    fn check_mappings(&self, body: &Node) {
        let mappings = body.part("substitution_mappings");
        let keys = "node_type substitution_filter properties attributes capabilities requirements interfaces";
        self.log.keys(mappings, "`substitution_mappings`", keys);
        match mappings.part("node_type").stated() {
            Some(name) => drop(self.types.require(Section::Node, name)),
            None => self.log.error(&mappings.at, "`substitution_mappings` needs a `node_type`"),
        }
        for key in ["properties", "capabilities"] {
            self.log.list(filter(mappings).part(key), &format!("a filter's `{key}`"));
        }
        for (name, entry) in ["capabilities", "requirements"].iter().flat_map(|key| mappings.part(key).named()) {
            let node = mapped(&entry.value).map(|(node, _)| node);
            if node.is_none_or(|node| body.part("node_templates").get(node).is_none()) {
                self.log.error(&entry.value.at, format!("`{name}` must map to [node, name] within this topology"));
            }
        }
    }

    /// Whether a topology offers this node's type, and is not one that the node is already part of.
    fn offers(&self, body: &Node, node: &Template) -> bool {
        let offered =
            |body: &Node| self.types.find(Section::Node, body.part("substitution_mappings").part("node_type"));
        let is_same = |body: &Node| offered(body).is_some_and(|offered| offered.name() == node.of_type.name());
        let around = std::iter::successors(Some(&self.scopes[node.scope]), |scope| {
            scope.outer.map(|outer| &self.scopes[self.nodes[outer].scope])
        });
        let around: Vec<_> = around.collect();
        let is_offered = is_same(body) && !around.iter().any(|scope| is_same(scope.body));
        if is_offered && around.len() > DEEPEST {
            self.log.fatal(&node.at, format!("topologies stand in for each other more than {DEEPEST} deep"));
            return false;
        }
        is_offered && !node.has_implementation() && !std::ptr::eq(body, self.scopes[0].body)
    }

    /// The first whose filter and fixed properties the node meets; none while an input that decides it is missing.
    fn choose(&self, node: &Template, candidates: &[&'a Node]) -> Option<&'a Node> {
        let properties = self.properties(node, 0);
        let mut is_undecided = false;
        for body in candidates {
            let mappings = body.part("substitution_mappings");
            let clauses = self.clauses(filter(mappings));
            let fixed = mappings.part("properties").entries().filter(|(_, entry)| entry.value.written().is_some());
            let mut fits = self.passes(node, &clauses, node.place(0));
            is_undecided |= clauses.iter().any(|clause| is_unknown(&properties.value(&clause.property)));
            // A lone candidate's fixed values select nothing.
            for (name, entry) in fixed.filter(|_| candidates.len() > 1) {
                is_undecided |= is_unknown(&properties.value(name));
                fits &= properties.value(name).constant() == Some(entry.value.to_value());
            }
            if fits {
                return Some(body);
            }
        }
        if !is_undecided {
            self.log.error(&node.at, format!("none of the topologies for `{}` fits its properties", node.name));
        }
        None
    }

    /// Carries links across the edge of each substitution, in both directions.
    pub fn map_links(&mut self) {
        // An outer node comes before those inside it, so a link travels all the way in.
        for index in 0..self.nodes.len() {
            let Some(inner) = self.nodes[index].inner else { continue };
            let mappings = self.scopes[inner].body.part("substitution_mappings").part("requirements").named();
            for link in self.nodes[index].links.clone().into_iter().filter(|link| link.target != index) {
                let mapping = mappings.iter().find(|(name, _)| *name == link.name);
                let end = mapping.and_then(|(_, entry)| self.end(inner, &entry.value));
                match end {
                    Some((node, name)) => {
                        self.nodes[node].links.retain(|own| own.name != name || own.at.file == link.at.file);
                        self.nodes[node].links.push(Link { name, ..link });
                    }
                    None => {
                        let order = Link { is_hosting: false, interfaces: super::syntax::NOTHING.clone(), ..link };
                        for node in self.scopes[inner].names.values() {
                            self.nodes[*node].links.push(order.clone());
                        }
                    }
                }
            }
        }
        for index in 0..self.nodes.len() {
            for position in 0..self.nodes[index].links.len() {
                while let Some((target, capability)) = self.inward(&self.nodes[index].links[position]) {
                    let link = &mut self.nodes[index].links[position];
                    (link.target, link.capability) = (target, Some(capability));
                }
            }
        }
    }

    fn inward(&self, link: &Link) -> Option<(usize, String)> {
        let inner = self.nodes[link.target].inner?;
        let mappings = self.scopes[inner].body.part("substitution_mappings").part("capabilities");
        self.end(inner, mappings.get(link.capability.as_ref()?)?)
    }

    fn end(&self, scope: usize, mapping: &Node) -> Option<(usize, String)> {
        let (node, name) = mapped(mapping)?;
        Some((*self.scopes[scope].names.get(node)?, name.to_owned()))
    }
}

fn filter(mappings: &Node) -> &Node {
    let filter = mappings.part("substitution_filter");
    filter.get("node_filter").unwrap_or(filter)
}

fn mapped(mapping: &Node) -> Option<(&str, &str)> {
    match mapping.get("mapping").unwrap_or(mapping).items() {
        [node, name] => node.as_str().zip(name.as_str()),
        _ => None,
    }
}
