//! A template's containers as a Compose file, for `/tosca/transform`.

use serde_json::{Map, Value, json};
use shared_models::{Severity, TemplateBundle};
use template::{Bundle, Options};
use topology::software::Container;

use crate::{Error, Result, yaml};

/// The text of a Compose file with a service for each container node.
pub fn from_template(template: &TemplateBundle) -> Result<String> {
    if !template.files.contains_key(&template.entry) {
        return Err(Error("an archive cannot be transformed; store the TOSCA file itself".to_owned()));
    }
    let files = template.files.iter().map(|(name, text)| (name.clone(), text.clone().into_bytes())).collect();
    let reading = template::read(
        &Bundle { entry: template.entry.clone(), files },
        &Options { offline: true, ..Options::default() },
    );
    if let Some(error) = reading.diagnostics.iter().find(|diagnostic| diagnostic.severity == Severity::Error) {
        return Err(Error(error.to_string()));
    }
    let containers = &reading.topology.software.containers;
    if containers.is_empty() {
        return Err(Error("the template has no container that names an image".to_owned()));
    }
    let services = containers.iter().map(|(name, container)| Ok((name.clone(), service(name, container)?)));
    Ok(yaml::write(&json!({"version": "3.8", "services": services.collect::<Result<Map<_, _>>>()?})))
}

fn service(name: &str, container: &Container) -> Result<Value> {
    // Compose reads `$` everywhere, and Swarm reads `{{` in a variable's value.
    let literal = |text: &str| text.replace('$', "$$");
    let mut service = json!({"image": literal(&container.image)});
    if !container.command.is_empty() {
        service["command"] = container.command.iter().map(|word| literal(word)).collect();
    }
    for (variable, value) in &container.environment {
        let unknown = || Error(format!("the variable `{variable}` of `{name}` has no value until there are machines"));
        let value = value.constant().ok_or_else(unknown)?;
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        service["environment"][variable] = literal(&text.replace("{{", r#"{{"{{"}}"#)).into();
    }
    if !container.ports.is_empty() {
        let ports = container.ports.iter().map(|port| format!("{}:{}/{}", port.published, port.target, port.protocol));
        service["ports"] = ports.collect();
    }
    service["deploy"]["replicas"] = container.replicas.len().max(1).into();
    Ok(service)
}
