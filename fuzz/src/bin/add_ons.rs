//! TOSCA templates with add-ons and links, in the Infrastructure Manager's dialect.
#![no_main]

const TYPES: &str = include_str!("../../../tests/fixtures/im/types.yaml");

libfuzzer_sys::fuzz_target!(|input: &[u8]| runnel_fuzz::read(&runnel_fuzz::bundle(input).with("types.yaml", TYPES)));
