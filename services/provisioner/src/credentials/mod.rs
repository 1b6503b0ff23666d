//! Stored clouds: their credentials and site settings, and a client for each.

mod check;
mod connections;
mod findings;
pub(crate) mod foreign;
mod guard;
mod import;
mod routes;
mod site;
mod trade;
mod trial;

use serde::{Deserialize, Serialize};
use service::{Core, Result, Sealed, Table};
use shared_models::{CloudCredentials, CloudId, CloudLogin, Labels, OwnedObject, SiteSettings};
use sqlx::types::Json;

pub use self::connections::{Cloud, Connections, cloud_problem};
pub(crate) use self::routes::routes;

/// The stored clouds.
pub const CLOUDS: Table = Table::new("clouds", "cloud");

/// All that it takes to reach a cloud. It is stored sealed.
#[derive(Serialize, Deserialize)]
struct Reach {
    login: CloudLogin,
    proxy: Option<String>,
}

#[derive(sqlx::FromRow)]
struct Row {
    #[sqlx(flatten)]
    object: OwnedObject<CloudId>,
    name: String,
    auth_url: String,
    project_id: String,
    region: String,
    project_name: String,
    user_name: String,
    access: Sealed,
    revision: i64,
    site: Json<SiteSettings>,
    warnings: Vec<String>,
    labels: Json<Labels>,
}

impl Row {
    fn reach(&self, core: &Core) -> Result<Reach> {
        Ok(core.sealer.open(&self.access)?)
    }

    fn describe(self, core: &Core) -> Result<CloudCredentials> {
        let login = self.reach(core)?.login;
        let Self {
            object, name, auth_url, project_id, region, project_name, user_name, site, warnings, labels, ..
        } = self;
        let site = site.0;
        Ok(CloudCredentials {
            object,
            name,
            auth_url,
            auth_type: login.method(),
            application_credential_name: login.application_credential_name,
            username: user_name,
            project_id,
            project_name,
            region,
            site,
            warnings,
            labels: labels.0,
        })
    }
}
