//! One call: the request that it becomes, and the replies that answer it.

use reqwest::Method;
use serde_json::Value;

use super::Headers;
use crate::{
    Api, Class, Error,
    profile::Versions,
    transport::{Reply, Transport},
};

/// Whether a call may be sent again when nobody knows if it was executed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Repeat {
    Freely,
    Never,
}

pub(super) struct Call<'a> {
    pub method: Method,
    pub api: Api,
    pub url: String,
    pub body: &'a Value,
    pub headers: &'a Headers,
    pub microversion: u32,
    pub repeat: Repeat,
    /// Calls of one sort are expected to take about as long as each other.
    pub sort: String,
}

impl Call<'_> {
    /// Whether it is harmless to send the call again after this error.
    pub fn may_follow(&self, error: &Error) -> bool {
        error.class == Class::Unreachable || (error.class == Class::Unknown && self.repeat == Repeat::Freely)
    }

    /// A service's root lists its versions as 300 Multiple Choices. Anywhere else, that means a wrong URL.
    pub fn is_answered_by(&self, status: u16) -> bool {
        (200..300).contains(&status) || (status == 300 && self.url.ends_with('/'))
    }

    /// Whether a reply that is not JSON still answers the call. Swift lists nothing with a 204.
    pub fn is_acknowledged_by(&self, reply: &Reply) -> bool {
        match self.method {
            Method::GET => self.api == Api::ObjectStore && reply.status == 204,
            _ => is_bare(reply.status, &reply.body),
        }
    }

    pub fn request(&self, transport: &Transport, token: &str) -> reqwest::RequestBuilder {
        let request = transport.http.request(self.method.clone(), &self.url);
        let request = request.header("X-Auth-Token", token).header("Accept", "application/json");
        let request = match (self.api.profile().versions, self.microversion) {
            (Versions::Fixed(header, version), _) => request.header(header, version),
            (Versions::None, _) | (_, 0) => request,
            (Versions::Discovered { name, major, legacy }, minor) => {
                let request = request.header("OpenStack-API-Version", format!("{name} {major}.{minor}"));
                legacy.into_iter().fold(request, |request, header| request.header(header, format!("{major}.{minor}")))
            }
        };
        let request =
            self.headers.iter().fold(request, |request, (name, value)| request.header(name, value.as_bytes()));
        // A connection stays with one of Neutron's workers, and a write keeps that busy for seconds. A new one goes to a
        // worker that is free.
        let is_slow = self.api == Api::Network && !self.method.is_safe();
        let request = if is_slow { request.header("Connection", "close") } else { request };
        match self.body {
            // Swift refuses a write that does not state its length.
            Value::Null if matches!(self.method, Method::PUT | Method::POST) => request.header("Content-Length", "0"),
            Value::Null => request,
            body => request.json(body),
        }
    }
}

/// Whether a reply is a mere acknowledgement. Some services fill a 202 with a line of prose.
fn is_bare(status: u16, body: &[u8]) -> bool {
    body.trim_ascii().is_empty() || (status == 202 && !body.starts_with(b"{"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CloudLogin, Options};

    #[test]
    fn only_a_write_to_neutron_gives_up_its_connection() {
        let transport = Transport::new(&CloudLogin::default(), &Options::loopback()).unwrap();
        let closes = |(api, method)| {
            let (url, body, sort) = ("http://127.0.0.1/".to_owned(), &Value::Null, String::new());
            let call =
                Call { method, api, url, body, headers: &Headers::new(), microversion: 0, repeat: Repeat::Never, sort };
            call.request(&transport, "token")
                .build()
                .unwrap()
                .headers()
                .get("Connection")
                .is_some_and(|it| it == "close")
        };
        let writes = [Method::POST, Method::PUT, Method::DELETE];
        assert!(writes.clone().map(|method| (Api::Network, method)).into_iter().all(closes));
        assert!(!writes.map(|method| (Api::Compute, method)).into_iter().any(closes));
        assert!(!closes((Api::Network, Method::GET)));
    }
}
