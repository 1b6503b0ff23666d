//! `limit` and `marker`.

use serde_json::{Value, json};

use crate::api::{Failure, Fields, Request, Result};
use crate::cloud::Cloud;
use crate::store::{Hint, Kind, Row};

/// A request for part of a table.
pub struct Listing<'a> {
    pub kind: Kind,
    pub hints: Vec<Hint<'a>>,
    pub newest_first: bool,
    /// The size of a page when the request names none.
    pub default_limit: usize,
}

pub struct Page {
    pub rows: Vec<Row>,
    /// The query that gives the next page. As in Nova, a full last page has one too.
    pub next: Option<String>,
}

impl<'a> Listing<'a> {
    pub fn new(kind: Kind, hints: Vec<Hint<'a>>) -> Self {
        Self { kind, hints, newest_first: true, default_limit: usize::MAX }
    }

    pub fn page(&self, cloud: &Cloud, request: &Request, wanted: impl Fn(&Value) -> bool) -> Result<Page> {
        let limit = request.param("limit").map(str::parse::<usize>).transpose();
        let limit = limit.map_err(|_| Failure::invalid("limit must be an integer of 0 or more"))?;
        let limit = limit.filter(|limit| *limit > 0).unwrap_or(self.default_limit).min(cloud.config.page_size);
        let marker = request.param("marker").map(|id| {
            cloud
                .store
                .position(self.kind, id)
                .ok_or_else(|| Failure::new(400, "MarkerNotFound", format!("marker [{id}] not found")))
        });
        let range = match marker.transpose()? {
            None => 0..u64::MAX,
            Some(marker) if self.newest_first => 0..marker,
            Some(marker) => marker + 1..u64::MAX,
        };
        let rows = cloud.store.scan(self.kind, &self.hints, range);
        let rows = if self.newest_first { Box::new(rows.rev()) } else { rows };
        let rows: Vec<_> = rows.filter(|row| wanted(row)).take(limit).cloned().collect();
        let next = rows.get(limit - 1).map(|last| {
            let kept = request.query.iter().filter(|(name, _)| name != "marker");
            url::form_urlencoded::Serializer::new(String::new())
                .extend_pairs(kept)
                .append_pair("marker", last.id())
                .finish()
        });
        Ok(Page { rows, next })
    }
}

impl Page {
    /// The reply of Nova, Neutron and Cinder: the items under `plural`, and a link beside them.
    pub fn linked(&self, cloud: &Cloud, request: &Request, plural: &str, view: impl Fn(&Value) -> Value) -> Value {
        let mut body = json!({});
        body[plural] = self.rows.iter().map(|row| view(row)).collect();
        if let Some(query) = &self.next {
            body[format!("{plural}_links")] =
                json!([{"rel": "next", "href": format!("{}{}?{query}", cloud.url, request.path)}]);
        }
        body
    }
}
