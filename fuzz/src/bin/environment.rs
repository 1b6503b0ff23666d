//! Heat environments, with the files that their registries name. The template stays the same.
#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let bundle = runnel_fuzz::bundle(format!("{}\n#file env.yaml\n{text}", runnel_fuzz::STACK).as_bytes());
    runnel_fuzz::read(&bundle);
});
