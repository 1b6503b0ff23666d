//! The functions that an expression can call once its arguments are known.
//!
//! Every function is pure, and refuses a result that would be too large before it has taken much more memory than that.

pub mod heat;
pub mod size;
#[cfg(test)]
mod tests;
pub mod tosca;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A pure function of JSON values.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Function {
    /// `[value, step...]`: follows map keys and list indexes. A step that leads nowhere gives null.
    Pick,
    Heat(heat::Function),
    Tosca(tosca::Function),
}

impl Function {
    /// The name that a template's author knows it by.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Pick => "pick",
            Self::Heat(function) => function.name(),
            Self::Tosca(function) => function.name(),
        }
    }

    /// The result, or the reason why the arguments are refused.
    pub fn apply(&self, arguments: Vec<Value>) -> Result<Value, String> {
        let result = match self {
            Self::Pick => pick(&arguments).cloned().unwrap_or_default(),
            Self::Heat(function) => function.apply(arguments)?,
            Self::Tosca(function) => function.apply(arguments)?,
        };
        size::check_result(size::of(&result))?;
        Ok(result)
    }
}

fn pick(arguments: &[Value]) -> Option<&Value> {
    let (value, steps) = arguments.split_first()?;
    steps.iter().try_fold(value, |value, step| match step {
        Value::String(key) => value.get(key),
        _ => value.get(usize::try_from(step.as_u64()?).ok()?),
    })
}
