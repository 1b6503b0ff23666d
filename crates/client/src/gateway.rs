//! Accounts, operations, and the work that spans services.

use shared_models::{
    ApiTokenRequest, Event, ImportPreview, ImportRequest, NewApiToken, Operation, OperationId, Page, ScaleRequest,
    User, UserId, UserRequest, UserUpdate,
};

use crate::Service::Gateway;
use crate::{Call, Collection};

pub const USERS: Collection<UserId, User> = Collection::new(Gateway, "/v1/users");
pub const OPERATIONS: Collection<OperationId, Operation> = Collection::new(Gateway, "/v1/operations");

pub fn me() -> Call<User> {
    Gateway.get("/v1/me")
}

pub fn create_user(request: &UserRequest) -> Call<User> {
    Gateway.post(USERS.path, request)
}

pub fn update_user(id: UserId, change: &UserUpdate) -> Call<User> {
    Gateway.patch(USERS.at(id, ""), change)
}

pub fn create_api_token(request: &ApiTokenRequest) -> Call<NewApiToken> {
    Gateway.post("/v1/api-tokens", request)
}

/// The operation once it has finished, or as it stands after so many seconds.
pub fn await_operation(id: OperationId, seconds: u8) -> Call<Operation> {
    OPERATIONS.get(id).with("waitSeconds", seconds)
}

pub fn events(id: OperationId) -> Call<Page<Event>> {
    Gateway.get(OPERATIONS.at(id, "/events"))
}

pub fn cancel(id: OperationId) -> Call<Operation> {
    Gateway.post(OPERATIONS.at(id, "/cancel"), &())
}

pub fn scale(request: &ScaleRequest) -> Call<Operation> {
    Gateway.post("/v1/scalings", request)
}

pub fn preview_import(request: &ImportRequest) -> Call<ImportPreview> {
    Gateway.post("/v1/import-previews", request)
}

pub fn import(request: &ImportRequest) -> Call<Operation> {
    Gateway.post("/v1/imports", request)
}
