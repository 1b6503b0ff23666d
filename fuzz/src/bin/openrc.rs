//! openrc scripts.
#![no_main]

use openstack::config::{Source, import};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // The last line sees to it that the text is taken for a script.
    let text = &format!("{text}\nexport OS_IDENTITY_API_VERSION=3\n");
    if let Err(problem) = import(Source { name: "openrc", text }, None, None) {
        assert!(!problem.message.is_empty());
    }
});
