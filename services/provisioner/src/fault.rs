//! Why work on a resource stopped.

use axum::http::StatusCode;
use openstack::Class;
use service::Problem;

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// A failure, in words for the provision's owner.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub class: Class,
    pub message: String,
    /// The cloud's id for the request that failed.
    pub request_id: Option<String>,
    /// Our own database failed or the lease is lost, so the operation has to be taken up again rather than ended.
    pub interrupted: bool,
}

impl Fault {
    pub fn new(class: Class, message: impl Into<String>) -> Self {
        Self { class, message: message.into(), request_id: None, interrupted: false }
    }

    /// Something that trying again will not mend.
    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(Class::Refused, message)
    }

    /// Something that may pass once a holder has gone.
    pub fn in_use(message: impl Into<String>) -> Self {
        Self::new(Class::InUse, message)
    }

    pub fn cancelled() -> Self {
        Self::new(Class::Cancelled, "cancelled")
    }

    pub fn interrupted(cause: impl std::fmt::Display) -> Self {
        Self { interrupted: true, ..Self::refused(cause.to_string()) }
    }

    /// Says what the failure is about.
    #[must_use]
    pub fn about(self, subject: impl std::fmt::Display) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}

impl From<openstack::Error> for Fault {
    fn from(error: openstack::Error) -> Self {
        let message = if error.class == Class::Quota { format!("over quota: {error}") } else { error.to_string() };
        Self { class: error.class, message, request_id: error.request_id, interrupted: false }
    }
}

impl From<sqlx::Error> for Fault {
    fn from(error: sqlx::Error) -> Self {
        Self::interrupted(error)
    }
}

/// For calls where "there is no such thing" is an answer.
pub trait OrGone<T> {
    fn or_gone(self) -> Result<Option<T>>;
}

impl<T, E: Into<Fault>> OrGone<T> for Result<T, E> {
    fn or_gone(self) -> Result<Option<T>> {
        match self.map_err(Into::into) {
            Err(fault) if fault.class == Class::NotFound => Ok(None),
            result => result.map(Some),
        }
    }
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        Self { interrupted: problem.status == StatusCode::SERVICE_UNAVAILABLE, ..Self::refused(problem.detail) }
    }
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        Problem::from(error).into()
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        match fault.class {
            _ if fault.interrupted => Self::unavailable(fault.message),
            Class::Unreachable | Class::Unknown => Self::new(StatusCode::BAD_GATEWAY, fault.message),
            _ => Self::invalid(fault.message),
        }
    }
}
