//! Parameter files. What is read is also given to a template.
#![no_main]

use template::{Bundle, Options, parse_parameters};

libfuzzer_sys::fuzz_target!(|input: &[u8]| match parse_parameters("parameters.yaml", input) {
    Ok(parameters) => {
        let bundle = Bundle::new("main.yaml", runnel_fuzz::STACK);
        runnel_fuzz::read_with(&bundle, Options { parameters, ..Options::default() });
    }
    Err(fault) => assert!(!fault.message.is_empty() && fault.line > 0, "{fault:?} lacks a cause or a place"),
});
