//! `clouds.yaml`, with itself as the `secure.yaml` that is laid over it and as the file of profiles.
#![no_main]

use openstack::config::{Selection, Source, entries, import_selection};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let source = Source { name: "clouds.yaml", text };
    let Ok(names) = entries(source) else { return };
    let (entry, region) = (names.last().map(String::as_str), text.len().is_multiple_of(2).then_some("north"));
    let selection = Selection { secure: Some(source), profiles: Some(source), entry, region };
    if let Err(problem) = import_selection(source, selection) {
        assert!(!problem.message.is_empty());
    }
});
