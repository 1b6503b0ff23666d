//! Adds a resource to a template of either dialect, as Heat's `add_resource` does.

use serde_json::{Map, Value};

use super::version::{AWS_KEY, HEAT_KEY, HOT_KEY, Release, Version};

/// A resource, apart from any dialect. Its values are written as they are, so calls must suit the template.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ResourceDefinition {
    pub name: String,
    pub type_name: String,
    pub properties: Option<Value>,
    pub metadata: Option<Value>,
    pub depends_on: Vec<String>,
    pub deletion_policy: Option<Value>,
    pub update_policy: Option<Value>,
    pub condition: Option<Value>,
    pub external_id: Option<Value>,
}

/// Why a resource could not be added. The template is then unchanged.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum EditError {
    #[error("this is not a CloudFormation or HOT template of a known version")]
    NotATemplate,
    #[error("`{0}` has no counterpart in the template's dialect and version")]
    NoCounterpart(&'static str),
}

/// Writes `definition` into `template` under `name`, or under its own name, in place of any entry of that name.
///
/// Dependencies on resources that the template does not hold yet are dropped.
pub fn add_resource(
    template: &mut Value,
    definition: &ResourceDefinition,
    name: Option<&str>,
) -> Result<(), EditError> {
    let version =
        [AWS_KEY, HEAT_KEY, HOT_KEY].into_iter().find_map(|key| Version::named(key, template.get(key)?.as_str()?));
    let version = version.ok_or(EditError::NotATemplate)?;
    if definition.external_id.is_some() && !version.since(Release::Newton) {
        return Err(EditError::NoCounterpart("external_id"));
    }
    if definition.condition.is_some() && !version.has_conditions() {
        return Err(EditError::NoCounterpart("condition"));
    }
    let section = &mut template[version.word("Resources")];
    if section.is_null() {
        *section = Map::new().into();
    }
    let resources = section.as_object_mut().ok_or(EditError::NotATemplate)?;

    let kept: Vec<&str> =
        definition.depends_on.iter().map(String::as_str).filter(|name| resources.contains_key(*name)).collect();
    let depends_on = match definition.depends_on.len() {
        0 => None,
        1 if !version.is_hot() => kept.first().copied().map(Value::from),
        _ => Some(kept.into()),
    };
    let entry = [
        ("Type", Some(definition.type_name.as_str().into())),
        ("Condition", definition.condition.clone()),
        ("DependsOn", depends_on),
        ("external_id", definition.external_id.clone()),
        ("Properties", definition.properties.clone()),
        ("Metadata", definition.metadata.clone()),
        ("DeletionPolicy", definition.deletion_policy.clone()),
        ("UpdatePolicy", definition.update_policy.clone()),
    ];
    let entry = entry.into_iter().filter_map(|(word, value)| Some((version.word(word), value?)));
    resources.insert(name.unwrap_or(&definition.name).to_owned(), entry.collect());
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn needing(names: &[&str]) -> ResourceDefinition {
        let depends_on = names.iter().map(ToString::to_string).collect();
        ResourceDefinition { name: "own".into(), type_name: "T".into(), depends_on, ..Default::default() }
    }

    #[test]
    fn only_dependencies_that_are_there_already_are_kept() {
        let mut template = json!({AWS_KEY: "2010-09-09"});
        add_resource(&mut template, &needing(&["later"]), None).unwrap();
        add_resource(&mut template, &needing(&["own"]), Some("lone")).unwrap();
        add_resource(&mut template, &needing(&["own", "later"]), Some("two")).unwrap();
        let expected = json!({
            "own": {"Type": "T"},
            "lone": {"Type": "T", "DependsOn": "own"},
            "two": {"Type": "T", "DependsOn": ["own"]},
        });
        assert_eq!(template["Resources"], expected);
    }

    #[test]
    fn an_external_id_fits_only_hot() {
        let definition = ResourceDefinition { external_id: Some("id".into()), ..needing(&[]) };
        let mut template = json!({HEAT_KEY: "2012-12-12"});
        assert_eq!(add_resource(&mut template, &definition, None), Err(EditError::NoCounterpart("external_id")));
        assert_eq!(template, json!({HEAT_KEY: "2012-12-12"}));
        let mut template = json!({HOT_KEY: "newton", "resources": {"own": {"type": "Old"}}});
        add_resource(&mut template, &definition, None).unwrap();
        assert_eq!(template["resources"], json!({"own": {"type": "T", "external_id": "id"}}));
    }
}
