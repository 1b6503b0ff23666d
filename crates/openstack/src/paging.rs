//! Reading every page of a list.

use std::{collections::HashSet, time::Duration};

use backon::{ConstantBuilder, Retryable};
use serde_json::Value;
use url::form_urlencoded;

use crate::{Api, Class, Client, Error, profile::Paging};

/// How often a list is read from its start before the cloud is taken to be changing too fast.
const ATTEMPTS: usize = 20;

/// Why a list was not read to its end.
enum Interruption {
    /// The last object of a page was deleted before the next page was read.
    MarkerGone(Error),
    Failed(Error),
}

impl Client {
    /// All the objects under `key`, from every page, each once. A cloud may ignore a filter, so check the result again.
    pub async fn list(&self, api: Api, path: &str, key: &str, filters: &[(&str, &str)]) -> Result<Vec<Value>, Error> {
        let pauses = ConstantBuilder::new().with_delay(Duration::from_millis(100)).with_max_times(ATTEMPTS - 1);
        let is_marker_gone = |cause: &Interruption| matches!(cause, Interruption::MarkerGone(_));
        match (|| self.read_pages(api, path, key, filters)).retry(pauses).when(is_marker_gone).await {
            Ok(all) => Ok(without_repeats(all)),
            Err(Interruption::Failed(error)) => Err(error),
            // Its own class may be `NotFound`, which would say that there is no such list.
            Err(Interruption::MarkerGone(error)) => {
                let message = format!("the list of {key} broke off {ATTEMPTS} times: {}", error.message);
                Err(Error { class: Class::Unreachable, message, ..error })
            }
        }
    }

    async fn read_pages(
        &self,
        api: Api,
        path: &str,
        key: &str,
        filters: &[(&str, &str)],
    ) -> Result<Vec<Value>, Interruption> {
        let refused = |message: String| Interruption::Failed(Error::refused(message));
        let mut query: Vec<_> = filters.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        let page_size = api.profile().page_size.filter(|_| filters.iter().all(|(name, _)| *name != "limit"));
        query.extend(page_size.map(|size| ("limit".into(), size.into())));
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        loop {
            let mut page = self.get(api, &with_query(path, &query)).await.map_err(|error| {
                // Nova and Glance answer 400, and Neutron and Cinder 404. Only the marker differs from the first page.
                let is_marker_gone = !seen.is_empty() && matches!(error.status, Some(400 | 404));
                if is_marker_gone { Interruption::MarkerGone(error) } else { Interruption::Failed(error) }
            })?;
            let listed = match api.profile().paging {
                Paging::Linked => page.get_mut(key).map(Value::take),
                Paging::After(_) if page.is_null() => Some(Value::Array(Vec::new())),
                Paging::After(_) => Some(page.take()),
            };
            let Some(Value::Array(items)) = listed else {
                return Err(refused(format!("the {api} service answered {path} without a list of {key}")));
            };
            let was_empty = items.is_empty();
            let position = match api.profile().paging {
                // Only the position is taken from a link: it may name a host that must not be sent the token.
                Paging::Linked => next_position(&page, key),
                Paging::After(field) => {
                    let last = items.last().and_then(|last| last[field].as_str());
                    Vec::from_iter(last.map(|last| ("marker".to_owned(), last.to_owned())))
                }
            };
            all.extend(items);
            if position.is_empty() && page["truncated"] == true {
                return Err(refused(format!("the {api} service cut its list of {key} short")));
            }
            if position.is_empty() || (was_empty && seen.contains(&position)) {
                return Ok(all);
            }
            if !seen.insert(position.clone()) {
                return Err(refused(format!("the {api} service's pages of {key} go round in a circle")));
            }
            query.retain(|(name, _)| position.iter().all(|(replaced, _)| replaced != name));
            query.extend(position);
        }
    }
}

/// An object whose place in the order changes between two pages can be on both.
fn without_repeats(mut objects: Vec<Value>) -> Vec<Value> {
    let mut ids = HashSet::new();
    objects.retain(|object| object["id"].as_str().is_none_or(|id| ids.insert(id.to_owned())));
    objects
}

fn with_query(path: &str, query: &[(String, String)]) -> String {
    if query.is_empty() {
        return path.to_owned();
    }
    let separator = if path.contains('?') { '&' } else { '?' };
    format!("{path}{separator}{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish())
}

/// The query parameters that select the next page; none on the last.
fn next_position(page: &Value, key: &str) -> Vec<(String, String)> {
    let mut links = page[format!("{key}_links")].as_array().into_iter().flatten();
    let link = links.find(|link| link["rel"] == "next").and_then(|link| link["href"].as_str());
    let link = link.or(page["next"].as_str()).or(page["links"]["next"].as_str());
    let query = link.and_then(|link| link.split_once('?')).map_or("", |(_, query)| query);
    let pairs = form_urlencoded::parse(query.as_bytes()).into_owned();
    pairs.filter(|(name, _)| ["marker", "limit", "offset"].contains(&name.as_str())).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_on_two_pages_is_listed_once() {
        let (a, b, no_id) = (json!({"id": "a"}), json!({"id": "b"}), json!({"zoneName": "z"}));
        let read = vec![a.clone(), no_id.clone(), b.clone(), a.clone(), no_id.clone()];
        assert_eq!(without_repeats(read), [a, no_id.clone(), b, no_id]);
    }

    #[test]
    fn each_services_link_yields_only_a_position() {
        for page in [
            json!({"things_links": [{"rel": "previous", "href": "x?marker=a"}, {"rel": "next", "href": "http://inner/?marker=b&name=n"}]}),
            json!({"next": "/v2/images?marker=b"}),
            json!({"links": {"next": "http://inner/v3/things?marker=b"}}),
        ] {
            assert_eq!(with_query("things", &next_position(&page, "things")), "things?marker=b");
        }
        assert!(next_position(&json!({"links": {"next": null}}), "things").is_empty());
    }
}
