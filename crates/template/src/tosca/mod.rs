//! TOSCA Simple Profile in YAML, 1.0 to 1.3.
//!
//! Reading has three stages. [`imports`] and [`types`] gather the definitions; [`model`] builds and links the node
//! templates, whose values are computed on demand; and [`lower`] turns them into resources, software and workload.

mod add_ons;
mod artifacts;
mod attributes;
mod check;
mod constraints;
mod cycles;
mod filter;
mod functions;
mod grammar;
mod im;
mod imports;
mod inputs;
mod lower;
mod members;
mod model;
mod needs;
mod properties;
mod relationships;
mod requirements;
mod substitution;
mod syntax;
mod types;
mod unread;
mod values;

use crate::document::Node;
use crate::reader::{Lowered, Reader};
pub use members::KnownMachine;
pub use needs::{GalaxyItem, GalaxyKind, Needs};
use syntax::{Log, Parts};

/// Lowers the template whose entry file is `root`.
pub(crate) fn read(reader: &Reader, root: &Node) -> Lowered {
    let Some(root) = &add_ons::merged(reader, root) else { return Lowered::default() };
    let nodes = root.part("topology_template").part("node_templates");
    let is_drip = nodes.entries().any(|(_, node)| node.value.part("type").as_str().is_some_and(model::is_drip_type));
    let log = Log::new(reader, is_drip);
    if is_drip {
        log.warning(&root.at, "this is a DRIP file: what breaks TOSCA's rules in it is skipped with a warning");
    }
    if !reader.options.environments.is_empty() {
        log.fatal(
            &root.at,
            "an environment file is for Heat's dialects; give a TOSCA template its inputs as parameters",
        );
    }
    let files = imports::gather(&log, root);
    let types = types::Types::new(&log, &files);
    let model = model::Model::new(&log, &types, &files);
    if nodes.entries().next().is_none() {
        log.warning(&root.at, "the template has no `node_templates`, so it creates nothing");
    }
    let parameters = model.check_inputs();
    model.check();
    let mut lowered = lower::lower(&model);
    model.report_unread();
    types.warn_of_unused_faults();
    lowered.needs = model.needs.take();
    lowered.parameters = parameters;
    lowered.description = root.part("description").written().or(model.scopes[0].body.part("description").written());
    lowered
}
