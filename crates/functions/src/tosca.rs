//! TOSCA's functions.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::size;

/// A function of TOSCA's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Function {
    /// `[part...]`
    Concat,
    /// `[list, delimiter]`; the delimiter is optional.
    Join,
    /// `[text, separators, index]`: any one of the separators ends a token.
    Token,
}

impl Function {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Concat => "concat",
            Self::Join => "join",
            Self::Token => "token",
        }
    }

    pub(super) fn apply(&self, arguments: Vec<Value>) -> Result<Value, String> {
        match (self, arguments.as_slice()) {
            (Self::Concat, parts) => join(parts, ""),
            (Self::Join, [Value::Array(parts)]) => join(parts, ""),
            (Self::Join, [Value::Array(parts), Value::String(delimiter)]) => join(parts, delimiter),
            (Self::Join, _) => Err("takes a list and, optionally, the text to put between its items".into()),
            (Self::Token, [whole, Value::String(separators), Value::Number(index)]) => {
                let whole = text(whole)?;
                let separators: HashSet<char> = separators.chars().collect();
                let tokens = || whole.split(|character| separators.contains(&character));
                let token = index.as_u64().and_then(|index| tokens().nth(usize::try_from(index).ok()?));
                token.map(Value::from).ok_or_else(|| format!("there is no token {index} among {}", tokens().count()))
            }
            (Self::Token, _) => Err("takes text, its separators and an index".into()),
        }
    }
}

fn join(parts: &[Value], delimiter: &str) -> Result<Value, String> {
    let parts = parts.iter().map(text).collect::<Result<Vec<_>, _>>()?;
    size::check_result(parts.iter().map(|part| part.len() + delimiter.len()).sum())?;
    Ok(parts.join(delimiter).into())
}

fn text(value: &Value) -> Result<String, String> {
    match value {
        Value::Null => Ok(String::new()),
        Value::String(text) => Ok(text.clone()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        Value::Array(_) | Value::Object(_) => Err("a list or a map cannot be used as text".into()),
    }
}
