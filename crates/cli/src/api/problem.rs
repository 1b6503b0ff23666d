//! Failures that the CLI treats specially.

use std::fmt;

use shared_models::{Diagnostic, ProblemDocument, ProblemType};

/// A refusal, by the server or of a file.
#[derive(Debug)]
pub struct Refusal {
    /// As the server sent it, less its diagnostics.
    pub document: ProblemDocument,
    pub diagnostics: Vec<Diagnostic>,
    /// Whether the diagnostics have been printed with their source lines already.
    pub diagnostics_shown: bool,
}

impl Refusal {
    /// A refusal of the CLI's own, in the server's form.
    pub fn new(detail: String) -> Self {
        let title = "Unprocessable Entity".into();
        let document = ProblemDocument {
            kind: ProblemType::General,
            title,
            status: 422,
            detail,
            extensions: serde_json::Map::new(),
        };
        Self { document, diagnostics: Vec::new(), diagnostics_shown: false }
    }

    /// A refusal of a file, with the place of its fault.
    pub fn in_files(detail: String, fault: Diagnostic) -> Self {
        Self { diagnostics: vec![fault], ..Self::new(detail) }
    }

    pub(super) fn from_reply(url: &str, status: reqwest::StatusCode, body: &[u8]) -> Self {
        let mut document = serde_json::from_slice(body).unwrap_or_else(|_| ProblemDocument {
            kind: ProblemType::General,
            title: status.canonical_reason().unwrap_or_default().into(),
            status: status.as_u16(),
            detail: format!("{url} answered {status}, and not as Runnel does"),
            extensions: serde_json::Map::new(),
        });
        let diagnostics = document.extensions.remove("diagnostics").map(serde_json::from_value);
        Self { document, diagnostics: diagnostics.and_then(Result::ok).unwrap_or_default(), diagnostics_shown: false }
    }

    /// The HTTP status of an error, if it is a server's refusal.
    pub fn status_of(error: &anyhow::Error) -> Option<u16> {
        Some(error.downcast_ref::<Self>()?.document.status)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.document.detail)?;
        let mut unshown = self.diagnostics.iter().filter(|_| !self.diagnostics_shown);
        unshown.try_for_each(|diagnostic| write!(formatter, "\n{diagnostic}"))
    }
}

impl std::error::Error for Refusal {}

/// A wrong use of the command line that its parser cannot see. The exit status is 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);
