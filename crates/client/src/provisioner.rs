//! Clouds, keys, scripts, previews and provisions.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use shared_models::internal::ProvisionAccess;
use shared_models::stack::{
    Adoption, AdoptionRequest, Evaluation, KeystoneToken, LiveStack, ReleaseStep, StackQuery, TokenHolder,
};
use shared_models::{
    Catalog, CloudCredentials, CloudId, CloudRequest, CloudUpdate, ConsoleLog, DestroyRequest, DriftRequest,
    ExpiryRequest, ForeignCredentials, ForeignCredentialsRequest, ForeignCredentialsUpdate, HeatStack, KeyPair,
    KeyPairId, KeyPairRequest, LoginKeys, Operation, Page, PowerRequest, Preview, PreviewId, PreviewRequest,
    ProvisionId, ProvisionRequest, ProvisionResource, ProvisionResponse, RegistrationRequest, RetainedObject,
    RollbackRequest, Script, ScriptId, ScriptRequest,
};

use crate::Service::Provisioner;
use crate::{Call, Collection};

pub const CLOUDS: Collection<CloudId, CloudCredentials> = Collection::new(Provisioner, "/v1/credentials");
pub const FOREIGN_CREDENTIALS: Collection<CloudId, ForeignCredentials> =
    Collection::new(Provisioner, "/v1/foreign-credentials");
pub const KEY_PAIRS: Collection<KeyPairId, KeyPair> = Collection::new(Provisioner, "/v1/key-pairs");
pub const SCRIPTS: Collection<ScriptId, Script> = Collection::new(Provisioner, "/v1/scripts");
pub const PREVIEWS: Collection<PreviewId, Preview> = Collection::new(Provisioner, "/v1/previews");
pub const PROVISIONS: Collection<ProvisionId, ProvisionResponse> = Collection::new(Provisioner, "/v1/provisions");

pub fn create_cloud(request: &CloudRequest) -> Call<CloudCredentials> {
    Provisioner.post(CLOUDS.path, request)
}

pub fn update_cloud(id: CloudId, change: &CloudUpdate) -> Call<CloudCredentials> {
    Provisioner.patch(CLOUDS.at(id, ""), change)
}

pub fn catalog(id: CloudId) -> Call<Catalog> {
    Provisioner.get(CLOUDS.at(id, "/catalog"))
}

pub fn create_foreign_credentials(request: &ForeignCredentialsRequest) -> Call<ForeignCredentials> {
    Provisioner.post(FOREIGN_CREDENTIALS.path, request)
}

pub fn update_foreign_credentials(id: CloudId, change: &ForeignCredentialsUpdate) -> Call<ForeignCredentials> {
    Provisioner.patch(FOREIGN_CREDENTIALS.at(id, ""), change)
}

pub fn create_key_pair(request: &KeyPairRequest) -> Call<KeyPair> {
    Provisioner.post(KEY_PAIRS.path, request)
}

pub fn create_script(request: &ScriptRequest) -> Call<Script> {
    Provisioner.post(SCRIPTS.path, request)
}

/// The script with its text.
pub fn script_source(id: ScriptId) -> Call<Script> {
    Provisioner.get(SCRIPTS.at(id, "/source"))
}

pub fn preview(request: &PreviewRequest) -> Call<Preview> {
    Provisioner.post(PREVIEWS.path, request)
}

pub fn apply(request: &ProvisionRequest) -> Call<Operation> {
    Provisioner.post(PROVISIONS.path, request)
}

pub fn register(request: &RegistrationRequest) -> Call<ProvisionResponse> {
    Provisioner.post("/v1/registrations", request)
}

pub fn roll_back(id: ProvisionId, request: &RollbackRequest) -> Call<Operation> {
    Provisioner.post(PROVISIONS.at(id, "/rollback"), request)
}

pub fn check_drift(id: ProvisionId, request: &DriftRequest) -> Call<Operation> {
    Provisioner.post(PROVISIONS.at(id, "/drift"), request)
}

pub fn power(id: ProvisionId, request: &PowerRequest) -> Call<Operation> {
    Provisioner.post(PROVISIONS.at(id, "/power"), request)
}

pub fn destroy(id: ProvisionId) -> Call<Operation> {
    Provisioner.delete(PROVISIONS.at(id, ""))
}

pub fn destroy_with(id: ProvisionId, request: &DestroyRequest) -> Call<Operation> {
    Provisioner.post(PROVISIONS.at(id, "/destroy"), request)
}

pub fn set_expiry(id: ProvisionId, request: &ExpiryRequest) -> Call<ProvisionResponse> {
    Provisioner.put(PROVISIONS.at(id, "/expiry"), request)
}

/// The outputs with the sensitive ones unmasked. The read is logged.
pub fn reveal_outputs(id: ProvisionId) -> Call<Map<String, Value>> {
    Provisioner.get(PROVISIONS.at(id, "/outputs")).with("reveal", true)
}

pub fn console(id: ProvisionId, machine: &str) -> Call<ConsoleLog> {
    let machine = utf8_percent_encode(machine, NON_ALPHANUMERIC);
    Provisioner.get(PROVISIONS.at(id, &format!("/machines/{machine}/console")))
}

/// What the provisions of this name have left in the cloud, the newest first.
pub fn retained(provision: &str) -> Call<Page<RetainedObject>> {
    Provisioner.get("/v1/retained").with("name", provision)
}

pub fn resources(id: ProvisionId) -> Call<Page<ProvisionResource>> {
    Provisioner.get(PROVISIONS.at(id, "/resources"))
}

/// The path of a URL that a resource has given out, provided that it leads to a signal's route and nowhere else.
fn signal_path(url: &str) -> Option<&str> {
    let path = &url[url.rfind("/v1/signals/")?..];
    (!path.contains("..") && !path.contains(['%', '\\'])).then_some(path)
}

/// Sends a signal to a URL that a resource has given out.
pub fn signal(url: &str, body: &Value) -> Option<Call<Value>> {
    Some(Provisioner.post(signal_path(url)?, body))
}

/// What a server's agent is given at its URL.
pub fn agent_metadata(url: &str) -> Option<Call<Map<String, Value>>> {
    Some(Provisioner.get(signal_path(url)?))
}

pub fn login_keys(id: ProvisionId, machine: &str) -> Call<LoginKeys> {
    Provisioner.get(PROVISIONS.at(id, "/private-key")).with("machine", machine)
}

/// The stack of this name or id that the cloud's Heat has, if any. It is for services only, as are all below.
pub fn find_stack(cloud: CloudId, name: &str) -> Call<Option<HeatStack>> {
    Provisioner.get(format!("/internal/credentials/{cloud}/stack")).with("name", name)
}

/// Gives nothing for a stack that is being deleted, or has been.
pub fn read_stack(cloud: CloudId, query: &StackQuery) -> Call<Option<LiveStack>> {
    Provisioner.post(format!("/internal/credentials/{cloud}/stack"), query)
}

pub fn match_stack(request: &AdoptionRequest) -> Call<Adoption> {
    Provisioner.post("/internal/adoptions", request)
}

/// The names of the outputs that the provision gives otherwise than the stack does.
pub fn compare_outputs(id: ProvisionId, stack: &HeatStack) -> Call<Vec<String>> {
    Provisioner.post(format!("/internal/provisions/{id}/compare"), stack)
}

/// Takes the next step in making Heat let go.
pub fn release(id: ProvisionId, stack: &HeatStack) -> Call<ReleaseStep> {
    Provisioner.post(format!("/internal/provisions/{id}/release"), stack)
}

pub fn evaluate(id: ProvisionId, evaluation: &Evaluation) -> Call<Vec<Value>> {
    Provisioner.post(format!("/internal/provisions/{id}/values"), evaluation)
}

/// Gives nothing for a token that the cloud's Keystone does not accept.
pub fn validate_token(cloud: CloudId, token: &KeystoneToken) -> Call<Option<TokenHolder>> {
    Provisioner.post(format!("/internal/credentials/{cloud}/tokens"), token)
}

/// The catalog as the planner reads it.
pub fn internal_catalog(cloud: CloudId) -> Call<Catalog> {
    Provisioner.get(format!("/internal/credentials/{cloud}/catalog"))
}

pub fn access(id: ProvisionId) -> Call<ProvisionAccess> {
    Provisioner.post(format!("/internal/provisions/{id}/access"), &())
}

/// Each output by name, unmasked and with whether it is sensitive.
pub fn evaluated_outputs<Evaluated: DeserializeOwned>(id: ProvisionId) -> Call<Vec<(String, Evaluated)>> {
    Provisioner.get(format!("/internal/provisions/{id}/outputs"))
}
