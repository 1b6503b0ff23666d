//! Runnel's one address: accounts, operations and routing.
