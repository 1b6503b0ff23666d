//! When a provision expires, and the hours that it keeps.
