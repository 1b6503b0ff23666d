//! Server groups. Before microversion 2.64, Nova has a list of `policies` in place of the one `policy`.

use async_trait::async_trait;
use serde_json::{Value, json};
use topology::Kind;
use topology::kind::Values;

use super::rest::Rest;
use super::{Desired, Driver};
use crate::cloud::Site;
use crate::facts::CloudFacts;
use crate::fault::Result;
use crate::json::Fields;

const GROUPS: Rest = Rest::new(Kind::ServerGroup);
const SINGLE_POLICY: u32 = 64;

pub struct ServerGroup;

#[async_trait]
impl Driver for ServerGroup {
    fn kind(&self) -> Kind {
        Kind::ServerGroup
    }

    fn actual(&self, _: &CloudFacts, object: &Value, _: &Values, _: &Values) -> Values {
        let mut fields = GROUPS.unmarked(object).pick(&["name", "policy"]);
        fields.extend(object.items("policies").first().map(|policy| ("policy".into(), policy.clone())));
        fields
    }

    async fn translate(&self, site: &Site, fields: &mut Values, _: &Desired<'_>) -> Result<()> {
        if site.client.compute_version().await? < SINGLE_POLICY {
            let policy = fields.remove("policy");
            fields.insert("policies".into(), json!([policy]));
        }
        Ok(())
    }
}
