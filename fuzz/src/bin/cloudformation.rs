//! CloudFormation templates, read and converted. The dialects differ only in their seeds.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| runnel_fuzz::read_and_convert(input));
