//! The calls to a cloud's Heat. Each names a stack by both its name and its id, which spares it a redirect.

use openstack::{Api, Client, segment};
use serde_json::Value;
use shared_models::HeatStack;
use shared_models::stack::LiveResource;

use crate::fault::{Fault, OrGone, Result};
use crate::json::Fields;

/// The groups whose members Heat names at random. Runnel numbers them.
pub const SCALING_GROUPS: [&str; 3] =
    ["OS::Heat::AutoScalingGroup", "OS::Heat::InstanceGroup", "AWS::AutoScaling::AutoScalingGroup"];
/// Far beyond Heat's own limit on nesting, so that a reply that leads in a circle ends.
const DEEPEST: usize = 16;

#[derive(Clone, Copy)]
pub struct Heat<'a>(pub &'a Client);

fn at(HeatStack { name, id }: &HeatStack, rest: &str) -> String {
    format!("stacks/{}/{}{rest}", segment(name), segment(id))
}

fn identity(stack: &Value) -> HeatStack {
    HeatStack { name: stack.text("stack_name").to_owned(), id: stack.text("id").to_owned() }
}

/// The stack that a resource's `nested` link leads to.
fn nested(resource: &Value) -> Option<HeatStack> {
    let link = resource.items("links").iter().find(|link| link["rel"] == "nested")?;
    let (name, id) = link.text("href").rsplit_once("/stacks/")?.1.split_once('/')?;
    // The name comes escaped, and a `+` in a path is no space.
    let name = url::form_urlencoded::parse(name.replace('+', "%2B").as_bytes()).next()?.0.into_owned();
    Some(HeatStack { name, id: id.to_owned() })
}

impl Heat<'_> {
    async fn list(self, query: &str) -> Result<Vec<Value>> {
        Ok(self.0.get(Api::Orchestration, &format!("stacks?show_hidden=True&{query}")).await?.items("stacks").to_vec())
    }

    /// The project's top-level stack of this name or id.
    pub async fn find(self, name: &str) -> Result<Option<HeatStack>> {
        let project = self.0.identity().await?.project_id;
        for (filter, field) in [("name", "stack_name"), ("id", "id")] {
            let listed = self.list(&format!("{filter}={}", segment(name))).await?;
            // An admin is also shown the stacks of other projects.
            let is_own = |stack: &Value| stack.given("project").is_none_or(|other| other == project);
            if let Some(stack) = listed.iter().find(|stack| stack[field] == name && is_own(stack)) {
                return Ok(Some(identity(stack)));
            }
        }
        Ok(None)
    }

    /// The stack without its outputs; nothing once it has been deleted.
    pub async fn show(self, stack: &HeatStack) -> Result<Option<Value>> {
        let shown = self.get(stack, "?resolve_outputs=False").await.or_gone()?.map(|mut reply| reply["stack"].take());
        Ok(shown.filter(|stack| stack["stack_status"] != "DELETE_COMPLETE"))
    }

    pub async fn get(self, stack: &HeatStack, rest: &str) -> Result<Value> {
        Ok(self.0.get(Api::Orchestration, &at(stack, rest)).await?)
    }

    pub async fn attribute(self, resource: &LiveResource, name: &str) -> Result<Option<String>> {
        let reply =
            self.get(&resource.stack, &format!("/resources/{}?with_attr={name}", segment(&resource.name))).await?;
        Ok(reply["resource"]["attributes"].given(name).map(str::to_owned))
    }

    /// The resources of the stack and of all that are nested in it.
    pub async fn resources(self, root: &HeatStack) -> Result<Vec<LiveResource>> {
        let (mut all, mut waiting) = (Vec::new(), vec![(root.clone(), String::new(), false)]);
        while let Some((stack, prefix, is_numbered)) = waiting.pop() {
            if prefix.matches('/').count() > DEEPEST {
                return Err(Fault::refused(format!("the stacks within {} nest too deeply", root.name)));
            }
            let mut listed = self.get(&stack, "/resources").await?.items("resources").to_vec();
            // This is the order in which a group's attributes list its members.
            listed.sort_by_key(|it| (it.text("creation_time").to_owned(), it.text("resource_name").to_owned()));
            for (number, resource) in listed.iter().enumerate() {
                let name = resource.text("resource_name");
                let resource = LiveResource {
                    path: if is_numbered { format!("{prefix}{number}") } else { format!("{prefix}{name}") },
                    name: name.to_owned(),
                    stack: stack.clone(),
                    type_name: resource.text("resource_type").to_owned(),
                    physical_id: resource.text("physical_resource_id").to_owned(),
                    status: resource.text("resource_status").to_owned(),
                    nested: nested(resource),
                };
                let is_group = SCALING_GROUPS.contains(&resource.type_name.as_str());
                waiting.extend(resource.nested.clone().map(|inner| (inner, format!("{}/", resource.path), is_group)));
                all.push(resource);
            }
        }
        all.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(all)
    }

    /// Has Heat check a PATCH without carrying it out.
    pub async fn preview(self, stack: &HeatStack, change: &Value) -> Result<()> {
        Ok(self.0.patch(Api::Orchestration, &at(stack, "/preview"), change).await.map(drop)?)
    }

    pub async fn update(self, stack: &HeatStack, change: &Value) -> Result<()> {
        Ok(self.0.patch(Api::Orchestration, &at(stack, ""), change).await.map(drop)?)
    }

    /// Says whether Heat does it. Abandoning is off by default.
    pub async fn abandon(self, stack: &HeatStack) -> Result<bool> {
        match self.0.delete(Api::Orchestration, &at(stack, "/abandon")).await {
            // The client takes a 404 for a success, which here may also be a route that a proxy hides.
            Ok(()) => Ok(self.show(stack).await?.is_none_or(|now| now.text("stack_status").starts_with("DELETE_"))),
            Err(error) if matches!(error.status, Some(400 | 403 | 405)) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    pub async fn delete(self, stack: &HeatStack) -> Result<()> {
        Ok(self.0.delete(Api::Orchestration, &at(stack, "")).await?)
    }

    /// The stacks that are nested in this one, at any depth, and have not been deleted.
    pub async fn descendants(self, root: &HeatStack) -> Result<Vec<HeatStack>> {
        let (mut found, mut parents) = (Vec::<HeatStack>::new(), vec![root.id.clone()]);
        while let Some(parent) = parents.pop() {
            let listed = self.list(&format!("show_nested=True&owner_id={}", segment(&parent))).await?;
            for child in listed.iter().filter(|stack| stack["parent"] == *parent).map(identity) {
                if !found.contains(&child) {
                    parents.push(child.id.clone());
                    found.push(child);
                }
            }
        }
        found.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(found)
    }
}
