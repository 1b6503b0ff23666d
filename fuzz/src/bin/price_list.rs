//! Price lists. One that was read must come back the same from its JSON.
#![no_main]

// The file alone, since its crate would bring a web server and a database driver.
#[path = "../../../services/planner/src/price_file.rs"]
mod price_file;

libfuzzer_sys::fuzz_target!(|input: &[u8]| match price_file::read("prices.yaml", input) {
    Ok(prices) => assert_eq!(price_file::read("prices.json", &serde_json::to_vec(&prices).unwrap()).unwrap(), prices),
    Err(fault) => assert!(fault.to_string().starts_with("prices.yaml:"), "`{fault}` lacks a place"),
});
