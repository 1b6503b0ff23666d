//! The XML requests of DRIP's v0.0 API.
#![no_main]

use drip::plan::Files;
use drip::v0::{ConfScript, ConfUserKey, Configure, Deploy, Execute, Outcome, Plan, Register, Request, Upload};

fn read<T: Request>(xml: &str) -> Option<T> {
    T::read(xml).inspect_err(|error| assert!(!error.0.is_empty())).ok()
}

libfuzzer_sys::fuzz_target!(|xml: &str| {
    read::<Register>(xml);
    read::<Configure>(xml);
    read::<Plan>(xml);
    read::<ConfUserKey>(xml);
    read::<ConfScript>(xml);
    read::<Execute>(xml);
    read::<Deploy>(xml);
    if let Some(upload) = read::<Upload>(xml) {
        Outcome::new(upload.file.clone()).write();
        if let Ok(files) = Files::from_upload(upload.file) {
            drip::plan::Plan::read(&files).ok();
        }
    }
});
