//! Templates, price lists and plans.
