//! What an offering asks for, and a launcher's answer, as a JSON list. An answer that is taken must be within bounds.
#![no_main]

use serde_json::{Map, Value};
use shared_models::{Ask, ParameterDescription};

// The file alone, since its crate would bring a web server and a database driver.
#[path = "../../../services/gateway/src/offerings/questions.rs"]
mod questions;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok((ask, default, answer)) = serde_json::from_slice::<(Ask, Option<Value>, Value)>(input) else { return };
    let Ok(question) = questions::question(&ask, &ParameterDescription::default(), default) else { return };
    let Ok(taken) = questions::answers(&[question], &Map::from_iter([(ask.name.clone(), answer)])) else { return };
    let taken = &taken[&ask.name];
    match ask.min.zip(ask.max) {
        Some((min, max)) => assert!((min..=max).contains(&taken.as_i64().unwrap())),
        None if ask.text => {
            let is_special = |c: char| c.is_control() || "$`'\"\\;&|<>(){}[]*?#:,=".contains(c);
            let text = taken.as_str().unwrap();
            assert!(!text.contains(is_special) && !text.starts_with('-') && !text.contains(" -"), "{text}");
        }
        None => assert!(ask.allowed.contains(taken)),
    }
});
