//! The body of a request to Heat's API, as a create and then as a PATCH of that stack. A line with `#patch` parts them.
#![no_main]

use shared_models::PlanRequest;

use crate::definition::{Definition, merged_environment};

// The file alone, since its crate would bring a web server and a database driver. `error` and `Settings`
// stand in for what it takes from there.
#[path = "../../../crates/heat-api/src/definition.rs"]
mod definition;

mod error {
    use std::fmt::Display;

    pub type Result<T> = std::result::Result<T, Error>;

    pub struct Error;

    impl Error {
        pub fn bad_request(_: impl Display) -> Self {
            Self
        }

        pub fn invalid(_: impl Display) -> Self {
            Self
        }

        pub fn not_supported(_: impl Display) -> Self {
            Self
        }
    }
}

#[derive(Default)]
pub struct Settings {
    pub tags: Vec<String>,
    pub timeout_minutes: Option<u32>,
    pub rolls_back: bool,
}

fn check(request: &PlanRequest) {
    let bundle = request.template.as_ref().expect("a request has a template");
    assert!(bundle.files.contains_key(&bundle.entry), "the template is lost");
    drop(merged_environment(bundle, request.parameters.clone()));
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let mut definitions = input.split("\n#patch\n").map_while(|body| serde_json::from_str::<Definition>(body).ok());
    let Some(first) = definitions.next().filter(|first| first.stack_name.is_some()) else { return };
    drop(first.apply_to(&mut Settings::default()));
    let Ok(mut request) = first.whole() else { return };
    check(&request);
    for patch in definitions {
        let Ok(patched) = patch.over(request) else { return };
        check(&patched);
        request = patched;
    }
});
