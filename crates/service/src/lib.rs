//! What every Runnel service needs.
