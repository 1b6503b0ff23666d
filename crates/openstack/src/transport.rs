//! One HTTP exchange: TLS, proxies, timeouts and the address guard. Nothing here is repeated.

use std::{error::Error as StdError, time::Duration};

use chrono::{DateTime, Utc};
use url::Url;

use crate::{Barred, Class, CloudLogin, Error, Options, guard::GuardedResolver};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Below Apache's five seconds: a POST on a connection that the server is closing has an unknown outcome.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);
const BODY_LIMIT: usize = 128 << 20;

/// A whole reply, of any status.
#[derive(Default)]
pub(crate) struct Reply {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub body: Vec<u8>,
    pub request_id: Option<String>,
    pub retry_after: Option<Duration>,
    pub subject_token: Option<String>,
}

impl Reply {
    /// Whether the cloud turned the request away unexecuted, to slow us down. Cinder's quota refusal is also a 413, but
    /// with no delay.
    pub fn is_throttled(&self) -> bool {
        self.status == 429 || (self.status == 413 && self.retry_after.is_some_and(|delay| !delay.is_zero()))
    }
}

pub(crate) struct Transport {
    pub http: reqwest::Client,
    resolver: GuardedResolver,
    proxied: bool,
}

impl Transport {
    pub fn new(login: &CloudLogin, options: &Options) -> Result<Self, Error> {
        let resolver = GuardedResolver::new(options.guard.clone());
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("runnel/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .no_proxy()
            .dns_resolver(resolver.clone())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(options.timeout)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .tls_backend_preconfigured(crate::tls::config(login)?);
        if let Some(proxy) = &options.proxy {
            builder = builder.proxy(parse_proxy(proxy, &resolver)?);
        }
        let http =
            builder.build().map_err(|error| Error::refused(format!("unusable TLS settings: {}", cause(&error))))?;
        Ok(Self { http, resolver, proxied: options.proxy.is_some() })
    }

    pub async fn exchange(&self, request: reqwest::RequestBuilder) -> Result<Reply, Error> {
        let request = request.build().map_err(|error| Error::refused(cause(&error)))?;
        let url = request.url();
        let verdict = if self.proxied { self.resolver.admit_for_proxy(url).await } else { self.resolver.admit(url) };
        verdict.map_err(|barred| Error::refused(barred.to_string()))?;
        let origin = request.url().origin().ascii_serialization();
        let mut response = self.http.execute(request).await.map_err(|error| failure(&origin, &error))?;
        let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let mut reply = Reply {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            body: Vec::new(),
            request_id: header("x-openstack-request-id")
                .or_else(|| header("x-compute-request-id"))
                .filter(|id| is_request_id(id)),
            retry_after: header("retry-after").and_then(|text| delay(&text, Utc::now())),
            subject_token: header("x-subject-token"),
        };
        while let Some(chunk) = response.chunk().await.map_err(|error| failure(&origin, &error))? {
            if reply.body.len() + chunk.len() > BODY_LIMIT {
                return Err(Error::new(Class::Unknown, format!("the reply of {origin} is too large")));
            }
            reply.body.extend_from_slice(&chunk);
        }
        Ok(reply)
    }
}

fn parse_proxy(text: &str, resolver: &GuardedResolver) -> Result<reqwest::Proxy, Error> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "socks5" | "socks5h"));
    let mut url = url.ok_or_else(|| Error::refused("the proxy must be an http, https, socks5 or socks5h URL"))?;
    // The host of a `socks5` URL is left as it was written. The guard must see the same host as the HTTP client.
    let host = url::Host::parse(url.host_str().unwrap_or_default()).ok();
    let normalised = host.and_then(|host| url.set_host(Some(&host.to_string())).ok());
    normalised.ok_or_else(|| Error::refused("the proxy's URL names no host"))?;
    resolver.admit(&url).map_err(|barred| Error::refused(barred.to_string()))?;
    reqwest::Proxy::all(url).map_err(|error| Error::refused(format!("unusable proxy: {}", cause(&error))))
}

fn causes<'a>(error: &'a reqwest::Error) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error as &dyn StdError), |&error| error.source())
}

fn cause(error: &reqwest::Error) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

fn failure(origin: &str, error: &reqwest::Error) -> Error {
    if let Some(barred) = causes(error).find_map(|cause| cause.downcast_ref::<Barred>()) {
        return Error::refused(barred.to_string());
    }
    let cause = cause(error);
    if cause.contains("CertificateRequired") {
        Error::refused(format!("{origin} asks for a client certificate; name it with `cert` and `key` in clouds.yaml"))
    } else if !error.is_connect() {
        Error::new(Class::Unknown, format!("no reply from {origin}: {cause}"))
    } else if cause.contains("invalid peer certificate") {
        Error::refused(format!(
            "the certificate of {origin} is not trusted ({cause}). If the cloud has a private certificate authority, \
             name its PEM file with `cacert` in clouds.yaml or OS_CACERT in the openrc"
        ))
    } else {
        Error::new(Class::Unreachable, format!("cannot connect to {origin}: {cause}"))
    }
}

/// OpenStack's request ids are `req-` and a UUID.
fn is_request_id(text: &str) -> bool {
    let is_uuid = |rest: &str| rest.len() == 36 && rest.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    text.strip_prefix("req-").is_some_and(is_uuid)
}

/// Reads a `Retry-After`, which is seconds or a date.
fn delay(text: &str, now: DateTime<Utc>) -> Option<Duration> {
    match text.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => (DateTime::parse_from_rfc2822(text).ok()?.to_utc() - now).to_std().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_meets_the_guard_however_its_address_is_spelt() {
        let resolver = GuardedResolver::new(Options::loopback().guard);
        assert!(parse_proxy("socks5://2130706433:1080", &resolver).is_ok());
        for proxy in ["socks5://3221225985:1080", "socks5h://192.0.2.1", "http://192.0.2.1:3128"] {
            assert_eq!(parse_proxy(proxy, &resolver).unwrap_err().message, "192.0.2.1 is not on this machine");
        }
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2026-01-01T00:00:00Z".parse().unwrap();
        assert_eq!(delay("2", now), Some(Duration::from_secs(2)));
        assert_eq!(delay("Thu, 01 Jan 2026 00:00:30 GMT", now), Some(Duration::from_secs(30)));
        assert_eq!(delay("-1", now), None);
        assert_eq!(delay("soon", now), None);
    }
}
