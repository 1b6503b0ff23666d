//! What a client says that a stack is to be, as a bundle and its parameters.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use shared_models::{PlanRequest, TemplateBundle, stack};
use template::document::{Keys, load};
use template::heat::catalog;

use crate::Settings;
use crate::error::{Error, Result};

/// Clients write booleans as Python does, or as JSON does.
pub fn flag(name: &str, value: &Value) -> Result<bool> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_lowercase);
    text.parse().map_err(|_| Error::bad_request(format!("`{name}` must be true or false")))
}

/// The body of a create, an update, a preview or a validation. Clients send null for much that they leave out.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Definition {
    pub stack_name: Option<String>,
    template: Value,
    template_url: Option<String>,
    files: Option<BTreeMap<String, Value>>,
    files_container: Option<String>,
    environment: Value,
    environment_files: Option<Vec<String>>,
    parameters: Option<Map<String, Value>>,
    clear_parameters: Option<Vec<String>>,
    adopt_stack_data: Value,
    disable_rollback: Value,
    timeout_mins: Value,
    tags: Value,
}

fn as_text(document: Value) -> String {
    match document {
        Value::String(text) => text,
        other => format!("{other:#}"),
    }
}

/// One of a bundle's files as a document.
pub fn parse(bundle: &TemplateBundle, name: &str) -> Result<Value> {
    let text = bundle.files.get(name).ok_or_else(|| Error::invalid(format_args!("The file {name} is missing.")))?;
    Ok(load(name, text.as_bytes(), Keys::Resolved).map_err(Error::invalid)?.root.to_value())
}

/// A section of a template in either dialect, by HOT's name and CloudFormation's.
pub fn section<'a>(template: &'a Value, [hot, cfn]: [&str; 2]) -> &'a Value {
    template.get(hot).unwrap_or(&template[cfn])
}

/// Refuses what is not in one of Heat's two dialects, which the planner might otherwise take.
fn check_version(template: &Value) -> Result<()> {
    let versions = catalog::versions();
    let Some(key) = versions.iter().map(|version| version.key).find(|key| template.get(key).is_some()) else {
        return Err(Error::invalid("Template format version not found."));
    };
    let names = versions.iter().filter(|version| version.key == key).flat_map(|it| [Some(it.date), it.alias]).flatten();
    let names: Vec<_> = names.collect();
    if !names.iter().any(|name| template[key] == *name) {
        let names = names.join(", ");
        return Err(Error::invalid(format_args!("The template version is invalid: `{key}` should be one of: {names}")));
    }
    match ["tosca_definitions_version", "workflow", "tasks"].into_iter().find(|key| template.get(key).is_some()) {
        Some(key) => Err(Error::invalid(format_args!("The template section is invalid: {key}"))),
        None => Ok(()),
    }
}

/// Adds `new` to `old`, as far down as both are maps and `depth` allows.
fn overlay(old: &mut Value, new: Value, depth: usize) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) if depth > 0 => {
            new.into_iter().for_each(|(key, value)| overlay(old.entry(key).or_insert(Value::Null), value, depth - 1));
        }
        (_, Value::Null) => {}
        (old, new) => *old = new,
    }
}

/// One of a bundle's environments, with its registry's files named as the bundle knows them.
fn environment(bundle: &TemplateBundle, name: &str) -> Result<Value> {
    let mut document = parse(bundle, name)?;
    let is_map = |value: &Value| value.is_object() || value.is_null();
    if !is_map(&document)
        || !["parameters", "parameter_defaults", "resource_registry"].iter().all(|it| is_map(&document[it]))
    {
        return Err(Error::invalid(format_args!(
            "{name}: an environment is a map, as are its parameters and its registry"
        )));
    }
    let mut waiting = Vec::from_iter(document.get_mut("resource_registry"));
    while let Some(value) = waiting.pop() {
        match value {
            Value::Object(entries) => waiting.extend(entries.values_mut()),
            Value::String(target) if bundle.files.contains_key(&template::resolve(name, target)) => {
                *target = template::resolve(name, target);
            }
            _ => {}
        }
    }
    Ok(document)
}

/// A bundle's environments as one, with `parameters` laid over them.
pub fn merged_environment(bundle: &TemplateBundle, parameters: Map<String, Value>) -> Result<Value> {
    let mut merged =
        json!({"event_sinks": [], "parameter_defaults": {}, "parameters": {}, "resource_registry": {"resources": {}}});
    for name in &bundle.environments {
        let Value::Object(sections) = environment(bundle, name)? else { continue };
        for (name, section) in sections {
            // A parameter's value is replaced whole.
            let depth = if name == "resource_registry" { usize::MAX } else { 1 };
            overlay(&mut merged[name], section, depth);
        }
    }
    overlay(&mut merged["parameters"], parameters.into(), 1);
    Ok(merged)
}

impl Definition {
    /// The tags that were sent, if any were.
    pub fn tags(&self) -> Result<Option<Vec<String>>> {
        let wrong =
            || Error::bad_request("`tags` must be text with commas between the tags, of 80 characters each at most");
        let tags: Vec<&str> = match &self.tags {
            Value::Null => return Ok(None),
            Value::String(text) => text.split(',').filter(|tag| !tag.is_empty()).collect(),
            Value::Array(items) => items.iter().map(Value::as_str).collect::<Option<_>>().ok_or_else(wrong)?,
            _ => return Err(wrong()),
        };
        let fits = tags.iter().all(|tag| tag.chars().count() <= 80 && !tag.contains([',', '\0']));
        fits.then(|| Some(tags.into_iter().map(str::to_owned).collect())).ok_or_else(wrong)
    }

    /// Lays what it says of tags, timeout and rollback over `settings`.
    pub fn apply_to(&self, settings: &mut Settings) -> Result<()> {
        if !self.disable_rollback.is_null() {
            settings.rolls_back = !flag("disable_rollback", &self.disable_rollback)?;
        }
        if !self.timeout_mins.is_null() {
            let minutes = as_text(self.timeout_mins.clone()).parse::<u32>();
            let minutes =
                minutes.map_err(|_| Error::bad_request("`timeout_mins` must be a whole number, 0 or more"))?;
            settings.timeout_minutes = Some(minutes).filter(|minutes| *minutes > 0);
        }
        if let Some(tags) = self.tags()? {
            settings.tags = tags;
        }
        Ok(())
    }

    fn refuse_fetching(&self) -> Result<()> {
        match () {
            () if self.template.is_null() && self.template_url.is_some() => {
                Err(Error::not_supported("Fetching a `template_url`, in place of sending the template,"))
            }
            () if self.files_container.is_some() => {
                Err(Error::not_supported("Fetching a `files_container`, in place of sending the files,"))
            }
            () if !self.adopt_stack_data.is_null() => Err(Error::not_supported("Stack Adopt")),
            () => Ok(()),
        }
    }

    /// The files and environments that were sent, with this template.
    fn bundle(&mut self, template: String) -> TemplateBundle {
        let files = self.files.take().unwrap_or_default().into_iter().map(|(name, file)| (name, as_text(file)));
        let mut bundle = stack::bundle(template, &json!({}), files.collect());
        match (self.environment_files.take().unwrap_or_default(), self.environment.take()) {
            (names, _) if !names.is_empty() => {
                let unused = std::mem::replace(&mut bundle.environments, names);
                bundle.files.remove(&unused[0]);
            }
            (_, Value::Null) => {}
            (_, environment) => drop(bundle.files.insert(bundle.environments[0].clone(), as_text(environment))),
        }
        bundle
    }

    /// The template and the parameters of a plan that follows this definition alone.
    pub fn whole(mut self) -> Result<PlanRequest> {
        self.refuse_fetching()?;
        let template = match self.template.take() {
            Value::Null => return Err(Error::bad_request("No template specified")),
            template => as_text(template),
        };
        let bundle = self.bundle(template);
        check_version(&parse(&bundle, &bundle.entry)?)?;
        Ok(PlanRequest {
            template: Some(bundle),
            parameters: self.parameters.unwrap_or_default(),
            ..Default::default()
        })
    }

    /// The same for a PATCH, which keeps of `earlier` whatever it does not state.
    pub fn over(mut self, earlier: PlanRequest) -> Result<PlanRequest> {
        self.refuse_fetching()?;
        let PlanRequest { template, mut parameters, hidden_parameters, .. } = earlier;
        let mut bundle = template.unwrap_or_default();
        if !self.template.is_null() {
            bundle.files.insert(bundle.entry.clone(), as_text(self.template.take()));
        }
        let template = parse(&bundle, &bundle.entry)?;
        check_version(&template)?;
        let sent = self.bundle(String::new());
        let restated = merged_environment(&sent, Map::new())?["parameters"].take();
        let (declared, cleared) = (section(&template, ["parameters", "Parameters"]), self.clear_parameters.take());
        let stays = |name: &String| declared.get(name).is_some() && !cleared.iter().flatten().any(|it| it == name);
        parameters.retain(|name, _| stays(name) && restated.get(name).is_none());
        parameters.extend(self.parameters.unwrap_or_default());

        let mut environments = Vec::new();
        for name in &bundle.environments {
            let mut document = environment(&bundle, name)?;
            if let Some(Value::Object(values)) = document.get_mut("parameters") {
                values.retain(|name, _| stays(name));
            }
            environments.push(document);
        }
        for name in &sent.environments {
            environments.push(environment(&sent, name)?);
        }
        let TemplateBundle { entry, environments: sent_names, files, .. } = sent;
        bundle.files.retain(|name, _| !bundle.environments.contains(name));
        for (name, text) in files.into_iter().filter(|(name, _)| *name != entry && !sent_names.contains(name)) {
            if name == bundle.entry {
                return Err(Error::bad_request(format_args!(
                    "The stack's template is known as {name}; rename that file."
                )));
            }
            bundle.binary_files.remove(&name);
            bundle.files.insert(name, text);
        }
        set_environments(&mut bundle, &environments);
        // Each PATCH would otherwise add a file. Only the planner can merge by a strategy.
        if environments.iter().all(|environment| environment.get("parameter_merge_strategies").is_none()) {
            let merged = merged_environment(&bundle, Map::new())?;
            bundle.files.retain(|name, _| !bundle.environments.contains(name));
            set_environments(&mut bundle, &[merged]);
        }
        Ok(PlanRequest { template: Some(bundle), parameters, hidden_parameters, ..PlanRequest::default() })
    }
}

fn set_environments(bundle: &mut TemplateBundle, environments: &[Value]) {
    bundle.environments.clear();
    for environment in environments.iter().filter(|it| !it.is_null() && **it != json!({})) {
        let mut name = "environment.yaml".to_owned();
        while bundle.files.contains_key(&name) {
            name.insert(0, '_');
        }
        bundle.files.insert(name.clone(), format!("{environment:#}"));
        bundle.environments.push(name);
    }
}
