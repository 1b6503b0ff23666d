//! A simulated OpenStack with faults and latency.
