//! Policies that change the size of a group.
