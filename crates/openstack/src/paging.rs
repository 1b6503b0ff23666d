//! Reading every page of a list.

use std::collections::HashSet;

use serde_json::Value;
use url::form_urlencoded;

use crate::{Api, Client, Error};

impl Client {
    /// All the objects under `key`, from every page. A cloud may ignore a filter, so check the result again.
    pub async fn list(&self, api: Api, path: &str, key: &str, filters: &[(&str, &str)]) -> Result<Vec<Value>, Error> {
        let mut query: Vec<_> = filters.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        if api == Api::Image && !filters.iter().any(|(name, _)| *name == "limit") {
            // Glance's own page holds 25.
            query.push(("limit".into(), "1000".into()));
        }
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        loop {
            let mut page = self.get(api, &with_query(path, &query)).await?;
            let Some(Value::Array(items)) = page.get_mut(key).map(Value::take) else {
                return Err(Error::refused(format!("the {api} service answered {path} without a list of {key}")));
            };
            let was_empty = items.is_empty();
            all.extend(items);
            // Only the position is taken from a link: it may name a host that must not be sent the token.
            let position = next_position(&page, key);
            if position.is_empty() && page["truncated"] == true {
                return Err(Error::refused(format!("the {api} service cut its list of {key} short")));
            }
            if position.is_empty() || (was_empty && seen.contains(&position)) {
                return Ok(all);
            }
            if !seen.insert(position.clone()) {
                return Err(Error::refused(format!("the {api} service's pages of {key} go round in a circle")));
            }
            query.retain(|(name, _)| position.iter().all(|(replaced, _)| replaced != name));
            query.extend(position);
        }
    }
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
