//! A thin OpenStack client.
