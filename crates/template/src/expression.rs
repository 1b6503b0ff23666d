//! Building and taking apart expressions.

use serde_json::Value;
use topology::Expr;
use topology::function::{Function, tosca};

pub const NULL: Expr = Expr::Value(Value::Null);

/// The parts as one text, computed now if it can be.
pub fn concat(parts: Vec<Expr>) -> Expr {
    let call = Expr::Call { function: Function::Tosca(tosca::Function::Concat), arguments: parts };
    fold(call.clone()).unwrap_or(call)
}

/// Replaces an expression by its value, if that is known, keeping it sensitive if it was.
pub fn fold(expr: Expr) -> Result<Expr, String> {
    let evaluated = expr.evaluate(&topology::NothingKnown).map_err(|fault| fault.to_string())?;
    Ok(match evaluated.value {
        Some(value) if evaluated.sensitive => Expr::Sensitive(Box::new(value.into())),
        Some(value) => value.into(),
        None => expr,
    })
}

/// What lies at a map's key or a list's index; nothing if the expression is known to have no such part.
pub fn pick(expr: Expr, step: &Value) -> Option<Expr> {
    let index = step.as_u64().and_then(|index| usize::try_from(index).ok());
    let key = step.as_str().map_or_else(|| step.to_string(), str::to_owned);
    match expr {
        Expr::Value(Value::Object(mut entries)) => entries.remove(&key).map(Expr::Value),
        Expr::Value(Value::Array(items)) => items.into_iter().nth(index?).map(Expr::Value),
        Expr::Value(_) => None,
        Expr::Map(mut entries) => entries.swap_remove(&key),
        Expr::List(items) => items.into_iter().nth(index?),
        Expr::Sensitive(inner) => pick(*inner, step).map(hide),
        deferred => Some(Expr::Call { function: Function::Pick, arguments: vec![deferred, step.clone().into()] }),
    }
}

/// The `index`th fixed address of a port.
pub fn port_address(port: &str, index: u64) -> Expr {
    let arguments = vec![Expr::attribute(port, "fixed_ips"), index.into(), "ip_address".into()];
    Expr::Call { function: Function::Pick, arguments }
}

/// Marks a value as not to be shown.
pub fn hide(expr: Expr) -> Expr {
    if matches!(expr, Expr::Sensitive(_) | Expr::Value(Value::Null)) { expr } else { Expr::Sensitive(Box::new(expr)) }
}

/// A list's items, however the list is held.
pub fn items(expr: &Expr) -> Option<Vec<Expr>> {
    match expr {
        Expr::List(items) => Some(items.clone()),
        Expr::Value(Value::Array(items)) => Some(items.iter().cloned().map(Expr::Value).collect()),
        Expr::Sensitive(inner) => Some(items(inner)?.into_iter().map(hide).collect()),
        _ => None,
    }
}

/// A map's entries, however the map is held.
pub fn entries(expr: &Expr) -> Option<Vec<(String, Expr)>> {
    match expr {
        Expr::Map(entries) => Some(entries.clone().into_iter().collect()),
        Expr::Value(Value::Object(map)) => Some(map.iter().map(|(k, v)| (k.clone(), v.clone().into())).collect()),
        Expr::Sensitive(inner) => Some(entries(inner)?.into_iter().map(|(key, value)| (key, hide(value))).collect()),
        _ => None,
    }
}

/// Whether any part of it passes the test.
pub fn contains(expr: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    let mut found = false;
    expr.walk(&mut |part| found |= test(part));
    found
}

/// Whether it depends on a parameter that has no value.
pub fn is_unknown(expr: &Expr) -> bool {
    contains(expr, |part| *part == Expr::Unknown)
}

/// The boolean that a value is, or that its text spells.
pub fn flag(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| match value.as_str()?.to_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    })
}

/// Text, or a number as text.
pub fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}
