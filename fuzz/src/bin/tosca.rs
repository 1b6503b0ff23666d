//! TOSCA templates and their imports.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| runnel_fuzz::read(&runnel_fuzz::bundle(input)));
