//! Finds what a name or an id in a template stands for.

use std::sync::Arc;

use openstack::Class;
use serde_json::Value;
use topology::Kind;
use topology::kind::Target;

use super::{CloudFacts, known};
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::ledger::Record;

fn noun(target: Target) -> String {
    match target {
        Target::Kind(kind) => kind.to_string(),
        Target::ExternalNetwork => "external network".into(),
        Target::Flavor => "flavor".into(),
        Target::Image => "image".into(),
        Target::Domain => "domain".into(),
    }
}

impl CloudFacts {
    /// The id (for a flavor, the name) that `text` stands for in `project`. `earlier` is what it stood for before.
    pub fn resolve(&self, target: Target, text: &str, project: &str, earlier: Option<&str>) -> Result<String> {
        // An image or flavor may have been retired since; what was made from it is none the worse.
        if let (Target::Image | Target::Flavor, Some(earlier)) = (target, earlier) {
            return Ok(earlier.to_owned());
        }
        if let Some(earlier) = earlier.filter(|id| target == Target::ExternalNetwork && self.is_uplink(id)) {
            return Ok(earlier.to_owned());
        }
        if let Some(earlier) = earlier.filter(|earlier| *earlier != text) {
            let by_name = self.candidates(target, text)?;
            if by_name.iter().any(|found| found["id"] == earlier) || !self.candidates(target, earlier)?.is_empty() {
                return Ok(earlier.to_owned());
            }
        }
        Ok(self.find(target, text, project)?.text("id").to_owned())
    }

    /// Whether a router or a floating address of ours has just been seen on this network, which shows that it exists.
    fn is_uplink(&self, network: &str) -> bool {
        let uplink = |record: &Arc<Record>| {
            let object = &record.details.observed;
            object
                .given("floating_network_id")
                .or(object["external_gateway_info"].given("network_id"))
                .map(str::to_owned)
        };
        self.answers.uplinks.get_or_init(|| self.ledger.all().iter().filter_map(uplink).collect()).contains(network)
    }

    /// Notes a look-up that will be needed.
    pub fn ask_ahead(&self, target: Target, text: &str) {
        self.answers.candidates.peek((target, text.to_owned()));
    }

    /// The one object that `text` stands for in `project`.
    pub fn find(&self, target: Target, text: &str, project: &str) -> Result<Value> {
        let candidates = self.candidates(target, text)?;
        let is_usable = |object: &&Value| {
            object["id"] == text
                || object.given("project_id").is_none_or(|owner| owner == project)
                || object.is_true("shared")
                || object.is_true("router:external")
                || target == Target::Kind(Kind::Subnet)
        };
        let mut found: Vec<_> = candidates.iter().filter(is_usable).collect();
        if target == Target::Kind(Kind::Subnet) && found.iter().any(|subnet| subnet["project_id"] == project) {
            found.retain(|subnet| subnet["project_id"] == project);
        }
        let (noun, cloud) = (noun(target), &self.name);
        let named = if text.is_empty() { String::new() } else { format!(" named `{text}`") };
        match found[..] {
            [object] => Ok(object.clone()),
            [] => Err(Fault::new(Class::NotFound, format!("the cloud {cloud} has no {noun}{named}"))),
            _ => {
                let ids: Vec<_> = found.iter().map(|object| object.text("id")).collect();
                Err(Fault::refused(format!(
                    "the cloud {cloud} has more than one {noun}{named}; use an id: {}",
                    ids.join(", ")
                )))
            }
        }
    }

    fn candidates(&self, target: Target, text: &str) -> Result<Arc<Vec<Value>>> {
        known(&self.answers.candidates, (target, text.to_owned()))
    }
}
