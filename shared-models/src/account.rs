//! Users, teams and tokens.
