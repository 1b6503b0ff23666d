//! `clouds.yaml`, with itself as the `secure.yaml` that is laid over it.
#![no_main]

use openstack::config::{Source, entries, import};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let source = Source { name: "clouds.yaml", text };
    let Ok(names) = entries(source) else { return };
    if let Err(problem) = import(source, Some(source), names.last().map(String::as_str)) {
        assert!(!problem.message.is_empty());
    }
});
