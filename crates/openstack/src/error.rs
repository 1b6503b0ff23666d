//! Failures, classed by what the caller can do about them.

use std::fmt;

use serde_json::Value;

use crate::{Api, profile::NotFound, transport::Reply};

/// The longest text that is quoted from a reply.
const MESSAGE_LIMIT: usize = 600;

/// The kind of a refused login that a one-time passcode would mend.
pub(crate) const PASSCODE_REQUIRED: &str = "PasscodeRequired";

/// What kind of failure a call met.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// The service itself says that there is no such object.
    NotFound,
    /// Something holds the object or is changing it, which may pass.
    InUse,
    /// An equal or same-named object is already there.
    Exists,
    /// The project has none of something left.
    Quota,
    /// The request is wrong, and will be wrong again.
    Refused,
    /// The credentials are wrong, or policy forbids the call.
    Denied,
    /// The call was certainly not executed.
    Unreachable,
    /// The call may have been executed, or may still be.
    Unknown,
    /// The call was given up while it waited for its turn.
    Cancelled,
}

/// A failed call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error {
    pub class: Class,
    /// The HTTP status, where there was a reply.
    pub status: Option<u16>,
    /// Neutron's name for the error, such as `SubnetInUse`.
    pub kind: Option<String>,
    pub message: String,
    /// What the cloud's operator can look up in their logs.
    pub request_id: Option<String>,
}

impl Error {
    /// A failure that no reply stands behind.
    pub fn new(class: Class, message: impl Into<String>) -> Self {
        Self { class, status: None, kind: None, message: message.into(), request_id: None }
    }

    /// Whether the password was right, and the cloud asks for a one-time passcode beside it.
    pub fn needs_passcode(&self) -> bool {
        self.kind.as_deref() == Some(PASSCODE_REQUIRED)
    }

    pub(crate) fn refused(message: impl Into<String>) -> Self {
        Self::new(Class::Refused, message)
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(Class::Cancelled, "the call was cancelled")
    }

    /// Restates the failure of a step that precedes a call, such as the login, from the call's point of view: it was
    /// not sent, and nothing has been learned about its object.
    pub(crate) fn before_call(self, step: &str) -> Self {
        let class = match self.class {
            Class::Cancelled => return self,
            Class::Unknown | Class::Unreachable | Class::InUse => Class::Unreachable,
            Class::Denied => Class::Denied,
            Class::NotFound | Class::Exists | Class::Quota | Class::Refused => Class::Refused,
        };
        Self { class, message: format!("{step}: {}", self.message), ..self }
    }

    pub(crate) fn from_reply(api: Api, reply: &Reply) -> Self {
        let document = serde_json::from_slice::<Value>(&reply.body).unwrap_or_default();
        let fault = (api.profile().message)(&document).or_else(|| fault(&document, reply));
        let is_own = match api.profile().not_found {
            NotFound::Body => fault.is_some(),
            NotFound::Header(name) => reply.headers.contains_key(name),
            NotFound::Status => true,
        };
        let has_own_header = is_own && matches!(api.profile().not_found, NotFound::Header(_));
        let kind = fault.and(document["NeutronError"]["type"].as_str()).map(str::to_owned);
        // A user chooses the address, so anything may have answered, and its words are not for that user to read.
        let text = match fault {
            Some(text) => text.to_owned(),
            None if reply.request_id.is_some() || has_own_header => {
                without_markup(&String::from_utf8_lossy(&reply.body))
            }
            None => format!("the reply from the address of the {api} service is not OpenStack's"),
        };
        let mut message: String = text.trim().chars().take(MESSAGE_LIMIT).collect();
        if (300..400).contains(&reply.status) {
            message = format!("the {api} service answered with a redirect, and redirects are not followed");
        } else if message.is_empty() {
            message = format!("the {api} service gave no reason");
        }
        let class = match classify(reply.status, kind.as_deref(), &message) {
            // A gateway with no backend also answers 404. Believing it would forget a resource that still exists.
            Class::NotFound if !is_own => Class::Refused,
            class => class,
        };
        Self { class, status: Some(reply.status), kind, message, request_id: reply.request_id.clone() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)?;
        let details = [self.status.map(|status| format!("HTTP {status}")), self.kind.clone(), self.request_id.clone()];
        let details: Vec<_> = details.into_iter().flatten().collect();
        if details.is_empty() { Ok(()) } else { write!(formatter, " ({})", details.join(", ")) }
    }
}

impl std::error::Error for Error {}

/// The keys that Nova and Cinder wrap an error in.
const FAULT_NAMES: [&str; 11] = [
    "badMediaType",
    "badMethod",
    "badRequest",
    "computeFault",
    "conflictingRequest",
    "forbidden",
    "itemNotFound",
    "notImplemented",
    "overLimit",
    "serviceUnavailable",
    "unauthorized",
];

/// The message of an error body, if the reply has an OpenStack request id or the body has one service's very form.
fn fault<'a>(body: &'a Value, reply: &Reply) -> Option<&'a str> {
    let has_request_id = reply.request_id.is_some();
    let is_openstacks = |(name, inner): &(&String, &Value)| match name.as_str() {
        "NeutronError" => true,
        "error" => has_request_id || (inner["code"] == reply.status && inner["title"].is_string()),
        name => has_request_id || FAULT_NAMES.contains(&name),
    };
    let wrapped = body.as_object()?.iter().filter(is_openstacks).find_map(|(_, inner)| inner["message"].as_str());
    wrapped.or(body["NeutronError"].as_str()).or(body["message"].as_str().filter(|_| has_request_id))
}

fn without_markup(page: &str) -> String {
    let text = page.split('<').map(|part| part.split_once('>').map_or(part, |(_, after)| after));
    text.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
}

/// How services word a 403 for want of quota.
const OVER_QUOTA: [&str; 7] = [
    "quota exceeded",
    "exceeds quota",
    "limit exceeded",
    "maximum number of",
    "is over a limit for",
    "quota has been met",
    "quota reached",
];
/// How they word a 409 for an object that is there already.
const DUPLICATE: [&str; 6] = [
    "already exists",
    "duplicate",
    "another listener on",
    "another member on",
    "pool already has a",
    "listener already has a",
];

fn classify(status: u16, kind: Option<&str>, message: &str) -> Class {
    let message = message.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    match (status, kind) {
        (_, Some("OverQuota")) | (413, _) => Class::Quota,
        (_, Some("ExternalGatewayForFloatingIPNotFound" | "NoNetworkAvailable")) => Class::Refused,
        (403, _) if says(&OVER_QUOTA) => Class::Quota,
        (401 | 403, _) => Class::Denied,
        (404, _) => Class::NotFound,
        (409, Some("IpAddressInUse" | "MacAddressInUse" | "VlanIdInUse" | "TunnelIdInUse" | "FlatNetworkInUse")) => {
            Class::Refused
        }
        (409, Some(kind)) if kind.contains("InUse") => Class::InUse,
        (409, Some(kind)) if kind.ends_with("Exists") => Class::Exists,
        (409, Some(_)) => Class::Refused,
        (409, None) if says(&DUPLICATE) => Class::Exists,
        (409, None) if says(&["is locked", "ultiple possible networks"]) => Class::Refused,
        (409 | 412, _) => Class::InUse,
        (407 | 429, _) => Class::Unreachable,
        (408 | 500.., _) => Class::Unknown,
        _ => Class::Refused,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn error(api: Api, status: u16, body: impl ToString) -> Error {
        let request_id = Some("req-1".to_owned());
        Error::from_reply(api, &Reply { status, body: body.to_string().into(), request_id, ..Reply::default() })
    }

    #[test]
    fn neutron_errors_are_classed_by_type() {
        for (status, kind, class) in [
            (409, "SubnetInUse", Class::InUse),
            (409, "RouterInterfaceInUseByRoute", Class::InUse),
            (409, "SecurityGroupRuleExists", Class::Exists),
            (409, "OverQuota", Class::Quota),
            (409, "IpAddressInUse", Class::Refused),
            (409, "IpAddressGenerationFailure", Class::Refused),
            (404, "PortNotFound", Class::NotFound),
            (404, "ExternalGatewayForFloatingIPNotFound", Class::Refused),
            (503, "NoNetworkAvailable", Class::Refused),
            (500, "HTTPInternalServerError", Class::Unknown),
        ] {
            let body = json!({"NeutronError": {"type": kind, "message": "why"}});
            assert_eq!(error(Api::Network, status, body).class, class, "{kind}");
        }
    }

    #[test]
    fn nova_errors_are_classed_by_message() {
        for (status, message, class) in [
            (403, "Quota exceeded for cores: Requested 4", Class::Quota),
            (403, "Project 1 is over a limit for [Resource class:VCPU is over limit of 2]", Class::Quota),
            (403, "Policy doesn't allow it", Class::Denied),
            (409, "Key pair 'a' already exists.", Class::Exists),
            (409, "Instance 1 is locked", Class::Refused),
            (409, "Multiple possible networks found, use a Network ID to be more specific.", Class::Refused),
            (409, "Cannot 'resize' instance 1 while it is in task_state spawning", Class::InUse),
        ] {
            let error = error(Api::Compute, status, json!({"fault": {"message": message}}));
            assert_eq!(error.class, class, "{message}");
            assert_eq!(error.to_string(), format!("{message} (HTTP {status}, req-1)"));
        }
    }

    #[test]
    fn each_service_spells_its_errors_in_its_own_way() {
        let octavia = |text: &str| json!({"faultcode": "Client", "faultstring": text});
        for (api, status, body, class) in [
            (Api::LoadBalancer, 404, octavia("Pool 1 not found."), Class::NotFound),
            (Api::LoadBalancer, 404, json!({"code": 404, "description": "L7Policy 1 not found."}), Class::NotFound),
            (Api::LoadBalancer, 409, octavia("Load Balancer 1 is immutable and cannot be updated."), Class::InUse),
            (Api::LoadBalancer, 409, octavia("This pool already has a health monitor"), Class::Exists),
            (Api::LoadBalancer, 403, octavia("Quota has been met for resources: Pool"), Class::Quota),
            (Api::Dns, 404, json!({"code": 404, "type": "zone_not_found"}), Class::NotFound),
            (Api::Dns, 409, json!({"code": 409, "type": "duplicate_zone"}), Class::Exists),
            (Api::KeyManager, 404, json!({"code": 404, "description": "Secret not found."}), Class::NotFound),
            (Api::Alarming, 404, json!({"error_message": {"faultstring": "Alarm 1 not found"}}), Class::NotFound),
            (Api::ObjectStore, 404, json!("no backend"), Class::Refused),
        ] {
            assert_eq!(error(api, status, &body).class, class, "{body}");
        }
    }

    #[test]
    fn a_gateways_404_does_not_prove_absence() {
        let page = "<html><h1>404 Not Found</h1>\n<p>no backend</p></html>";
        let gateway = error(Api::Compute, 404, page);
        assert_eq!((gateway.class, gateway.message.as_str()), (Class::Refused, "404 Not Found no backend"));
        assert_eq!(error(Api::Image, 404, page).class, Class::NotFound);
    }

    fn without_request_id(status: u16, body: impl ToString) -> Error {
        Error::from_reply(Api::Compute, &Reply { status, body: body.to_string().into(), ..Reply::default() })
    }

    #[test]
    fn a_reply_that_is_not_openstacks_is_neither_quoted_nor_believed() {
        for body in [
            "<h1>private</h1>".to_owned(),
            json!({"message": "private"}).to_string(),
            json!({"error": {"code": 404, "message": "private"}}).to_string(),
            json!({"status": {"message": "private"}}).to_string(),
            json!({"NeutronError": {"type": "private"}}).to_string(),
        ] {
            let error = without_request_id(404, &body);
            let expected = "the reply from the address of the compute service is not OpenStack's (HTTP 404)";
            assert_eq!((error.class, error.to_string().as_str()), (Class::Refused, expected), "{body}");
        }
    }

    #[test]
    fn each_services_own_form_is_quoted_when_a_proxy_has_dropped_the_request_id() {
        for body in [
            json!({"itemNotFound": {"code": 404, "message": "why"}}),
            json!({"error": {"code": 404, "title": "Not Found", "message": "why"}}),
            json!({"NeutronError": {"type": "PortNotFound", "message": "why"}}),
        ] {
            let error = without_request_id(404, &body);
            assert_eq!((error.class, error.message.as_str()), (Class::NotFound, "why"), "{body}");
        }
    }

    #[test]
    fn a_failed_login_says_nothing_about_the_call() {
        assert_eq!(Error::new(Class::NotFound, "").before_call("login").class, Class::Refused);
        assert_eq!(Error::new(Class::Unknown, "").before_call("login").class, Class::Unreachable);
    }
}
