//! An OpenID Connect provider that says whatever a test tells it to. `institution` has a real one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use rcgen::{KeyPair, PKCS_ED25519, SigningKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::{Client, Reply, Runnel, text};

pub struct Provider {
    pub issuer: String,
    state: Arc<Mutex<Shared>>,
    server: tokio::task::JoinHandle<()>,
}

struct Shared {
    key: KeyPair,
    /// The PKCE challenge and the ID token of each code that has not been used.
    codes: HashMap<String, (String, String)>,
}

fn new_key() -> KeyPair {
    KeyPair::generate_for(&PKCS_ED25519).unwrap()
}

fn pairs(query: &str) -> HashMap<String, String> {
    url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

async fn keys(State(state): State<Arc<Mutex<Shared>>>) -> Json<Value> {
    let public = BASE64.encode(state.lock().unwrap().key.public_key_raw());
    Json(json!({"keys": [{"kty": "OKP", "crv": "Ed25519", "use": "sig", "kid": public, "x": public}]}))
}

async fn token(State(state): State<Arc<Mutex<Shared>>>, form: String) -> (StatusCode, Json<Value>) {
    let form = pairs(&form);
    match state.lock().unwrap().codes.remove(&form["code"]) {
        Some((challenge, token)) if challenge == BASE64.encode(Sha256::digest(&form["code_verifier"])) => {
            (StatusCode::OK, Json(json!({"access_token": "unused", "token_type": "Bearer", "id_token": token})))
        }
        _ => (StatusCode::BAD_REQUEST, Json(json!({"error": "invalid_grant"}))),
    }
}

impl Provider {
    /// The provider, and a Runnel that trusts it and has these further settings.
    pub async fn start(settings: &[(&str, &str)]) -> (Self, Runnel) {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let issuer = format!("http://{}", listener.local_addr().unwrap());
        let document = Json(json!({
            "issuer": issuer,
            "authorization_endpoint": format!("{issuer}/authorize"),
            "token_endpoint": format!("{issuer}/token"),
            "jwks_uri": format!("{issuer}/keys"),
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["EdDSA"],
        }));
        let state = Arc::new(Mutex::new(Shared { key: new_key(), codes: HashMap::new() }));
        let closes = async |mut reply: axum::response::Response| {
            reply.headers_mut().insert("connection", "close".parse().unwrap());
            reply
        };
        let routes = Router::new()
            .route("/.well-known/openid-configuration", get(document))
            .route("/keys", get(keys))
            .route("/token", post(token))
            .layer(axum::middleware::map_response(closes))
            .with_state(state.clone());
        let server = tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
        let own = [("RUNNEL_OIDC_ISSUER", issuer.as_str()), ("RUNNEL_OIDC_CLIENT_ID", "runnel")];
        let runnel = Runnel::start_with(&[&own, settings].concat()).await;
        (Self { issuer, state, server }, runnel)
    }

    /// Begins a sign-in, has a person with these claims pass the provider, and returns what would finish it.
    pub async fn visit(&self, runnel: &Runnel, invitation: Option<&str>, claims: Value) -> Value {
        let begun = Client::new(&runnel.url).post("/v1/sign-ins", json!({"invitation": invitation})).await.ok();
        let asked = pairs(text(&begun, "url").split_once('?').unwrap().1);
        assert_eq!((&*asked["code_challenge_method"], &asked["redirect_uri"]), ("S256", &format!("{}/", runnel.url)));
        let now = chrono::Utc::now().timestamp();
        let mut all =
            json!({"iss": self.issuer, "aud": "runnel", "iat": now, "exp": now + 600, "nonce": asked["nonce"]});
        all.as_object_mut().unwrap().extend(claims.as_object().unwrap().clone());

        let (mut state, code) = (self.state.lock().unwrap(), uuid::Uuid::new_v4().to_string());
        let header = json!({"alg": "EdDSA", "kid": BASE64.encode(state.key.public_key_raw())});
        let signed = [header, all].map(|part| BASE64.encode(part.to_string())).join(".");
        let token = format!("{signed}.{}", BASE64.encode(state.key.sign(signed.as_bytes()).unwrap()));
        state.codes.insert(code.clone(), (asked["code_challenge"].clone(), token));
        json!({"secret": begun["secret"], "state": asked["state"], "code": code})
    }

    pub async fn sign_in(&self, runnel: &Runnel, invitation: Option<&str>, claims: Value) -> Reply {
        finish(runnel, self.visit(runnel, invitation, claims).await).await
    }

    pub fn rotate_key(&self) {
        self.state.lock().unwrap().key = new_key();
    }

    pub async fn stop(self) {
        self.server.abort();
        self.server.await.unwrap_err();
    }
}

pub async fn finish(runnel: &Runnel, answer: Value) -> Reply {
    Client::new(&runnel.url).post("/v1/sign-in-completions", answer).await
}
