//! Stopping, shelving and starting machines.
