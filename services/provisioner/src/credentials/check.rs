//! `/v1/credentials/{id}/check`: reads a cloud, and says what will and will not work there.

use axum::extract::State;
use openstack::{Api, Class, Client, Error};
use service::{Access, Caller, Json, Path, Result};
use shared_models::{CloudCheck, CloudFindingStatus::Failed, CloudId, SiteSettings};
use tokio::time::timeout;

use super::{
    CLOUDS, Row,
    findings::{Facts, Findings},
    trial,
};
use crate::{app::App, catalog};

/// Check a cloud
///
/// Says what will and will not work there, and which site setting mends it. It changes nothing. It calls the cloud with
/// the stored credentials, so it takes their owner or an operator of the owning team.
#[utoipa::path(get, path = "/v1/credentials/{id}/check", tag = "clouds", params(("id" = CloudId, Path)),
    responses((status = OK, description = "The findings, also if the cloud cannot be reached", body = CloudCheck)))]
pub(super) async fn check_cloud(
    State(app): State<App>,
    caller: Caller,
    Path(id): Path<CloudId>,
) -> Result<Json<CloudCheck>> {
    let row: Row = CLOUDS.get(&app.core.db, &caller, id, Access::Act).await?;
    let client = app.connections.cached(&row).await?.client;
    let login = row.reach(&app.core)?.login;
    let mut findings = Findings::default();
    match in_time(client.identity()).await {
        Err(error) => findings.add("login", Failed, error.to_string(), None),
        Ok(identity) => {
            findings.login(&identity, trial::login_warnings(&login));
            match in_time(read(&client, row.site.0)).await {
                Ok(facts) => findings.cloud(&facts),
                Err(error) => findings.add("services", Failed, error.to_string(), None),
            }
        }
    }
    Ok(Json(findings.finish()))
}

async fn read(client: &Client, site: SiteSettings) -> Result<Facts, Error> {
    let mut missing = Vec::new();
    for api in [Api::Compute, Api::Network, Api::Image, Api::Volume] {
        if !client.has(api).await? {
            missing.push(api);
        }
    }
    Ok(Facts { catalog: catalog::read(client, site, |_| true).await?, missing })
}

async fn in_time<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let silent = || Error::new(Class::Unreachable, format!("no answer within {} s", trial::LIMIT.as_secs()));
    timeout(trial::LIMIT, work).await.unwrap_or_else(|_| Err(silent()))
}
