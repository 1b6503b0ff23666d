//! The cheapest machines that meet a deadline.
