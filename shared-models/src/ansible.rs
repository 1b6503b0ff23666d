//! What Ansible reported.
