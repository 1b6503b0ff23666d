//! Playbooks and deployments.
