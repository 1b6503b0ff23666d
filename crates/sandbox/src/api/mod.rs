//! Requests, replies and refusals, as the simulated services see them.

mod fields;
mod filter;
mod metadata;

use std::fmt;

use axum::http::HeaderMap;
use serde_json::{Value, json};

pub use self::fields::{Fields, among};
pub use self::filter::{matches_filter, matches_tags};
pub use self::metadata::{check_metadata, edited_metadata};

pub type Result<T = Reply> = std::result::Result<T, Failure>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Identity,
    Compute,
    Network,
    Volume,
    Image,
    LoadBalancer,
    Dns,
    ObjectStore,
    Share,
    KeyManager,
    Alarming,
}

impl Service {
    /// The service that a path segment stands for.
    pub fn named(segment: &str) -> Option<Self> {
        match segment {
            "identity" => Some(Self::Identity),
            "compute" => Some(Self::Compute),
            "network" => Some(Self::Network),
            "volume" => Some(Self::Volume),
            "image" => Some(Self::Image),
            "load-balancer" => Some(Self::LoadBalancer),
            "dns" => Some(Self::Dns),
            "object-store" => Some(Self::ObjectStore),
            "share" => Some(Self::Share),
            "key-manager" => Some(Self::KeyManager),
            "alarming" => Some(Self::Alarming),
            _ => None,
        }
    }
}

pub struct Request {
    pub method: String,
    pub path: String,
    pub query: Vec<(String, String)>,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Request {
    pub fn new(method: &str, path: &str, query: &str, headers: HeaderMap, body: Value) -> Self {
        let query = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        Self { method: method.into(), path: path.into(), query, headers, body }
    }

    /// The path's segments, decoded.
    pub fn segments(&self) -> Vec<String> {
        let decode = |segment: &str| {
            // These three are literal in a path, but not to the form decoder.
            let escaped = segment.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
            url::form_urlencoded::parse(escaped.as_bytes()).map(|(text, _)| text).collect()
        };
        self.path.split('/').filter(|segment| !segment.is_empty()).map(decode).collect()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Every value that the query gives for `name`.
    pub fn params(&self, name: &str) -> Vec<&str> {
        self.query.iter().filter(|(key, _)| key == name).map(|(_, value)| value.as_str()).collect()
    }

    pub fn param(&self, name: &str) -> Option<&str> {
        self.params(name).pop()
    }

    /// The object under `key` in the body.
    pub fn object(&self, key: &str) -> Result<&Value> {
        let object = self.body.get(key).filter(|object| object.is_object());
        object.ok_or_else(|| Failure::invalid(format!("'{key}' is a required property of the request body")))
    }

    /// The minor number of the microversion asked of `service`, which must lie between `oldest` and `newest`.
    pub fn microversion(&self, service: &str, major: &str, oldest: u32, newest: u32) -> Result<u32> {
        let standard = self.header("openstack-api-version").and_then(|value| value.strip_prefix(service));
        let legacy = self.header("x-openstack-nova-api-version").filter(|_| service == "compute");
        let asked = match standard.or(legacy).map(str::trim) {
            None => return Ok(oldest),
            Some("latest") => return Ok(newest),
            Some(asked) => asked,
        };
        let minor = asked.strip_prefix(major).and_then(|rest| rest.strip_prefix('.')?.parse().ok());
        minor.filter(|minor| (oldest..=newest).contains(minor)).ok_or_else(|| {
            let range = format!("Minimum is {major}.{oldest} and maximum is {major}.{newest}.");
            Failure::new(406, "NotAcceptable", format!("Version {asked} is not supported by the API. {range}"))
        })
    }
}

/// Who a token stands for.
#[derive(Debug, Clone, Default)]
pub struct Caller {
    pub user: String,
    /// Empty for an unscoped token.
    pub project: String,
    pub admin: bool,
}

impl Caller {
    pub fn require_admin(&self, rule: &str) -> Result<()> {
        let refusal =
            || Failure::new(403, "PolicyNotAuthorized", format!("Policy doesn't allow {rule} to be performed."));
        self.admin.then_some(()).ok_or_else(refusal)
    }

    /// Whether the caller may change the row.
    pub fn owns(&self, row: &Value) -> bool {
        self.admin || row.text("tenant_id") == self.project
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    /// Null for no body; a string is sent as plain text.
    pub body: Value,
}

impl Reply {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, headers: Vec::new(), body }
    }

    pub fn ok(body: Value) -> Self {
        Self::new(200, body)
    }

    pub fn empty(status: u16) -> Self {
        Self::new(status, Value::Null)
    }

    pub fn with_header(mut self, name: &str, value: String) -> Self {
        self.headers.push((name.to_owned(), value));
        self
    }
}

/// A refusal by the cloud.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    pub status: u16,
    /// Neutron's name for it, as `PortInUse`.
    pub kind: String,
    pub message: String,
}

impl Failure {
    pub(crate) fn new(status: u16, kind: impl Into<String>, message: impl Into<String>) -> Self {
        Self { status, kind: kind.into(), message: message.into() }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, "HTTPBadRequest", message)
    }

    pub(crate) fn conflict(kind: &str, message: impl Into<String>) -> Self {
        Self::new(409, kind, message)
    }

    /// `noun` is as in Neutron's type names: `SecurityGroup`.
    pub(crate) fn missing(noun: &str, id: &str) -> Self {
        Self::new(404, format!("{noun}NotFound"), format!("{noun} {id} could not be found."))
    }

    pub(crate) fn no_route() -> Self {
        Self::new(404, "HTTPNotFound", "The resource could not be found.")
    }

    /// The same complaint as a 400, for a missing thing that is named in a body.
    pub(crate) fn into_invalid(self) -> Self {
        Self { status: 400, ..self }
    }

    /// The refusal in the words of `service`.
    pub(crate) fn reply(self, service: Option<Service>) -> Reply {
        let Self { status, kind, message } = self;
        let title = axum::http::StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
        let body = match service {
            Some(service) if status == 401 || service == Service::Identity => {
                json!({"error": {"code": status, "title": title, "message": message}})
            }
            Some(Service::Network) => json!({"NeutronError": {"type": kind, "message": message, "detail": ""}}),
            Some(Service::LoadBalancer) => json!({"faultcode": "Client", "faultstring": message}),
            Some(Service::Alarming) => json!({"error_message": {"faultcode": "Client", "faultstring": message}}),
            Some(Service::Dns) => json!({"code": status, "type": kind, "message": message}),
            Some(Service::KeyManager) => json!({"code": status, "title": title, "description": message}),
            Some(Service::Compute | Service::Volume | Service::Share) => {
                let key = match status {
                    400 => "badRequest",
                    403 => "forbidden",
                    404 => "itemNotFound",
                    409 => "conflictingRequest",
                    413 => "overLimit",
                    _ => "computeFault",
                };
                json!({key: {"code": status, "message": message}})
            }
            _ => json!(format!("{status} {}\n\n{message}\n", title.unwrap_or_default())),
        };
        let reply = Reply::new(status, body);
        let reply =
            if service == Some(Service::ObjectStore) { reply.with_header("x-trans-id", "tx0".into()) } else { reply };
        if status == 413 { reply.with_header("retry-after", "0".into()) } else { reply }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} {}: {}", self.status, self.kind, self.message)
    }
}

impl std::error::Error for Failure {}
