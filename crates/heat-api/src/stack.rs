//! Finding a stack. Each group and nested template of a provision is a stack too, as in Heat.

use client::{Client, planner, provisioner};
use serde_json::Value;
use shared_models::PlanId;
use shared_models::stack::{
    Deferred, Evaluation, Outline, OutlineRequest, OutlineSource, ResourceOutline, StackOutline,
};

use crate::error::{Error, Result};
use crate::session::Session;
use crate::{Selection, StackRecord};

/// The path of the stack that holds what is at `path`, and its name there.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

pub fn join(stack: &str, name: &str) -> String {
    if stack.is_empty() { name.to_owned() } else { format!("{stack}/{name}") }
}

/// A stack with its template's outline.
pub struct Stack {
    pub record: StackRecord,
    pub outline: Outline,
    /// Empty for the root.
    pub path: String,
}

pub async fn outline(session: &Session, source: OutlineSource) -> Result<Outline> {
    Ok(session.call(planner::outline(&OutlineRequest { source, project_id: session.project_id.clone() })).await?)
}

pub async fn outline_of_plan(session: &Session, plan: PlanId) -> Result<Outline> {
    match outline(session, OutlineSource::Plan(plan)).await {
        // The plan of a deleted stack may have been deleted too.
        Err(error) if error.status == axum::http::StatusCode::NOT_FOUND => Ok(Outline::default()),
        outcome => outcome,
    }
}

/// The root stack of this id, or else the live one of this name.
async fn root(session: &Session, name_or_id: &str) -> Result<Option<StackRecord>> {
    if let Ok(id) = name_or_id.parse()
        && let Some(record) = session.backend.stacks(Selection::Id(id)).await?.pop()
    {
        return Ok(Some(record));
    }
    Ok(session.backend.stacks(Selection::Named(name_or_id)).await?.pop())
}

/// The nested stack of this name or id. `hint` is its name, if that is known, which starts with its root's.
async fn nested(session: &Session, name_or_id: &str, hint: &str) -> Result<Stack> {
    let mut roots = session.backend.stacks(Selection::Live).await?;
    let is_likely = |root: &StackRecord| hint.strip_prefix(&root.name).is_some_and(|rest| rest.starts_with('-'));
    roots.retain(|root| is_likely(root) || name_or_id.parse::<uuid::Uuid>().is_ok());
    roots.sort_by_key(|root| !is_likely(root));
    for record in roots {
        let outline = outline_of_plan(session, record.plan_id).await?;
        let is_meant = |stack: &StackOutline| stack.id == name_or_id || stack.name == name_or_id;
        if let Some((path, _)) = outline.stacks.iter().find(|(path, stack)| !path.is_empty() && is_meant(stack)) {
            return Ok(Stack { path: path.clone(), record, outline });
        }
    }
    Err(Error::no_such("Stack", hint))
}

/// The address of the stack that the path names by just its name or its id.
pub async fn locate(session: &Session) -> Result<String> {
    let name = session.part("name");
    match root(session, name).await? {
        Some(record) => Ok(session.stack_url(&record.name, &record.id.to_string())),
        None => nested(session, name, name).await.map(|stack| stack.url(session, &stack.path)),
    }
}

/// The root stack that the path names, if it names one.
async fn named_root(session: &Session) -> Result<Option<StackRecord>> {
    let id = session.part("id").parse().map_err(|_| Error::no_such("Stack", session.part("name")))?;
    Ok(session.backend.stacks(Selection::Id(id)).await?.pop())
}

/// The stack that the path names, for a change.
pub async fn to_change(session: &Session) -> Result<StackRecord> {
    match named_root(session).await? {
        Some(record) if record.is_deleted => Err(Error::no_such("Stack", &record.name)),
        Some(record) => Ok(record),
        None => {
            let root = nested(session, session.part("id"), session.part("name")).await?.record.name;
            Err(Error::not_supported(format_args!("Changing a nested stack other than through its root, {root},")))
        }
    }
}

impl Stack {
    /// The stack that the path names.
    pub async fn find(session: &Session) -> Result<Self> {
        match named_root(session).await? {
            Some(record) => Self::of(session, record).await,
            None => nested(session, session.part("id"), session.part("name")).await,
        }
    }

    pub async fn of(session: &Session, record: StackRecord) -> Result<Self> {
        Ok(Self { outline: outline_of_plan(session, record.plan_id).await?, record, path: String::new() })
    }

    pub fn own(&self) -> Option<&StackOutline> {
        self.outline.stacks.get(&self.path)
    }

    /// The name and the id of the stack at `path`.
    pub fn identity(&self, path: &str) -> (String, String) {
        match self.outline.stacks.get(path).filter(|_| !path.is_empty()) {
            Some(nested) => (nested.name.clone(), nested.id.clone()),
            None => (self.record.name.clone(), self.record.id.to_string()),
        }
    }

    pub fn url(&self, session: &Session, path: &str) -> String {
        let (name, id) = self.identity(path);
        session.stack_url(&name, &id)
    }

    /// Whether `path` is a resource of this stack, or of one that is nested at most `depth` below it.
    pub fn holds(&self, path: &str, depth: usize) -> bool {
        let inner = if self.path.is_empty() { Some(path) } else { path.strip_prefix(&format!("{}/", self.path)) };
        let (parent, _) = split(path);
        inner.is_some_and(|inner| inner.matches('/').count() <= depth)
            && (parent.is_empty() || self.outline.stacks.contains_key(parent))
    }

    /// The resource that the path names.
    pub fn resource(&self, session: &Session) -> Result<&ResourceOutline> {
        let name = session.part("resource");
        let path = join(&self.path, name);
        let found = self.outline.resources.iter().find(|it| it.path == path && self.holds(&path, 0));
        let stack = self.identity(&self.path).0;
        found
            .ok_or_else(|| Error::not_found(format_args!("The Resource ({name}) could not be found in Stack {stack}.")))
    }

    /// The values as they are now. Sensitive ones are masked, unless `what` names them for the record of who read them.
    pub async fn evaluate(&self, session: &Session, values: Vec<&Deferred>, what: Option<&str>) -> Result<Vec<Value>> {
        let expressions: Vec<_> = values.iter().filter_map(|value| value.expression.clone()).collect();
        let mut evaluated = Vec::new().into_iter();
        if !expressions.is_empty() && !self.record.is_deleted {
            let evaluation = Evaluation { expressions, reveal: what.filter(|_| session.may_act).map(str::to_owned) };
            match session.call(provisioner::evaluate(self.record.provision_id, &evaluation)).await {
                // Its deletion has just ended.
                Err(problem) if problem.status == axum::http::StatusCode::NOT_FOUND => {}
                outcome => evaluated = outcome?.into_iter(),
            }
        }
        let each = values.into_iter().map(|value| {
            value.expression.as_ref().and_then(|_| evaluated.next()).unwrap_or_else(|| value.shown.clone())
        });
        Ok(each.collect())
    }

    /// The same for values with names.
    pub async fn evaluate_map(
        &self,
        session: &Session,
        named: &[(String, Deferred)],
        what: Option<&str>,
    ) -> Result<Value> {
        let values = self.evaluate(session, named.iter().map(|(_, value)| value).collect(), what).await?;
        Ok(named.iter().map(|(name, _)| name.clone()).zip(values).collect())
    }
}
