//! Stored templates and their diagnostics.
