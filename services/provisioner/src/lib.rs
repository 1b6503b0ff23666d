//! Credentials, key pairs and provisions: the only caller of OpenStack.
