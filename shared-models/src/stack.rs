//! A Heat stack as it is read for an import.
