//! Plans and price lists.
