//! Heat's functions, and the conversions and packaging that its resource types apply to their properties.
//!
//! A function that takes a list of arguments in a template takes the same list here.

mod collection;
mod mime;
pub mod python;
mod text;
mod types;
mod url;
mod user_data;
pub mod yaml;

use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use text::Strictness;
pub use types::Type;
pub use user_data::{UserDataFormat, differ_only_in_metadata, with_metadata};

use crate::size;

/// The most text that one call may be given. Escaping can make six bytes of one before the result is measured.
const MAX_ARGUMENT_TEXT: usize = 8 << 20;
/// The most bytes that one call may search for placeholders, each of which takes a pass over the text.
const MAX_SEARCHED: usize = 1 << 28;

/// A function of Heat's.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Function {
    Select,
    /// `Fn::Join`, which also takes numbers as AWS does.
    Join,
    /// `list_join`; with `json`, it takes several lists and writes maps and lists as JSON.
    ListJoin {
        json: bool,
    },
    Split,
    StrSplit,
    /// `[placeholders, template]`.
    Replace(Strictness),
    Base64,
    /// `[mappings, name, key, key]`.
    FindInMap,
    MemberListToMap,
    /// `[value, step...]`, as `get_param` follows a path.
    ParameterPath,
    /// `[value, step...]`, as `get_attr` follows a path.
    AttributePath,
    /// `[list of maps]`.
    MapMerge,
    /// `[[map, replacements]]`.
    MapReplace,
    /// `[for_each, template]`.
    Repeat {
        over_maps: bool,
        permutations: bool,
    },
    /// `[value, placeholder, text]`: replaces the placeholder in every string, and with `keys` in map keys too.
    Substitute {
        keys: bool,
    },
    /// `[[algorithm, text]]`.
    Digest,
    Filter,
    /// `[map of parts]`.
    MakeUrl,
    /// `[list of lists]`.
    ListConcat {
        unique: bool,
    },
    Contains,
    Equals,
    /// `[value]`, converted as a property of this type is.
    Property(Type),
    /// `[value]`, converted as a parameter of this type is.
    Parameter(Type),
    /// `[value]`, converted as a nested template's property is on the way to its parameter.
    Argument(Type),
    /// `[map]`, with each value as the text that Nova stores.
    ServerMetadata,
    /// `[map]`, as a `#cloud-config` document.
    CloudConfig,
    /// `[list of {config, filename, type, subtype}]`, as one MIME message.
    Multipart,
    /// `[text, metadata, login user or null]`, packaged for cloud-init.
    UserData(UserDataFormat),
}

impl Function {
    /// The name that a template's author knows it by.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Select => "Fn::Select",
            Self::Join => "Fn::Join",
            Self::ListJoin { .. } => "list_join",
            Self::Split => "Fn::Split",
            Self::StrSplit => "str_split",
            Self::Replace(strictness) => strictness.name(),
            Self::Base64 => "Fn::Base64",
            Self::FindInMap => "Fn::FindInMap",
            Self::MemberListToMap => "Fn::MemberListToMap",
            Self::ParameterPath => "get_param",
            Self::AttributePath => "get_attr",
            Self::MapMerge => "map_merge",
            Self::MapReplace => "map_replace",
            Self::Repeat { .. } | Self::Substitute { keys: true } => "repeat",
            Self::Substitute { keys: false } => "index_var",
            Self::Digest => "digest",
            Self::Filter => "filter",
            Self::MakeUrl => "make_url",
            Self::ListConcat { unique: false } => "list_concat",
            Self::ListConcat { unique: true } => "list_concat_unique",
            Self::Contains => "contains",
            Self::Equals => "equals",
            Self::Property(_) | Self::Argument(_) => "property",
            Self::Parameter(_) => "parameter",
            Self::ServerMetadata => "metadata",
            Self::CloudConfig => "cloud_config",
            Self::Multipart => "parts",
            Self::UserData(_) => "user data",
        }
    }

    /// The result, or the reason why the arguments are refused.
    pub fn apply(&self, arguments: Vec<Value>) -> Result<Value, String> {
        let text: usize = arguments.iter().map(|argument| size::sum_over_text(argument, str::len)).sum();
        if text > MAX_ARGUMENT_TEXT {
            return Err(format!("its arguments are larger than the limit of {} MiB of text", MAX_ARGUMENT_TEXT >> 20));
        }
        match (*self, arguments.as_slice()) {
            (Self::Select, [index, collection]) => collection::select(index, collection),
            (Self::Join, [delimiter, list]) => text::join(delimiter, list, text::Items::TextOrNumbers),
            (Self::ListJoin { json: false }, [delimiter, list]) => text::join(delimiter, list, text::Items::Text),
            (Self::ListJoin { json: true }, [delimiter, lists @ ..]) => text::join_many(delimiter, lists),
            (Self::Split, [delimiter, source]) => text::split(delimiter, source),
            (Self::StrSplit, [delimiter, source, rest @ ..]) => text::str_split(delimiter, source, rest.first()),
            (Self::Replace(strictness), [placeholders, template]) => text::replace(placeholders, template, strictness),
            (Self::Base64, [value]) => string(value, "its argument").map(Value::from),
            (Self::FindInMap, [mappings, keys @ ..]) => collection::find_in_map(mappings, keys),
            (Self::MemberListToMap, [key, value, list]) => collection::member_list_to_map(key, value, list),
            (Self::ParameterPath, [value, steps @ ..]) => {
                Ok(collection::follow(value, steps, collection::Index::NumberOrText).unwrap_or("".into()))
            }
            (Self::AttributePath, [value, steps @ ..]) => {
                Ok(collection::follow(value, steps, collection::Index::Number).unwrap_or_default())
            }
            (Self::MapMerge, [maps]) => collection::map_merge(maps),
            (Self::MapReplace, [arguments]) => collection::map_replace(arguments),
            (Self::Repeat { over_maps, permutations }, [for_each, template]) => {
                collection::repeat(for_each, template, over_maps, permutations)
            }
            (Self::Substitute { keys }, [value, placeholder, text]) => {
                collection::substitute(value, &[(string(placeholder, "the placeholder")?, text)], keys, &mut 0)
            }
            (Self::Digest, [arguments]) => text::digest(arguments),
            (Self::Filter, [unwanted, list]) => collection::filter(unwanted, list),
            (Self::MakeUrl, [parts]) => url::make(parts),
            (Self::ListConcat { unique }, [lists]) => collection::concat(lists, unique),
            (Self::Contains, [value, sequence]) => collection::contains(value, sequence),
            (Self::Equals, [left, right]) => Ok(python::equal(left, right).into()),
            (Self::Property(wanted), [value]) => wanted.property(value),
            (Self::Parameter(wanted), [value]) => wanted.parameter(value),
            (Self::Argument(wanted), [value]) => wanted.argument(value),
            (Self::ServerMetadata, [map]) => user_data::server_metadata(map),
            (Self::CloudConfig, [map]) => user_data::cloud_config(map),
            (Self::Multipart, [parts]) => user_data::multipart(parts),
            (Self::UserData(format), [text, metadata, user]) => user_data::package(format, text, metadata, user),
            _ => Err(format!("cannot take {} arguments", arguments.len())),
        }
    }
}

/// What sort of value this is, for a message.
pub fn describe(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(number) if number.is_f64() => "a decimal number",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}

fn expected(what: &str, wanted: &str, found: &Value) -> String {
    format!("{what} must be {wanted}, not {}", describe(found))
}

fn string<'a>(value: &'a Value, what: &str) -> Result<&'a str, String> {
    value.as_str().ok_or_else(|| expected(what, "a string", value))
}

fn check_search(placeholders: usize, bytes: usize) -> Result<(), String> {
    if placeholders.saturating_mul(bytes) > MAX_SEARCHED {
        return Err("there are too many placeholders for a template of this size".into());
    }
    Ok(())
}

/// The pieces as a list, unless there are too many.
fn list_of<'a>(pieces: impl Iterator<Item = &'a str> + Clone) -> Result<Value, String> {
    size::check_result(pieces.clone().count() * size::SLOT)?;
    Ok(pieces.collect())
}
