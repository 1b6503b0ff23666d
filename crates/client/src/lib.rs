//! A typed client of Runnel's services.
