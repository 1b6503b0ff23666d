//! Holds the value that a user gives for a hidden parameter against the one that Heat has, without reading that.
//!
//! A wrong value would be taken on trust wherever the cloud cannot report it, as in user data. So Heat is asked to
//! preview the stack's own template with a constraint that allows only the given value.

use openstack::Class;
use serde_json::{Map, Value, json};
use shared_models::HeatStack;
use shared_models::stack::LiveStack;

use super::heat::Heat;
use crate::fault::Result;

/// The template with the parameter declared afresh, to allow this value or any. Nothing if its type takes no such rule.
fn probe(template: &Value, name: &str, allowed: Option<&Value>) -> Option<Value> {
    let is_hot = template.get("heat_template_version").is_some();
    let (section, key, text) = if is_hot { ("parameters", "type", "string") } else { ("Parameters", "Type", "String") };
    // One of `parameter_defaults` may be declared only by a nested template.
    let type_name = template[section][name][key].as_str().unwrap_or(text);
    let mut declared = json!({key: type_name, if is_hot { "hidden" } else { "NoEcho" }: true});
    match allowed {
        _ if !["string", "number", "boolean"].contains(&type_name.to_lowercase().as_str()) => return None,
        Some(Value::Array(_) | Value::Object(_)) => return None,
        Some(value) if is_hot => declared["constraints"] = json!([{"allowed_values": [value]}]),
        Some(value) => declared["AllowedValues"] = json!([value]),
        None => {}
    }
    let mut parameters = template[section].as_object().cloned().unwrap_or_default();
    parameters.insert(name.to_owned(), declared);
    let mut template = template.as_object()?.clone();
    template.insert(section.to_owned(), parameters.into());
    Some(json!({"template": template}))
}

async fn accepts(heat: Heat<'_>, stack: &HeatStack, change: Option<Value>) -> Result<Option<bool>> {
    let Some(change) = change else { return Ok(None) };
    match heat.preview(stack, &change).await {
        Ok(()) => Ok(Some(true)),
        // The refusal is not passed on, since it quotes the value.
        Err(fault) if matches!(fault.class, Class::Refused | Class::Denied) => Ok(Some(false)),
        Err(fault) => Err(fault),
    }
}

pub async fn check(heat: Heat<'_>, stack: &HeatStack, given: &Map<String, Value>, live: &mut LiveStack) -> Result<()> {
    for (name, value) in given {
        if !live.hidden_parameters.contains(name) && !live.hidden_defaults.contains(name) {
            live.obstacles.push(format!("the stack has no hidden value for a parameter `{name}`"));
            continue;
        }
        match accepts(heat, stack, probe(&live.template, name, Some(value))).await? {
            Some(true) => {}
            Some(false) if accepts(heat, stack, probe(&live.template, name, None)).await? == Some(true) => {
                live.obstacles.push(format!("the value given for `{name}` is not the one that the stack has"));
            }
            _ => live.warnings.push(format!("Heat cannot check the value of `{name}`, so it is taken on trust")),
        }
    }
    Ok(())
}
