//! Values that live in our database alone.

use async_trait::async_trait;
use rand::seq::{IndexedRandom, SliceRandom};
use serde_json::{Value, json};
use topology::Kind;
use topology::kind::Values;

use super::{Desired, Draft, Driver, Unreadable};
use crate::cloud::Site;
use crate::facts::CloudFacts;
use crate::fault::{Fault, Result};
use crate::json::Fields;

pub struct Holder;

#[async_trait]
impl Driver for Holder {
    fn kind(&self) -> Kind {
        Kind::Value
    }

    fn derive(&self, values: &Values, default_name: &str) -> Option<Value> {
        Some(json!({"id": default_name, "value": values.get("value")}))
    }
}

const LETTERS_AND_DIGITS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
const LONGEST: u64 = 4096;

pub struct RandomString;

#[async_trait]
impl Driver for RandomString {
    fn kind(&self) -> Kind {
        Kind::RandomString
    }

    fn complete(&self, _: &CloudFacts, draft: Draft<'_>) -> Result<()> {
        let values = &draft.wanted.values;
        let least = values.items("sets").iter().fold(0, |sum: u64, set| sum.saturating_add(set.number("min"))).max(1);
        if values.contains_key("length") && !(least..=LONGEST).contains(&values.number("length")) {
            return Err(Fault::refused(format!("`length` must be from {least} to {LONGEST}")));
        }
        if values.items("sets").iter().any(|set| set.given("characters").is_none()) {
            return Err(Fault::refused("a set of characters is empty"));
        }
        Ok(())
    }

    fn generate(&self, _: &Site, values: &Values) -> Result<Values> {
        Ok(Values::from_iter([("value".into(), random_text(values).into())]))
    }

    fn adopt(&self, values: &Values, secret: Option<&str>) -> Result<Unreadable> {
        let length = values.number("length");
        let value = secret.filter(|secret| secret.chars().count() as u64 == length).ok_or_else(|| {
            Fault::refused(format!(
                "a random string is adopted with its value of {length} characters, so give that \
                 (command line: --adopt-secret; API: adoptSecrets)"
            ))
        })?;
        Ok(Unreadable { generated: Values::from_iter([("value".into(), value.into())]), ..Unreadable::default() })
    }

    async fn create(&self, _: &Site, desired: &Desired<'_>) -> Result<Value> {
        Ok(json!({"id": desired.default_name}))
    }
}

fn random_text(values: &Values) -> String {
    let mut random = rand::rng();
    let (mut text, mut pool) = (Vec::new(), Vec::new());
    for set in values.items("sets") {
        let characters: Vec<char> = set.text("characters").chars().collect();
        text.extend((0..set.number("min")).filter_map(|_| characters.choose(&mut random).copied()));
        pool.extend(characters);
    }
    if pool.is_empty() {
        pool.extend(LETTERS_AND_DIGITS.chars());
    }
    text.extend((text.len() as u64..values.number("length")).filter_map(|_| pool.choose(&mut random).copied()));
    text.shuffle(&mut random);
    text.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_random_text_has_its_length_and_the_least_of_each_set() {
        let values = json!({"length": 8, "sets": [{"characters": "a", "min": 7}, {"characters": "é", "min": 1}]});
        let mut characters: Vec<char> = random_text(values.as_object().unwrap()).chars().collect();
        characters.sort_unstable();
        assert_eq!(String::from_iter(characters), "aaaaaaaé");
    }
}
