//! One signed request to one address, as Standard Webhooks specifies it.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use chrono::Utc;
use serde::{Deserialize, Serialize};
use service::{HostGuard, HostRefused, Problem, Result};
use url::Url;

pub const TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_URL: usize = 2048;

/// A webhook's secrets. It is stored sealed.
#[derive(Serialize, Deserialize)]
pub struct Endpoint {
    url: Url,
    key: Vec<u8>,
}

impl Endpoint {
    /// An endpoint with a new key. No message quotes the address, which may be a secret.
    pub fn new(url: &str) -> Result<Self> {
        if url.len() > LONGEST_URL {
            return Err(Problem::invalid(format!("a webhook's URL may have at most {LONGEST_URL} characters")));
        }
        let url =
            Url::parse(url).map_err(|error| Problem::invalid(format!("the webhook's URL is not one: {error}")))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(Problem::invalid("a webhook's URL must begin with https:// or http://"));
        }
        Ok(Self { url, key: rand::random::<[u8; 32]>().into() })
    }

    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// The key as receivers' libraries take it.
    pub fn secret(&self) -> String {
        format!("whsec_{}", BASE64.encode(&self.key))
    }

    /// The addresses of its host that the operator allows.
    pub async fn addresses(&self, guard: &HostGuard) -> Result<Vec<SocketAddr>, HostRefused> {
        let host = self.url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        guard.resolve(host, self.url.port_or_known_default().unwrap_or_default()).await
    }

    fn signature(&self, id: &str, timestamp: i64, body: &str) -> String {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &self.key);
        format!("v1,{}", BASE64.encode(hmac::sign(&key, format!("{id}.{timestamp}.{body}").as_bytes())))
    }

    /// Dials only the addresses that were checked, follows no redirect, and reads nothing of the reply but its status.
    pub async fn send(&self, guard: &HostGuard, id: &str, body: String) -> anyhow::Result<()> {
        let addresses = self.addresses(guard).await?;
        let mut client = reqwest::Client::builder()
            .user_agent(concat!("runnel/", env!("CARGO_PKG_VERSION")))
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .resolve_to_addrs(self.url.host_str().unwrap_or_default(), &addresses);
        if self.url.scheme() == "http" {
            // Loading the system's certificates takes time and memory, which plain HTTP has no use for.
            client = client.tls_certs_only([]);
        }
        let timestamp = Utc::now().timestamp();
        let request = (client.build()?.post(self.url.clone()))
            .header("content-type", "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", self.signature(id, timestamp, &body))
            .body(body);
        let reply = request.send().await.map_err(|error| {
            anyhow!("cannot reach {}: {}", self.origin(), anyhow::Error::from(error.without_url()).root_cause())
        })?;
        ensure!(reply.status().is_success(), "{} answered {}", self.origin(), reply.status());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_is_that_of_the_standards_example() {
        let key = BASE64.decode("MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw").unwrap();
        let endpoint = Endpoint { key, ..Endpoint::new("https://example.org").unwrap() };
        let signature = endpoint.signature("msg_p5jXN8AQM9LWM0D4loKWxJek", 1_614_265_330, r#"{"test": 2432232314}"#);
        assert_eq!(signature, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
    }
}
