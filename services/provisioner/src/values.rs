//! What expressions see of the resources that exist.

use topology::{Context, Evaluated, Scope};

use crate::addresses;
use crate::json::Fields;
use crate::ledger::{Details, Ledger, Record};
use crate::marker::Marker;
use crate::store::provisions::Provision;

/// What an expression gets for a field of a resource.
pub fn field(ledger: &Ledger, record: &Record, name: &str) -> Evaluated {
    let Details { observed, generated, sensitive, .. } = &record.details;
    if let Some(value) = generated.get(name) {
        return Evaluated { value: Some(value.clone()), sensitive: true };
    }
    let derived = record.kind.spec().derived.and_then(|_| addresses::server_field(ledger, record, name));
    let value = derived.unwrap_or_else(|| match name {
        "id" => record.id().into(),
        "show" => serde_json::Value::clone(observed),
        "description" | "name" if observed[name].is_string() => Marker::strip(observed.text(name)).into(),
        _ => observed[name].clone(),
    });
    let is_sensitive = sensitive.contains(name)
        || (name == "show" || name != "id" && record.kind.spec().outputs_repeat_inputs) && !sensitive.is_empty()
        || ledger.with_secrets(|secrets| secrets.are_in(&value));
    Evaluated { value: Some(value), sensitive: is_sensitive }
}

/// Evaluates expressions against the resources that are ready.
pub struct ActualValues<'a> {
    pub ledger: &'a Ledger,
    pub provision: Option<&'a Provision>,
}

impl Scope for ActualValues<'_> {
    fn attribute(&self, resource: &str, name: &str) -> Evaluated {
        self.ledger.current(resource).map(|record| field(self.ledger, &record, name)).unwrap_or_default()
    }

    fn context(&self, context: Context) -> Evaluated {
        let of = |provision: &Provision| match context {
            Context::ProvisionId => Evaluated::known(provision.id().to_string()),
            Context::PublicKey => Evaluated::known(provision.public_key.clone()),
            // The routes that give out secrets put the key in its place first.
            Context::PrivateKey => Evaluated { value: Some(topology::HIDDEN.into()), sensitive: true },
        };
        self.provision.map(of).unwrap_or_default()
    }
}
