//! A REST client that speaks plain JSON, so that tests see what users see.

use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use sandbox::Sandbox;
use serde_json::{Value, json};

use super::{TIMEOUT, eventually, text};

/// A client of one address, with the headers of one user.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub url: String,
    headers: HeaderMap,
}

/// A whole reply. The body is `null` if it is not JSON.
#[derive(Debug)]
pub struct Reply {
    pub request: String,
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    pub body: Value,
}

impl Reply {
    /// The body of a success.
    #[track_caller]
    pub fn ok(self) -> Value {
        assert!((200..300).contains(&self.status), "{} answered {}: {}", self.request, self.status, self.text);
        self.body
    }

    /// The `detail` of a problem document with this status.
    #[track_caller]
    pub fn refused(self, status: u16) -> String {
        assert_eq!(self.status, status, "{} answered {}", self.request, self.text);
        assert_eq!(self.headers["content-type"], "application/problem+json", "{}", self.request);
        text(&self.body, "detail")
    }
}

impl Client {
    /// A client with no token.
    pub fn new(url: &str) -> Self {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(TIMEOUT).pool_max_idle_per_host(0);
        Self { http: http.build().unwrap(), url: url.to_owned(), headers: HeaderMap::new() }
    }

    pub fn with_token(&self, token: &str) -> Self {
        self.with_header("authorization", &format!("Bearer {token}"))
    }

    pub fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.insert(name, value.parse().unwrap());
        client
    }

    /// The same user at another address.
    pub fn at(&self, url: &str) -> Self {
        Self { url: url.to_owned(), ..self.clone() }
    }

    pub fn token(&self) -> &str {
        self.headers["authorization"].to_str().unwrap().trim_start_matches("Bearer ")
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).headers(self.headers.clone())
    }

    pub async fn send(&self, request: RequestBuilder) -> Reply {
        let request = request.build().unwrap();
        let line = format!("{} {}", request.method(), request.url());
        let response = self.http.execute(request).await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        Reply { request: line, status, headers, body: serde_json::from_str(&text).unwrap_or_default(), text }
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.send(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.send(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Reply {
        self.send(self.request(Method::PUT, path).json(&body)).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Reply {
        self.send(self.request(Method::PATCH, path).json(&body)).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        self.send(self.request(Method::DELETE, path)).await
    }

    /// POSTs, and returns the id of what was made.
    pub async fn create(&self, path: &str, body: Value) -> String {
        text(&self.post(path, body).await.ok(), "id")
    }

    /// Stores the sandbox's demo project as a cloud, and gives its id.
    pub async fn add_cloud(&self, name: &str, sandbox: &Sandbox) -> String {
        let file = json!({"text": sandbox.clouds_yaml(), "entry": "sandbox-demo"});
        self.create("/v1/credentials", json!({"name": name, "file": file})).await
    }

    /// The items of every page of a list.
    pub async fn list(&self, path: &str) -> Vec<Value> {
        let (mut items, mut cursor) = (Vec::new(), None);
        loop {
            let page = self.send(self.request(Method::GET, path).query(&[("cursor", &cursor)])).await.ok();
            items.extend(page["items"].as_array().unwrap().clone());
            cursor = page["next"].as_str().map(str::to_owned);
            if cursor.is_none() {
                return items;
            }
        }
    }

    /// An operation's events so far.
    pub async fn events(&self, operation: &Value) -> Vec<Value> {
        self.list(&format!("/v1/operations/{}/events", text(operation, "id"))).await
    }

    /// Waits for an operation to end in any way, and returns it.
    pub async fn finished(&self, operation: &Value) -> Value {
        let path = format!("/v1/operations/{}?waitSeconds=10", text(operation, "id"));
        eventually("the operation ends", async || {
            Some(self.get(&path).await.ok()).filter(|now| !now["finishedAt"].is_null())
        })
        .await
    }

    /// Waits for an operation to succeed, and returns it.
    pub async fn succeeded(&self, operation: &Value) -> Value {
        let operation = self.finished(operation).await;
        assert_eq!(operation["state"], "succeeded", "{operation:#}\n{:#}", Value::from(self.events(&operation).await));
        operation
    }
}
