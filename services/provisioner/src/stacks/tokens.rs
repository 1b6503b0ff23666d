//! Asks a cloud's Keystone whom a token stands for.

use axum::extract::State;
use service::{Internal, Json, Path, Result};
use shared_models::CloudId;
use shared_models::stack::{KeystoneToken, TokenHolder};

use crate::app::App;
use crate::credentials::cloud_problem;
use crate::json::Fields;

pub async fn validate_token(
    State(app): State<App>,
    Internal(caller): Internal,
    Path(id): Path<CloudId>,
    Json(KeystoneToken { token }): Json<KeystoneToken>,
) -> Result<Json<Option<TokenHolder>>> {
    let cloud = app.cloud_of(caller.owner(), id).await?;
    let reply = match cloud.client.validate_token(&token).await {
        Err(error) if matches!(error.status, Some(400..=404)) => return Ok(Json(None)),
        outcome => outcome.map_err(|error| cloud_problem(&cloud.name, &error))?,
    };
    let token = &reply["token"];
    Ok(Json(Some(TokenHolder {
        user_name: token["user"].text("name").to_owned(),
        project_id: token["project"].text("id").to_owned(),
        roles: token.items("roles").iter().map(|role| role.text("name").to_owned()).collect(),
    })))
}
