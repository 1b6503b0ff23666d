//! Resources, deferred expressions and the dependency graph behind every dialect.
