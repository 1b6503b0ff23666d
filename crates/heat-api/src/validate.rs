//! `/validate`: a template's mistakes, or else its parameters in CloudFormation's words.

use axum::Json;
use serde_json::{Map, Value, json};
use shared_models::stack::{HIDDEN, Outline, OutlineSource};
use shared_models::{PlanRequest, TemplateBundle};

use crate::definition::{Definition, merged_environment, parse, section};
use crate::error::{Error, Result};
use crate::session::{Body, Session, compute};
use crate::stack::{self, split};
use crate::stacks::NO_DESCRIPTION;

const TYPES: [(&str, &str); 5] = [
    ("string", "String"),
    ("number", "Number"),
    ("comma_delimited_list", "CommaDelimitedList"),
    ("json", "Json"),
    ("boolean", "Boolean"),
];
/// CloudFormation's name for each part of HOT's constraints.
const CONSTRAINTS: [(&str, &str); 10] = [
    ("/length/min", "MinLength"),
    ("/length/max", "MaxLength"),
    ("/range/min", "MinValue"),
    ("/range/max", "MaxValue"),
    ("/modulo/step", "Step"),
    ("/modulo/offset", "Offset"),
    ("/allowed_values", "AllowedValues"),
    ("/allowed_pattern", "AllowedPattern"),
    ("/custom_constraint", "CustomConstraint"),
    ("/description", "ConstraintDescription"),
];

pub async fn validate(session: Session, Body(definition): Body<Definition>) -> Result<Json<Value>> {
    let request = compute(move || definition.whole()).await?;
    let (bundle, parameters) = (request.template.clone().unwrap_or_default(), request.parameters.clone());
    let outline =
        stack::outline(&session, OutlineSource::Request(Box::new(PlanRequest { name: "stack".into(), ..request })))
            .await?;
    if let Some(refusal) = Error::among(&outline.diagnostics) {
        return Err(refusal);
    }
    let shows_nested = session.flag("show_nested")? == Some(true);
    let describe = move || {
        let mut environment = merged_environment(&bundle, parameters)?;
        let mut described = describe_stack(&bundle, &outline, "", &environment["parameters"], shows_nested)?;
        // Heat registers each nested template as a type of its own name.
        for resource in outline.resources.iter().filter(|it| !it.path.contains('/')) {
            if bundle.files.contains_key(&resource.type_name) {
                environment["resource_registry"][&resource.type_name] = json!(resource.type_name);
            }
        }
        described["Environment"] = environment;
        Ok(Json(described))
    };
    compute(describe).await
}

fn describe_stack(
    bundle: &TemplateBundle,
    outline: &Outline,
    path: &str,
    given: &Value,
    nested: bool,
) -> Result<Value> {
    let own = outline.stacks.get(path);
    let template =
        own.and_then(|own| own.file.as_ref()).map(|file| parse(bundle, file)).transpose()?.unwrap_or_default();
    let declared = section(&template, ["parameters", "Parameters"]).as_object().into_iter().flatten();
    let parameters =
        declared.map(|(name, declared)| (name.clone(), describe_parameter(name, declared, given.get(name))));
    let description = own.and_then(|own| own.description.as_deref()).unwrap_or(NO_DESCRIPTION);
    let mut described = json!({"Description": description, "Parameters": Map::from_iter(parameters)});
    if let Some(groups) = template.get("parameter_groups").filter(|groups| !groups.is_null()) {
        described["ParameterGroups"] = groups.clone();
    }
    let inner = outline.resources.iter().filter(|it| nested && split(&it.path).0 == path);
    for resource in inner.filter(|resource| outline.stacks.contains_key(&resource.path)) {
        let known = resource.properties.iter().filter(|(_, value)| !value.shown.is_null());
        let given = known.map(|(name, value)| (name.clone(), value.shown.clone())).collect();
        let mut inner = describe_stack(bundle, outline, &resource.path, &given, true)?;
        inner["Type"] = json!(resource.type_name);
        described["NestedParameters"][split(&resource.path).1] = inner;
    }
    Ok(described)
}

fn describe_parameter(name: &str, declared: &Value, given: Option<&Value>) -> Value {
    let field = |names| Some(section(declared, names)).filter(|value| !value.is_null());
    let spelt = section(declared, ["type", "Type"]);
    let is_hidden = field(["hidden", "NoEcho"]).is_some_and(|it| it.to_string().to_lowercase().contains("true"));
    let mut described = json!({
        "Type": TYPES.iter().find(|(hot, _)| spelt == hot).map_or_else(|| spelt.clone(), |(_, cfn)| json!(cfn)),
        "Label": field(["label", "Label"]).unwrap_or(&json!(name)),
        "Description": field(["description", "Description"]).unwrap_or(&json!("")),
        "NoEcho": is_hidden.to_string(),
    });
    let value = given.map(|value| if is_hidden { HIDDEN.into() } else { value.clone() });
    let plain = [("Default", field(["default", "Default"])), ("Value", value.as_ref()), ("Tags", declared.get("tags"))];
    let of_hot = declared["constraints"].as_array().map_or(&[][..], Vec::as_slice);
    let constraints = CONSTRAINTS
        .map(|(pointer, key)| (key, declared.get(key).or_else(|| of_hot.iter().find_map(|it| it.pointer(pointer)))));
    for (key, value) in plain.into_iter().chain(constraints) {
        if let Some(value) = value {
            described[key] = value.clone();
        }
    }
    described
}
