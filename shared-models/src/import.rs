//! Taking a stack over from Heat.
