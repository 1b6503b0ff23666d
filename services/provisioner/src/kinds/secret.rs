//! Barbican's secrets and their containers, which a template may name by URL.

use async_trait::async_trait;
use serde_json::Value;
use topology::Kind;

use super::{Driver, rest};
use crate::cloud::View;
use crate::facts::could_be_id;
use crate::fault::Result;

pub struct Stored(pub Kind);

#[async_trait]
impl Driver for Stored {
    fn kind(&self) -> Kind {
        self.0
    }

    /// Only the end of a URL is used: its host is whatever the cloud's operator once configured.
    async fn named(&self, view: &View<'_>, name: &str) -> Result<Vec<Value>> {
        match name.rsplit_once('/').filter(|(start, id)| start.contains("://") && could_be_id(id)) {
            Some((_, id)) => Ok(Vec::from_iter(self.read(view, id).await?)),
            None => rest(self.0)?.named(view, name).await,
        }
    }
}
