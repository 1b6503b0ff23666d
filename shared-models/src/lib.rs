//! What Runnel's services exchange and store.
