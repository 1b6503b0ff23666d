//! Signing in through an identity provider, and invitations.
