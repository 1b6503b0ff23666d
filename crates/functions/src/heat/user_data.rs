//! What a server is given at boot.
//!
//! A server whose user data changes is replaced, so an edit to the stock parts replaces every server that has them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::mime::{self, Part};
use super::{Type, python, yaml};
use crate::size;

/// Nova's limit, after base64 encoding.
const MAX_ENCODED: usize = 65_535;
const STOCK_CONFIG: &str = "output: {all: '| tee -a /var/log/cloud-init-output.log'}\n";
/// The subtype of the parts that `part_handler.py` saves for `cfn-init` and its kin.
const SAVED: &str = "x-cfninitdata";
/// The file in which a guest finds its resource's metadata.
const METADATA_FILE: &str = "cfn-init-data";

/// A server's `user_data_format`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UserDataFormat {
    Raw,
    CfnTools,
    SoftwareConfig,
}

pub(super) fn package(format: UserDataFormat, text: &Value, metadata: &Value, user: &Value) -> Result<Value, String> {
    let text = Type::String.property(text)?;
    let text = text.as_str().unwrap_or_default();
    let login = user.as_str().map(|user| format!("user: {user}\n")).unwrap_or_default();
    let mut parts = vec![
        Part::new(&(login + STOCK_CONFIG), "cloud-config", ""),
        Part::new(include_str!("guest/boothook.sh"), "boothook.sh", "cloud-boothook"),
        Part::new(include_str!("guest/part_handler.py"), "part-handler.py", ""),
    ];
    let metadata = metadata_part(metadata);
    let packaged = match format {
        UserDataFormat::Raw => text.to_owned(),
        UserDataFormat::CfnTools => {
            parts.push(Part::new(text, "cfn-userdata", SAVED));
            parts.push(Part::new(include_str!("guest/run_user_data.sh"), "loguserdata.sh", "x-shellscript"));
            parts.extend(metadata);
            // The tools expect both files. They name no server, since Runnel has none to poll.
            parts.push(Part::new("", "cfn-metadata-server", SAVED));
            parts.push(Part::new("[Boto]\ndebug = 0\ncfn_region_name = heat\n", "cfn-boto-cfg", SAVED));
            mime::write(&parts)
        }
        UserDataFormat::SoftwareConfig => {
            parts.extend(mime::read(text).unwrap_or_else(|| vec![Part::new(text, "", "")]));
            parts.extend(metadata);
            mime::write(&parts)
        }
    };
    match packaged.len().div_ceil(3) * 4 {
        encoded if encoded > MAX_ENCODED => {
            Err(format!("it takes {encoded} bytes encoded, and Nova allows {MAX_ENCODED}"))
        }
        _ => Ok(packaged.into()),
    }
}

fn metadata_part(metadata: &Value) -> Option<Part> {
    python::truthy(metadata).then(|| Part::new(&python::json(metadata), METADATA_FILE, SAVED))
}

/// Packaged user data with the resource's metadata added, as a server is given it at boot.
pub fn with_metadata(packaged: &str, metadata: &Value) -> String {
    metadata_part(metadata).and_then(|part| mime::append(packaged, &part)).unwrap_or_else(|| packaged.to_owned())
}

/// Whether two texts are the same packaged user data, but for the resource's metadata in either.
pub fn differ_only_in_metadata(one: &str, other: &str) -> bool {
    let name = format!("filename=\"{METADATA_FILE}\"");
    let own_parts = |message| {
        let mut sections = mime::sections(message)?;
        sections.retain(|(headers, _)| !(headers.contains(SAVED) && headers.ends_with(&name)));
        Some(sections)
    };
    own_parts(one).is_some_and(|parts| own_parts(other) == Some(parts))
}

pub(super) fn cloud_config(map: &Value) -> Result<Value, String> {
    // Each line of a text is indented to its depth.
    let lines = size::sum_over_text(map, |text| text.lines().count());
    size::check_result(lines * 2 * size::depth(map))?;
    Ok(format!("#cloud-config\n{}", yaml::write(&python::sorted(map))).into())
}

pub(super) fn multipart(items: &Value) -> Result<Value, String> {
    let mut parts = Vec::new();
    for item in items.as_array().into_iter().flatten() {
        let field = |name: &str| item.get(name).and_then(Value::as_str).unwrap_or_default();
        match field("type") {
            "multipart" if field("config").trim().is_empty() => {}
            "multipart" => parts.extend(
                mime::read(field("config")).ok_or("a part of type `multipart` must be a MIME message of text parts")?,
            ),
            _ => parts.push(Part::new(field("config"), field("filename"), field("subtype"))),
        }
        if parts.len() > mime::MAX_PARTS {
            return Err(format!("there are more than {} parts", mime::MAX_PARTS));
        }
    }
    Ok(mime::write(&parts).into())
}

pub(super) fn server_metadata(map: &Value) -> Result<Value, String> {
    let map = Type::Map.property(map)?;

    Ok(map.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), python::text_or_json(value))).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_part_that_is_said_to_be_multipart_and_is_not_is_refused() {
        assert!(multipart(&json!([{"type": "multipart", "config": "#!/bin/sh"}])).unwrap_err().contains("MIME"));
    }

    fn file_names(format: UserDataFormat, text: &str) -> Vec<String> {
        let message = package(format, &json!(text), &json!({"k": 1}), &Value::Null).unwrap();
        let names = message.as_str().unwrap().lines().filter_map(|line| line.split_once("; filename="));
        names.map(|(_, name)| name.trim_matches('"').to_owned()).collect()
    }

    #[test]
    fn each_format_has_its_parts_in_order() {
        let stock = "cloud-config boothook.sh part-handler.py";
        assert_eq!(
            file_names(UserDataFormat::CfnTools, "#!/bin/sh").join(" "),
            format!("{stock} cfn-userdata loguserdata.sh cfn-init-data cfn-metadata-server cfn-boto-cfg")
        );
        let own = mime::write(&[Part::new("a", "one.sh", "x-shellscript"), Part::new("b", "two.sh", "x-shellscript")]);
        assert_eq!(
            file_names(UserDataFormat::SoftwareConfig, &own).join(" "),
            format!("{stock} one.sh two.sh cfn-init-data")
        );
        assert_eq!(package(UserDataFormat::Raw, &json!("as is"), &json!({"k": 1}), &Value::Null), Ok(json!("as is")));
    }

    #[test]
    fn metadata_is_told_from_the_rest_of_the_user_data() {
        for format in [UserDataFormat::CfnTools, UserDataFormat::SoftwareConfig] {
            let packaged = |text: &str, metadata: Value| {
                package(format, &json!(text), &metadata, &Value::Null).unwrap().as_str().unwrap().to_owned()
            };
            let (bare, whole) = (packaged("one\r\n", Value::Null), packaged("one\r\n", json!({"k": 1})));
            let added = with_metadata(&bare, &json!({"k": 2}));
            assert!(added.contains("one\r\n"));
            assert_eq!(mime::read(&added).unwrap().last(), metadata_part(&json!({"k": 2})).as_ref());
            assert!(differ_only_in_metadata(&whole, &bare) && differ_only_in_metadata(&whole, &added));
            assert!(!differ_only_in_metadata(&whole, &packaged("one\n", json!({"k": 1}))));
        }
        assert!(!differ_only_in_metadata("#!/bin/sh\na", "#!/bin/sh\nb"));
    }

    #[test]
    fn what_nova_would_refuse_is_refused() {
        let raw = |length| package(UserDataFormat::Raw, &json!("x".repeat(length)), &Value::Null, &Value::Null);
        assert!(raw(49_149).is_ok());
        assert!(raw(49_150).unwrap_err().contains("Nova allows 65535"));
    }
}
