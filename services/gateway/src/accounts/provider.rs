//! The client of the OpenID Connect provider: the code flow with PKCE.
//!
//! The provider's document and keys are read for each step, so a rotated key needs no restart and no cache.

use std::sync::LazyLock;
use std::time::Duration;

use axum::http::{self, StatusCode};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use futures::future::BoxFuture;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreErrorResponseType, CoreGenderClaim,
    CoreProviderMetadata, CoreTokenResponse,
};
use openidconnect::{
    AdditionalClaims, AsyncHttpClient, AuthType, AuthorizationCode, ClaimsVerificationError, ClientId, ClientSecret,
    CsrfToken, DiscoveryError, EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IssuerUrl,
    Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RequestTokenError, Scope,
    SubjectIdentifier, TokenResponse, UserInfoClaims,
};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use service::{Core, Problem, Result};

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

/// A provider that has just answered.
pub struct Provider {
    client: Client,
    pub issuer: String,
    scopes: Vec<Scope>,
}

/// What ties the provider's answer to one request.
#[derive(Serialize, Deserialize)]
pub struct Challenge {
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

/// Whom the provider vouches for.
pub struct Identity {
    pub issuer: String,
    pub subject: String,
    pub claims: Map<String, Value>,
}

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    all: Map<String, Value>,
}

impl AdditionalClaims for OtherClaims {}

/// What to call the provider, if there is one.
pub fn name(core: &Core) -> Option<String> {
    let host = || Some(url::Url::parse(core.config.oidc.oidc_issuer.as_ref()?).ok()?.host_str()?.to_owned());
    core.config.oidc.oidc_name.clone().or_else(host)
}

impl Provider {
    pub async fn discover(core: &Core) -> Result<Self> {
        let config = &core.config.oidc;
        let (Some(issuer), Some(id)) = (config.oidc_issuer.clone(), config.oidc_client_id.clone()) else {
            return Err(Problem::conflict("this server has no identity provider; sign in with a password"));
        };
        let url = IssuerUrl::new(issuer.clone()).map_err(Problem::internal)?;
        let metadata = CoreProviderMetadata::discover_async(url, &Http).await.map_err(|error| match error {
            DiscoveryError::Validation(fault) => {
                bad_gateway(format!("names another issuer than RUNNEL_OIDC_ISSUER: {fault}"))
            }
            DiscoveryError::Parse(_) => failure("sent a document that is not OpenID Connect's", error),
            error => failure(UNREACHABLE, error),
        })?;
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic = methods.is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let secret = config.oidc_client_secret.as_ref().map(|secret| ClientSecret::new(secret.expose_secret().into()));
        let client = CoreClient::from_provider_metadata(metadata, ClientId::new(id), secret)
            .set_redirect_uri(RedirectUrl::new(format!("{}/", core.public_url())).map_err(Problem::internal)?)
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody });
        let scopes = config.oidc_scopes.split([',', ' ']).filter(|scope| !["", "openid"].contains(scope));
        Ok(Self { client, issuer, scopes: scopes.map(|scope| Scope::new(scope.into())).collect() })
    }

    /// Where to send a browser, the state that it will come back with, and what to keep until then.
    pub fn authorize(&self) -> (String, String, Challenge) {
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let request = self.client.authorize_url(
            CoreAuthenticationFlow::AuthorizationCode,
            CsrfToken::new_random,
            Nonce::new_random,
        );
        let (url, state, nonce) = request.add_scopes(self.scopes.clone()).set_pkce_challenge(challenge).url();
        (url.into(), state.into_secret(), Challenge { nonce, verifier })
    }

    /// Trades a code for the identity behind it.
    pub async fn identify(&self, code: String, Challenge { nonce, verifier }: Challenge) -> Result<Identity> {
        let request = self.client.exchange_code(AuthorizationCode::new(code));
        let request = request.map_err(|error| failure("has no token endpoint", error))?.set_pkce_verifier(verifier);
        let tokens = request.request_async(&Http).await.map_err(|error| match error {
            RequestTokenError::ServerResponse(refusal) if *refusal.error() == CoreErrorResponseType::InvalidGrant => {
                Problem::unauthorized(
                    "the identity provider refused the code, which has expired or been used; sign in again",
                )
            }
            RequestTokenError::ServerResponse(refusal) => {
                bad_gateway(format!("refused Runnel as its client ({})", refusal.error()))
            }
            // The parser's own message could quote a token.
            RequestTokenError::Parse(..) => bad_gateway("sent tokens that cannot be read"),
            error => failure(UNREACHABLE, error),
        })?;
        let id_token = tokens.id_token().ok_or_else(|| bad_gateway("sent no ID token"))?;
        let subject =
            id_token.claims(&self.client.id_token_verifier(), &nonce).map_err(invalid_token)?.subject().clone();

        // The library keeps only the standard claims, so the token that it has just checked is read once more.
        let payload = id_token.to_string().split('.').nth(1).and_then(|part| URL_SAFE_NO_PAD.decode(part).ok());
        let signed: Map<String, Value> = serde_json::from_slice(&payload.unwrap_or_default())?;
        let mut claims = self.user_info(&tokens, &subject).await?;
        // One source must not vouch for the other's address.
        if signed.contains_key("email") && signed.get("email") != claims.get("email") {
            claims.remove("email_verified");
        }
        claims.extend(signed);
        Ok(Identity { issuer: self.issuer.clone(), subject: subject.into(), claims })
    }

    /// Many providers give groups only here. Going on without them would take people out of their teams.
    async fn user_info(&self, tokens: &CoreTokenResponse, subject: &SubjectIdentifier) -> Result<Map<String, Value>> {
        let Ok(request) = self.client.user_info(tokens.access_token().clone(), Some(subject.clone())) else {
            return Ok(Map::new());
        };
        let claims: UserInfoClaims<OtherClaims, CoreGenderClaim> =
            request.request_async(&Http).await.map_err(|error| failure("did not give this person's claims", error))?;
        Ok(serde_json::from_value(serde_json::to_value(claims)?)?)
    }
}

const UNREACHABLE: &str = "cannot be reached; try again later";

/// Not a 503, which clients take for a restart of Runnel and repeat.
fn bad_gateway(fault: impl std::fmt::Display) -> Problem {
    Problem::new(StatusCode::BAD_GATEWAY, format!("the identity provider {fault}"))
}

fn failure(fault: &str, cause: impl std::error::Error + Send + Sync + 'static) -> Problem {
    tracing::warn!("the identity provider {fault}: {:#}", anyhow::Error::from(cause));
    bad_gateway(fault)
}

fn invalid_token(error: ClaimsVerificationError) -> Problem {
    let fault = match &error {
        ClaimsVerificationError::InvalidIssuer(_) => "is from another issuer",
        ClaimsVerificationError::InvalidAudience(_) => "is for another audience than Runnel",
        ClaimsVerificationError::InvalidNonce(_) => "has the nonce of another sign-in",
        ClaimsVerificationError::Expired(_) => "has expired",
        ClaimsVerificationError::SignatureVerification(_) => "is not signed with any of the provider's keys",
        _ => "is not valid",
    };
    tracing::warn!("an ID token was refused: {:#}", anyhow::Error::from(error));
    Problem::unauthorized(format!("the identity provider's token {fault}"))
}

/// The library's way to the network. It follows no redirect, which could carry the client's secret elsewhere.
struct Http;

static HTTP: LazyLock<reqwest::Result<reqwest::Client>> = LazyLock::new(|| {
    reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(Duration::from_secs(15)).build()
});

impl<'c> AsyncHttpClient<'c> for Http {
    type Error = std::io::Error;
    type Future = BoxFuture<'c, std::io::Result<HttpResponse>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let client = HTTP.as_ref().map_err(|error| std::io::Error::other(error.to_string()))?;
            let exchange = async {
                let reply = client.execute(request.try_into()?).await?;
                let (status, headers) = (reply.status(), reply.headers().clone());
                let mut response = http::Response::new(reply.bytes().await?.to_vec());
                (*response.status_mut(), *response.headers_mut()) = (status, headers);
                reqwest::Result::Ok(response)
            };
            exchange.await.map_err(std::io::Error::other)
        })
    }
}
