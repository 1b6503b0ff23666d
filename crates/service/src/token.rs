//! The two kinds of bearer token: signed JWTs, and API tokens that are stored as digests.

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use axum::http::{HeaderMap, header};
use chrono::{DateTime, Utc};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use shared_models::{OperationId, OwnerId, UserId};
use uuid::Uuid;

use crate::{Problem, Result};

/// What every API token starts with, so that secret scanners can recognise one.
pub const API_TOKEN_PREFIX: &str = "runnel_";

/// What is stored of an API token. Tokens are random and long, so a fast hash is enough.
pub fn digest(token: &str) -> Vec<u8> {
    Sha256::digest(token).to_vec()
}

/// The token in a request's `Authorization: Bearer` header.
pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

/// Whom a JWT stands for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Bearer {
    /// A user who has logged in.
    User { sub: UserId, generation: i32 },
    /// A service at work for one owner.
    Service {
        owner: OwnerId,
        actor: Option<UserId>,
        operation: Option<OperationId>,
        /// The name of the API token that the actor asked with.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        token_name: Option<String>,
    },
}

#[derive(Serialize, Deserialize)]
struct Claims {
    exp: i64,
    /// Makes two logins in one second differ, so that one can be ended without the other.
    jti: Option<Uuid>,
    #[serde(flatten)]
    bearer: Bearer,
}

/// A JWT that has been checked.
#[derive(Debug)]
pub struct Verified {
    pub bearer: Bearer,
    pub expires_at: DateTime<Utc>,
    /// Names this token. It covers only what is signed, so no other spelling of the signature changes it.
    pub digest: Vec<u8>,
}

/// The installation's Ed25519 key for JWTs.
pub struct SigningKey {
    private: EncodingKey,
    public: DecodingKey,
}

impl SigningKey {
    pub(crate) fn generate_pkcs8() -> anyhow::Result<Vec<u8>> {
        Ok(Ed25519KeyPair::generate()?.to_pkcs8()?.as_ref().to_vec())
    }

    pub(crate) fn from_pkcs8(der: &[u8]) -> anyhow::Result<Self> {
        let public = DecodingKey::from_ed_der(Ed25519KeyPair::from_pkcs8(der)?.public_key().as_ref());
        Ok(Self { private: EncodingKey::from_ed_der(der), public })
    }

    /// Makes a JWT.
    pub fn sign(&self, bearer: Bearer, expires_at: DateTime<Utc>) -> Result<String> {
        let claims = Claims { exp: expires_at.timestamp(), jti: Some(Uuid::new_v4()), bearer };
        jsonwebtoken::encode(&Header::new(Algorithm::EdDSA), &claims, &self.private).map_err(Problem::internal)
    }

    /// Checks a JWT's signature and expiry.
    pub fn verify(&self, token: &str) -> Result<Verified> {
        let mut validation = Validation::new(Algorithm::EdDSA);
        validation.leeway = 0;
        match jsonwebtoken::decode::<Claims>(token, &self.public, &validation) {
            Ok(data) => Ok(Verified {
                bearer: data.claims.bearer,
                expires_at: DateTime::from_timestamp(data.claims.exp, 0).unwrap_or_default(),
                digest: digest(token.rsplit_once('.').map_or(token, |(signed, _)| signed)),
            }),
            Err(error) if matches!(error.kind(), ErrorKind::ExpiredSignature) => {
                Err(Problem::unauthorized("the token has expired; log in again"))
            }
            Err(_) => Err(Problem::unauthorized("the token is not valid here")),
        }
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    #[test]
    fn a_token_is_good_only_until_it_expires_and_only_where_it_was_made() {
        let new_key = || SigningKey::from_pkcs8(&SigningKey::generate_pkcs8().unwrap()).unwrap();
        let (key, bearer) = (new_key(), Bearer::User { sub: UserId::generate(), generation: 3 });
        let token = key.sign(bearer.clone(), Utc::now() + TimeDelta::hours(1)).unwrap();
        assert_eq!(key.verify(&token).unwrap().bearer, bearer);
        assert!(new_key().verify(&token).is_err());
        let old = key.sign(bearer, Utc::now() - TimeDelta::seconds(2)).unwrap();
        assert!(key.verify(&old).unwrap_err().detail.contains("expired"));
    }
}
