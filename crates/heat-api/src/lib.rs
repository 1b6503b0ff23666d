//! Heat's REST API, translated to Runnel's.
