//! One HTTP exchange: TLS, proxies, timeouts and the address guard. Nothing here is repeated.

use std::{
    error::Error as StdError,
    net::{IpAddr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use chrono::{DateTime, Utc};
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

use crate::{Class, CloudLogin, Error, Options};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Below Apache's five seconds: a POST on a connection that the server is closing has an unknown outcome.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);
const BODY_LIMIT: usize = 128 << 20;

/// Decides whether a host may be dialled, and if not, says why.
///
/// It is given the host as the URL spells it and each address that the host resolves to. A name comes first with
/// `None`, and is not looked up if that is refused.
pub type Guard = Arc<dyn Fn(&str, Option<IpAddr>) -> Result<(), String> + Send + Sync>;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Barred(String);

/// Checks the very addresses that are then dialled, so that a name cannot change its answer in between.
struct GuardedResolver(Guard);

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.0.clone();
        Box::pin(async move {
            // A SOCKS proxy's client sends even an address through here.
            guard(name.as_str(), name.as_str().trim_matches(['[', ']']).parse().ok()).map_err(Barred)?;
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            Ok(Box::new(permitted(&guard, name.as_str(), found).map_err(Barred)?.into_iter()) as Addrs)
        })
    }
}

/// The addresses that the guard lets through, or its objection if there are none.
fn permitted(guard: &Guard, host: &str, mut addresses: Vec<SocketAddr>) -> Result<Vec<SocketAddr>, String> {
    let mut objection = None;
    addresses.retain(|address| guard(host, Some(address.ip())).map_err(|reason| objection = Some(reason)).is_ok());
    objection.filter(|_| addresses.is_empty()).map_or(Ok(addresses), Err)
}

/// Checks a host that is written as an address, and so never reaches the resolver.
fn check_literal(guard: &Guard, url: &Url) -> Result<(), Error> {
    let address = match url.host() {
        Some(Host::Ipv4(address)) => IpAddr::V4(address),
        Some(Host::Ipv6(address)) => IpAddr::V6(address),
        // The host of a `socks5` URL is left as text, whatever it looks like.
        Some(Host::Domain(name)) => match name.parse() {
            Ok(address) => address,
            Err(_) => return Ok(()),
        },
        None => return Err(Error::refused("the URL names no host")),
    };
    guard(&address.to_string(), Some(address)).map_err(Error::refused)
}

/// A whole reply, of any status.
#[derive(Default)]
pub(crate) struct Reply {
    pub status: u16,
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
    guard: Guard,
    proxied: bool,
}

impl Transport {
    pub fn new(login: &CloudLogin, options: &Options) -> Result<Self, Error> {
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("runnel/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .no_proxy()
            .dns_resolver(GuardedResolver(options.guard.clone()))
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(options.timeout)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .tls_backend_preconfigured(crate::tls::config(login)?);
        if let Some(proxy) = &options.proxy {
            builder = builder.proxy(parse_proxy(proxy, &options.guard)?);
        }
        let http =
            builder.build().map_err(|error| Error::refused(format!("unusable TLS settings: {}", cause(&error))))?;
        Ok(Self { http, guard: options.guard.clone(), proxied: options.proxy.is_some() })
    }

    pub async fn exchange(&self, request: reqwest::RequestBuilder) -> Result<Reply, Error> {
        let request = request.build().map_err(|error| Error::refused(cause(&error)))?;
        self.check(request.url()).await?;
        let origin = request.url().origin().ascii_serialization();
        let mut response = self.http.execute(request).await.map_err(|error| failure(&origin, &error))?;
        let header = |name: &str| Some(response.headers().get(name)?.to_str().ok()?.to_owned());
        let mut reply = Reply {
            status: response.status().as_u16(),
            body: Vec::new(),
            request_id: header("x-openstack-request-id").or_else(|| header("x-compute-request-id")),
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

    async fn check(&self, url: &Url) -> Result<(), Error> {
        check_literal(&self.guard, url)?;
        let Some(name) = url.domain().filter(|_| self.proxied) else { return Ok(()) };
        (self.guard)(name, None).map_err(Error::refused)?;
        // The proxy picks the address, so every one that we can see has to pass.
        match tokio::time::timeout(CONNECT_TIMEOUT, tokio::net::lookup_host((name, 0))).await {
            Ok(Ok(mut found)) => found.try_for_each(|address| (self.guard)(name, Some(address.ip()))),
            _ => Ok(()),
        }
        .map_err(Error::refused)
    }
}

fn parse_proxy(text: &str, guard: &Guard) -> Result<reqwest::Proxy, Error> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "socks5" | "socks5h"));
    let url = url.ok_or_else(|| Error::refused("the proxy must be an http, https, socks5 or socks5h URL"))?;
    check_literal(guard, &url)?;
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

    fn loopback_only() -> Guard {
        Arc::new(|host, address| match address {
            Some(address) if address.is_loopback() => Ok(()),
            _ => Err(format!("{host} is barred")),
        })
    }

    #[test]
    fn barred_addresses_are_left_out_of_an_answer() {
        let (near, far) = ("127.0.0.1:0".parse().unwrap(), "192.0.2.1:0".parse().unwrap());
        assert_eq!(permitted(&loopback_only(), "a", vec![far, near]), Ok(vec![near]));
        assert_eq!(permitted(&loopback_only(), "a", vec![far]), Err("a is barred".into()));
    }

    #[test]
    fn every_spelling_of_an_address_meets_the_guard() {
        let check = |url: &str| check_literal(&loopback_only(), &url.parse().unwrap());
        for url in ["http://192.0.2.1", "http://3221225985/", "https://[2001:db8::1]", "socks5://192.0.2.1:1080"] {
            assert_eq!(check(url).unwrap_err().class, Class::Refused, "{url}");
        }
        assert_eq!(check("http://127.0.0.1:5000"), Ok(()));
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
