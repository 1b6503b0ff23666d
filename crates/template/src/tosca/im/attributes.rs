//! The attributes that IM gives its machines.

use serde_json::{Value, json};
use topology::workload::LOGIN_USER;
use topology::{Context, Expr};

use crate::document::Position;
use crate::expression::{self, hide};
use crate::tosca::model::{Class, Model, Template};
use crate::tosca::syntax::Parts;

/// The `resource` of an attribute that stands for what Ansible prints, which exists only after a deployment.
pub(in crate::tosca) const TASK_OUTPUT: &str = "printed by Ansible /";

impl<'m> Model<'m> {
    /// An address attribute that the node's type declares as a list, with an entry for each machine.
    pub fn address_list(&'m self, node: &'m Template, name: &str) -> Option<Expr> {
        let declared = node.of_type.definition.part("attributes").part(name);
        let is_list = matches!(name, "private_address" | "public_address") && self.schema(declared).primitive == "list";
        is_list.then(|| self.of_machine(node, 0, &format!("{name}es"))).flatten()
    }

    /// An attribute of one of IM's machines, or of a port for which IM makes nothing.
    pub fn im_attribute(&'m self, node: &'m Template, instance: u32, name: &str) -> Option<Expr> {
        match name {
            "ansible_output" | "ctxt_log" if node.is_im_machine() => Some(Expr::attribute(TASK_OUTPUT, name)),
            "ip_address" if node.class == Class::Implied => {
                let is_public = self.public_network_of(node).is_some();
                self.of_machine(node, instance, if is_public { "public_address" } else { "private_address" })
            }
            _ => None,
        }
    }

    /// An attribute of the endpoint of one of IM's machines.
    pub fn im_endpoint_attribute(&'m self, node: &'m Template, name: &str, at: &Position) -> Option<Expr> {
        match name {
            _ if !node.is_im_machine() => None,
            "credential" => Some(self.credentials(node, at)),
            "tls_certificates" => {
                let endpoint = self.capability(node, "endpoint", 0)?;
                if endpoint.flag("tls") == Some(true) {
                    self.log.unfit(endpoint.position("tls"), "Runnel makes no TLS certificates; set `tls` to false");
                }
                Some(json!({}).into())
            }
            _ => None,
        }
    }

    /// How to log in to each of a node's machines.
    fn credentials(&'m self, node: &'m Template, at: &Position) -> Expr {
        if self.properties(node, 0).filled("key_name").is_some() {
            self.log.unfit(at, format!("`{}` has a `key_name`, whose private key Runnel cannot give out", node.name));
        }
        let each = (0..self.count(node)).map(|instance| {
            Expr::map([
                ("user", Expr::attribute(node.instance_name(instance), LOGIN_USER)),
                ("token_type", "private_key".into()),
                ("token", hide(Expr::Context(Context::PrivateKey))),
            ])
        });
        Expr::List(each.collect())
    }

    /// The entry of a list with one for each of IM's machines. IM takes an index past the end for the last.
    pub fn machine_entry(&self, node: &Template, list: &Expr, index: &Value, at: &Position) -> Option<Expr> {
        let (entries, index) = (expression::items(list)?, usize::try_from(index.as_u64()?).ok()?);
        let last = entries.last().filter(|_| index >= entries.len() && node.is_im_machine())?;
        self.log.warning(at, format!("`{}` has no machine at the index {index}, so its last is taken", node.name));
        Some(last.clone())
    }
}
