//! Scaling policies. One is a URL and a rule, and is in no cloud.

use async_trait::async_trait;
use serde_json::{Value, json};
use topology::Kind;
use topology::kind::Values;

use super::{Desired, Driver, wait};
use crate::cloud::Site;
use crate::fault::Result;
use crate::json::Fields;

const ROUTE: &str = "/scaling";

/// Whether a URL has the form of a policy's.
pub(super) fn is_url(url: &str) -> bool {
    url.contains("/v1/signals/") && url.ends_with(ROUTE)
}

/// The size that a policy with these attributes asks of a group that has `size` members, before the group's bounds.
pub fn asked_size(policy: &Values, size: u32) -> i64 {
    let (size, adjustment) = (i64::from(size), policy.get("adjustment").and_then(Value::as_i64).unwrap_or_default());
    match policy.text("adjustment_type") {
        "exact_capacity" => adjustment,
        "percent_change_in_capacity" => {
            // Unlike under Heat, a share of nothing is still one, so that an empty group can grow.
            let least = i64::try_from(policy.number("min_step")).unwrap_or(i64::MAX).max(1);
            let step = (size.saturating_mul(adjustment.saturating_abs()) / 100).max(least);
            size.saturating_add(step * adjustment.signum())
        }
        _ => size.saturating_add(adjustment),
    }
}

pub struct Policy;

#[async_trait]
impl Driver for Policy {
    fn kind(&self) -> Kind {
        Kind::ScalingPolicy
    }

    fn generate(&self, site: &Site, _: &Values) -> Result<Values> {
        Ok(wait::issue_lasting(site, ROUTE))
    }

    async fn create(&self, _: &Site, desired: &Desired<'_>) -> Result<Value> {
        Ok(json!({"id": desired.generated["handle"]}))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_percentage_rounds_towards_zero_but_always_moves() {
        for (kind, adjustment, min_step, size, expected) in [
            ("change_in_capacity", -2, 0, 5, 3),
            ("exact_capacity", 2, 0, 5, 2),
            ("percent_change_in_capacity", 50, 0, 5, 7),
            ("percent_change_in_capacity", -50, 0, 5, 3),
            ("percent_change_in_capacity", 1, 0, 5, 6),
            ("percent_change_in_capacity", -10, 3, 5, 2),
            ("percent_change_in_capacity", 0, 3, 5, 5),
        ] {
            let policy = json!({"adjustment_type": kind, "adjustment": adjustment, "min_step": min_step});
            assert_eq!(asked_size(policy.as_object().unwrap(), size), expected, "{policy}");
        }
    }
}
