//! A typed client of Runnel's services.
//!
//! A [`Call`] says what to ask of which service, and what the reply is. A [`Client`] sends it: the command line
//! through the gateway's address, and a service straight to the other one.

pub mod deployer;
pub mod gateway;
pub mod planner;
pub mod provisioner;

use std::fmt::Display;
use std::marker::PhantomData;

pub use reqwest::Method;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shared_models::{Operation, OwnerId, Page};
use uuid::Uuid;

/// The largest page that a list gives.
const PAGE: usize = 1000;

/// The service that has a route.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Service {
    Gateway,
    Planner,
    Provisioner,
    Deployer,
}

/// What is sent. The body may hold secrets.
#[derive(Clone)]
pub struct Request {
    pub service: Service,
    pub method: Method,
    pub path: String,
    pub query: Vec<(String, String)>,
    pub body: Option<Value>,
}

/// A request whose reply is a `T`. A reply with no body reads as null.
#[must_use]
pub struct Call<T> {
    pub request: Request,
    reply: PhantomData<fn() -> T>,
}

impl<T> From<Request> for Call<T> {
    fn from(request: Request) -> Self {
        Self { request, reply: PhantomData }
    }
}

impl<T> Call<T> {
    /// Adds a parameter to the query string.
    pub fn with(mut self, name: &str, value: impl Display) -> Self {
        self.request.query.push((name.to_owned(), value.to_string()));
        self
    }
}

impl Service {
    fn call<T>(self, method: Method, path: String, body: Option<Value>) -> Call<T> {
        Request { service: self, method, path, query: Vec::new(), body }.into()
    }

    /// A GET of any path. The modules have a typed function for most.
    pub fn get<T>(self, path: impl Into<String>) -> Call<T> {
        self.call(Method::GET, path.into(), None)
    }

    pub fn post<T>(self, path: impl Into<String>, body: &impl Serialize) -> Call<T> {
        self.call(Method::POST, path.into(), Some(json!(body)))
    }

    pub fn put<T>(self, path: impl Into<String>, body: &impl Serialize) -> Call<T> {
        self.call(Method::PUT, path.into(), Some(json!(body)))
    }

    pub fn patch<T>(self, path: impl Into<String>, body: &impl Serialize) -> Call<T> {
        self.call(Method::PATCH, path.into(), Some(json!(body)))
    }

    pub fn delete<T>(self, path: impl Into<String>) -> Call<T> {
        self.call(Method::DELETE, path.into(), None)
    }
}

/// A way to the services, as someone.
pub trait Client: Sync {
    type Error: Send;

    fn call<T: DeserializeOwned + Send>(&self, call: Call<T>) -> impl Future<Output = Result<T, Self::Error>> + Send;

    /// Every page of a list.
    fn all<T: DeserializeOwned + Send>(
        &self,
        list: Call<Page<T>>,
    ) -> impl Future<Output = Result<Vec<T>, Self::Error>> + Send {
        async { Ok(self.first(list, usize::MAX).await?.items) }
    }

    /// A list as far as its first `limit` items.
    fn first<T: DeserializeOwned + Send>(
        &self,
        list: Call<Page<T>>,
        limit: usize,
    ) -> impl Future<Output = Result<Page<T>, Self::Error>> + Send {
        async move {
            let mut all = Page { items: Vec::new(), next: None };
            loop {
                let call = Call::from(list.request.clone()).with("limit", PAGE.min(limit - all.items.len()));
                let page: Page<T> =
                    self.call(all.next.iter().fold(call, |call, next| call.with("cursor", next))).await?;
                all.items.extend(page.items);
                all.next = page.next;
                if all.next.is_none() || all.items.len() >= limit {
                    return Ok(all);
                }
            }
        }
    }
}

/// The routes that every kind of stored object has.
pub struct Collection<Id, T> {
    service: Service,
    pub path: &'static str,
    item: PhantomData<fn(Id) -> T>,
}

impl<Id, T> Clone for Collection<Id, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Id, T> Copy for Collection<Id, T> {}

/// What objects of any kind have.
#[derive(Debug, Clone, Deserialize)]
pub struct Named {
    pub id: Uuid,
    pub owner: OwnerId,
    #[serde(default)]
    pub name: String,
}

impl<Id: Display, T> Collection<Id, T> {
    const fn new(service: Service, path: &'static str) -> Self {
        Self { service, path, item: PhantomData }
    }

    /// The same routes, for code that serves several kinds.
    pub const fn of_any_kind(self) -> Collection<Uuid, Named> {
        Collection::new(self.service, self.path)
    }

    /// The path of one object, with `rest` after it.
    fn at(self, id: Id, rest: &str) -> String {
        format!("{}/{id}{rest}", self.path)
    }

    pub fn list(self) -> Call<Page<T>> {
        self.service.get(self.path)
    }

    pub fn named(self, name: &str) -> Call<Page<T>> {
        self.list().with("name", name)
    }

    pub fn get(self, id: Id) -> Call<T> {
        self.service.get(self.at(id, ""))
    }

    /// Gives the operation, where deleting starts one.
    pub fn delete(self, id: Id) -> Call<Option<Operation>> {
        self.service.delete(self.at(id, ""))
    }
}
