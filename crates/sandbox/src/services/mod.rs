//! The services that not every cloud has.

pub mod alarm;
pub mod balancer;
pub mod dns;
pub mod object_store;
pub mod secret;
pub mod share;

use serde_json::{Value, json};

use crate::api::{Caller, Failure, Fields, Request, Result, matches_filter};
use crate::cloud::{Cloud, now};
use crate::paging::{Listing, Page};
use crate::store::Kind;

/// What one kind's requests may say. The lists of fields are space-separated.
struct Table {
    kind: Kind,
    defaults: fn() -> Value,
    required: &'static str,
    mutable: &'static str,
    fixed: &'static str,
}

impl Table {
    /// A new row of the caller's project, not yet stored.
    fn made(&self, cloud: &mut Cloud, caller: &Caller, asked: &Value) -> Result<Value> {
        asked.only(&format!("{} {}", self.mutable, self.fixed))?;
        if let Some(name) = self.required.split_ascii_whitespace().find(|name| asked[name].is_null()) {
            return Err(Failure::invalid(format!("'{name}' is a required property")));
        }
        let mut row = (self.defaults)();
        row.merge(asked);
        row.merge(&json!({
            "id": cloud.new_id(), "project_id": caller.project, "tenant_id": caller.project, "created_at": now(),
        }));
        Ok(row)
    }

    fn edited(&self, old: &Value, asked: &Value) -> Result<Value> {
        asked.only(self.mutable)?;
        let mut row = old.clone();
        row.merge(asked);
        Ok(row)
    }

    /// The caller's rows that pass `wanted`, and the query's filters on fields that a row has.
    fn page(&self, cloud: &Cloud, caller: &Caller, request: &Request, wanted: impl Fn(&Value) -> bool) -> Result<Page> {
        let passes = |row: &Value| {
            request.query.iter().all(|(name, value)| row.get(name).is_none_or(|field| matches_filter(field, value)))
        };
        let listing = Listing { newest_first: false, ..Listing::new(self.kind, Vec::new()) };
        listing.page(cloud, request, |row| row.text("tenant_id") == caller.project && wanted(row) && passes(row))
    }
}
