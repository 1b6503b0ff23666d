//! DRIP's plan documents: a level-0 document, with its level-1 documents as further files.
#![no_main]

use drip::plan::{Files, Plan, names_machines};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut bundle = runnel_fuzz::bundle(text.as_bytes());
    let as_text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
    let top = as_text(bundle.files.remove(&bundle.entry).unwrap());
    names_machines(&top).ok();
    let parts = bundle.files.into_iter().map(|(name, content)| (name, as_text(content))).collect();
    if let Ok(plan) = Plan::read(&Files { top, parts }) {
        drip::yaml::write(&plan.merged());
        plan.template(&Default::default()).ok();
    }
});
