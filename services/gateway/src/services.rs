//! The typed client's way to the services.
