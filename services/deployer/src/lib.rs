//! Playbooks and deployments: the only user of SSH.
