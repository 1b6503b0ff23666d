//! One call's user, and the way to the services as that user.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use client::{Call, Client, Collection, Named};
use drip::v1::Owned;
use serde::de::DeserializeOwned;
use service::token::Bearer;
use service::{Access, Caller, Core, Problem, Result};
use shared_models::{Operation, OperationState, OwnedObject, OwnerId, Page};
use uuid::Uuid;

use crate::services::Services;

/// The user behind a call. Cheap to clone.
#[derive(Clone)]
pub struct Session {
    pub core: Core,
    pub caller: Caller,
    services: Services,
    notes: Arc<Mutex<Notes>>,
}

#[derive(Default)]
struct Notes {
    warnings: Vec<String>,
    owner_names: HashMap<OwnerId, String>,
}

/// Whose objects a list holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Own,
    /// The user's own or, for an admin, everyone's.
    Visible,
    /// Those of the user's teams too.
    Readable,
}

impl FromRequestParts<()> for Session {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Result<Self> {
        parts.extensions.get().cloned().ok_or_else(|| Problem::internal("a DRIP route is served without a login"))
    }
}

impl Client for Session {
    type Error = Problem;

    async fn call<T: DeserializeOwned + Send>(&self, call: Call<T>) -> Result<T> {
        self.services.call(call).await
    }
}

impl Session {
    pub fn new(core: Core, caller: Caller, bearer: Bearer) -> Self {
        Self { services: Services::new(&core, bearer), core, caller, notes: Arc::default() }
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a warning to the reply.
    pub fn warn(&self, warning: impl ToString) {
        self.notes().warnings.push(warning.to_string());
    }

    pub fn warnings(&self) -> Vec<String> {
        self.notes().warnings.clone()
    }

    pub fn require_admin(&self) -> Result<()> {
        if self.caller.is_admin() { Ok(()) } else { Err(Problem::forbidden("this takes the role ADMIN")) }
    }

    /// Whether the user may use this owner's objects, and have their secrets.
    pub fn acts_for(&self, owner: OwnerId) -> bool {
        self.caller.may(owner, Access::Act)
    }

    /// Whether a list of this scope asks the services for `all`.
    pub fn lists_all(&self, scope: Scope) -> bool {
        scope == Scope::Readable || scope == Scope::Visible && self.caller.is_admin()
    }

    /// Like [`Client::call`], with nothing in place of a 404.
    pub async fn find<T: DeserializeOwned + Send>(&self, call: Call<T>) -> Result<Option<T>> {
        found(self.call(call).await)
    }

    /// Makes a call that starts an operation, and [finishes](Self::finish) that.
    pub async fn run(&self, call: Call<Operation>) -> Result<Uuid> {
        self.finish(self.call(call).await?).await
    }

    /// Deletes an object, and waits for the operation if that starts one.
    pub async fn delete(&self, call: Call<Option<Operation>>) -> Result<()> {
        match self.call(call).await? {
            Some(operation) => self.finish(operation).await.map(drop),
            None => Ok(()),
        }
    }

    /// Every page of a list.
    pub async fn list<T: DeserializeOwned + Send>(&self, list: Call<Page<T>>, scope: Scope) -> Result<Vec<T>> {
        self.all(list.with("all", self.lists_all(scope))).await
    }

    /// One owner's objects of one name, oldest first.
    pub async fn named(&self, collection: Collection<Uuid, Named>, owner: OwnerId, name: &str) -> Result<Vec<Uuid>> {
        let all = self.list(collection.named(name), Scope::Readable).await?;
        Ok(all.into_iter().rev().filter(|object| object.owner == owner).map(|object| object.id).collect())
    }

    /// Waits for an operation to succeed, and gives the id of what it worked on. The operation has its own time
    /// limits, and outlives this call.
    async fn finish(&self, operation: Operation) -> Result<Uuid> {
        let (id, subject, kind) = (operation.object.id, operation.subject_id, operation.kind);
        let ended = self.core.stopping.run_until_cancelled(self.core.await_operation(id)).await;
        let stopping = || Problem::unavailable(format!("the server is stopping; the {kind} of {subject} goes on"));
        let ended = ended.ok_or_else(stopping)??;
        let reason = match ended.state {
            OperationState::Succeeded => return Ok(subject),
            OperationState::Cancelled => "was cancelled".to_owned(),
            _ => format!("failed: {}", ended.error.unwrap_or_default()),
        };
        Err(Problem::new(StatusCode::INTERNAL_SERVER_ERROR, format!("the {kind} of {subject} {reason}")))
    }

    /// An object's identity in DRIP's shape.
    pub async fn owned(&self, object: &OwnedObject<impl ToString + Sync>) -> Result<Owned> {
        let known = self.notes().owner_names.get(&object.owner).cloned();
        let name = match known {
            Some(name) => name,
            None => {
                let select = "SELECT username FROM users WHERE id = $1 UNION SELECT name FROM teams WHERE id = $1";
                let name = sqlx::query_scalar(select).bind(object.owner).fetch_optional(&self.core.db).await?;
                self.notes().owner_names.entry(object.owner).or_insert(name.unwrap_or_default()).clone()
            }
        };
        Ok(Owned::new(object, name))
    }
}

/// Nothing in place of a 404.
pub fn found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(problem) if problem.status == StatusCode::NOT_FOUND => Ok(None),
        other => other.map(Some),
    }
}
