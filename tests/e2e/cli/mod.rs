//! The command line, as users and their scripts meet it.

mod accounts;
mod offline;
mod provisions;
mod urls;
