//! What ran when, and what it cost.
