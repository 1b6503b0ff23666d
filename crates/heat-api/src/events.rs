//! A stack's events: the start and the end of each action, and between them those of its operation.

use std::collections::HashMap;

use axum::Json;
use axum::http::StatusCode;
use chrono::{DateTime, Utc};
use client::{Client, gateway};
use serde_json::{Value, json};
use shared_models::{Action as Change, EventStatus, OperationState};
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::resources::physical_ids;
use crate::session::{Session, link, segment, time};
use crate::stack::{Stack, join, split};
use crate::{Action, Verb};

/// The number of the event that ends an action. The one that starts it is 0.
const END: i64 = 999_999_999;

pub struct Event {
    action: Uuid,
    number: i64,
    pub at: DateTime<Utc>,
    /// The resource's; absent for the stack as a whole.
    pub path: Option<String>,
    pub status: String,
    pub reason: String,
}

impl Event {
    fn id(&self) -> String {
        format!("{}.{}", self.action, self.number)
    }
}

/// The events of an action's resources, in order.
pub async fn of_resources(session: &Session, stack: &Stack, action: &Action) -> Result<Vec<Event>> {
    let Some(operation) = action.operation else { return Ok(Vec::new()) };
    let events = match session.all(gateway::events(operation)).await {
        // It has been pruned since the history was read.
        Err(problem) if problem.status == StatusCode::NOT_FOUND => Vec::new(),
        outcome => outcome?,
    };
    let translate = |event: shared_models::Event| {
        let (mut path, mut reason) = (event.subject?, "state changed".to_owned());
        let verb = match event.action? {
            Change::Create | Change::Adopt | Change::Wait => Verb::Create,
            Change::Delete | Change::Retain => Verb::Delete,
            _ => Verb::Update,
        };
        let state = match event.status {
            EventStatus::Started => "IN_PROGRESS",
            EventStatus::Succeeded => "COMPLETE",
            EventStatus::Failed | EventStatus::Skipped => {
                reason = event.message;
                "FAILED"
            }
            _ => return None,
        };
        // What a resource implies is hidden, but its failure is that resource's.
        let (parent, _) = split(&path);
        if !parent.is_empty() && !stack.outline.stacks.contains_key(parent) {
            path = (state == "FAILED").then(|| parent.to_owned())?;
        }
        let status = format!("{verb}_{state}");
        Some(Event { action: action.id, number: event.id, at: event.at, path: Some(path), status, reason })
    };
    Ok(events.into_iter().filter_map(translate).collect())
}

/// All the events of an action. `next` is the one that followed it.
async fn of_action(session: &Session, stack: &Stack, action: &Action, next: Option<&Action>) -> Result<Vec<Event>> {
    let own = |number, at, (status, reason)| Event { action: action.id, number, at, path: None, status, reason };
    let mut events = vec![own(0, action.started_at, action.start())];
    events.extend(of_resources(session, stack, action).await?);
    // A client that waits for an update would take the end of the one that it superseded for its own.
    let is_superseded = action.state == OperationState::Cancelled && next.is_some_and(|next| next.verb == Verb::Update);
    events.extend(action.finished_at.filter(|_| !is_superseded).map(|at| own(END, at, action.status())));
    Ok(events)
}

struct Presenter<'a> {
    session: &'a Session,
    stack: &'a Stack,
    ids: HashMap<String, String>,
    types: HashMap<&'a str, &'a str>,
    depth: Option<usize>,
}

impl<'a> Presenter<'a> {
    async fn new(session: &'a Session, stack: &'a Stack) -> Result<Self> {
        let types = stack.outline.resources.iter().map(|it| (it.path.as_str(), it.type_name.as_str())).collect();
        let (ids, depth) = (physical_ids(session, stack).await?, session.number("nested_depth")?);
        Ok(Self { session, stack, ids, types, depth })
    }

    /// The path of the stack that it is an event of, and the name and the type of its resource.
    fn subject<'e>(&'e self, event: &'e Event) -> (&'e str, String, &'e str) {
        match event.path.as_deref() {
            Some(path) => (split(path).0, split(path).1.to_owned(), self.types.get(path).copied().unwrap_or_default()),
            None => (&self.stack.path, self.stack.identity(&self.stack.path).0, "OS::Heat::Stack"),
        }
    }

    fn is_wanted(&self, event: &Event) -> bool {
        let (session, (_, name, type_name)) = (self.session, self.subject(event));
        event.path.as_ref().is_none_or(|path| self.stack.holds(path, self.depth.unwrap_or(0)))
            && ["", &name].contains(&session.part("resource"))
            && session.admits("resource_name", &name)
            && session.admits("resource_type", type_name)
            && session.admits_status(["resource_action", "resource_status"], &event.status)
    }

    fn describe(&self, event: &Event) -> Value {
        let (session, (holder, name, _)) = (self.session, self.subject(event));
        let stack_url = self.stack.url(session, holder);
        let resource_url = format!("{stack_url}/resources/{}", segment(&name));
        let mut links = vec![
            link("self", &format!("{resource_url}/events/{}", event.id())),
            link("resource", &resource_url),
            link("stack", &stack_url),
        ];
        links.extend(self.depth.map(|_| link("root_stack", &self.stack.url(session, ""))));
        let physical_id = match &event.path {
            Some(path) => self.ids.get(path).cloned().unwrap_or_default(),
            None => self.stack.identity(holder).1,
        };
        json!({
            "id": event.id(),
            "event_time": time(event.at),
            "resource_name": name,
            "logical_resource_id": name,
            "physical_resource_id": physical_id,
            "resource_status": event.status,
            "resource_status_reason": event.reason,
            "links": links,
        })
    }
}

fn position(id: &str) -> Result<(Uuid, i64)> {
    let parsed = id.split_once('.').and_then(|(action, number)| action.parse().ok().zip(number.parse().ok()));
    parsed.ok_or_else(|| Error::no_such("Event", id))
}

pub async fn list(session: Session) -> Result<Json<Value>> {
    let stack = Stack::find(&session).await?;
    let (history, presenter) = (session.backend.history(&stack.record).await?, Presenter::new(&session, &stack).await?);
    let is_descending = session.value("sort_dir").as_deref() != Some("asc");
    let limit = session.number("limit")?.unwrap_or(usize::MAX);
    let marker = session.value("marker").map(|marker| position(&marker)).transpose()?;
    // A marker that is not in the history has been pruned, so it is older than all that is.
    let marker = marker.map(|(id, number)| (history.iter().position(|action| action.id == id), number));
    let is_beyond = |place| marker.is_none_or(|marker| if is_descending { place < marker } else { place > marker });
    let mut order: Vec<_> =
        (0..history.len()).filter(|it| is_beyond((Some(*it), 0)) || is_beyond((Some(*it), END))).collect();
    if is_descending {
        order.reverse();
    }
    let mut listed = Vec::new();
    for index in order {
        let mut events = of_action(&session, &stack, &history[index], history.get(index + 1)).await?;
        events.retain(|event| is_beyond((Some(index), event.number)) && presenter.is_wanted(event));
        if is_descending {
            events.reverse();
        }
        listed.extend(events.iter().take(limit - listed.len()).map(|event| presenter.describe(event)));
        if listed.len() == limit {
            break;
        }
    }
    let resource = session.part("resource");
    if listed.is_empty() && !resource.is_empty() && marker.is_none() {
        return Err(Error::not_found(format_args!("No events found for resource {resource}")));
    }
    Ok(Json(json!({"events": listed})))
}

pub async fn show(session: Session) -> Result<Json<Value>> {
    let (stack, id) = (Stack::find(&session).await?, session.part("event"));
    let ((action, number), unknown) = (position(id)?, || Error::no_such("Event", id));
    let history = session.backend.history(&stack.record).await?;
    let action = history.iter().find(|it| it.id == action).ok_or_else(unknown)?;
    let (events, presenter) =
        (of_action(&session, &stack, action, None).await?, Presenter::new(&session, &stack).await?);
    let event = events.iter().find(|event| event.number == number && presenter.is_wanted(event)).ok_or_else(unknown)?;
    let mut shown = presenter.describe(event);
    shown["resource_type"] = presenter.subject(event).2.into();
    let path = join(&stack.path, session.part("resource"));
    let resource = stack.outline.resources.iter().find(|resource| resource.path == path && session.may_act);
    shown["resource_properties"] =
        stack.evaluate_map(&session, resource.map_or(&[], |it| &it.properties), None).await?;
    Ok(Json(json!({"event": shown})))
}
