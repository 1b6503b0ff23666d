//! The events that tell of the work on one resource.

use openstack::Class;
use serde_json::json;
use service::NewEvent;
use shared_models::{Action, EventStatus};
use topology::{Kind, Removal};

use super::Run;
use crate::decide::Step;
use crate::fault::{Fault, Result};
use crate::ledger::Record;

/// A piece of work, with what its events say at its start and at its end.
pub(super) struct Activity {
    action: Action,
    doing: String,
    done: &'static str,
}

impl Activity {
    /// That of a declared resource's step, if it is worth telling. `previewed` is what the preview calls it.
    pub fn of_step(kind: Kind, step: &Step, previewed: Option<Action>) -> Option<Self> {
        let (action, doing, done) = match (step, previewed) {
            (Step::Create { replaces: Some(_), .. }, _) => (Action::Replace, "replacing", "replaced"),
            (Step::Create { .. }, _) => (Action::Create, "creating", "created"),
            (Step::Adopt(_), _) => (Action::Adopt, "adopting", "adopted"),
            (Step::Converge(_), Some(Action::Update)) => (Action::Update, "updating", "updated"),
            (Step::Converge(_), Some(Action::Wait)) => (Action::Wait, "waiting for", "ready"),
            _ => return None,
        };
        Some(Self { action, doing: format!("{doing} {kind}"), done })
    }
}

impl Run<'_> {
    pub(super) fn removal_activity(&self, record: &Record, removal: Removal) -> Activity {
        let has_successor =
            self.decision.diffs.get(&record.key.path).is_some_and(|it| !matches!(it.step, Step::Nothing));
        let (action, doing, done) = match (removal, has_successor) {
            (Removal::Retain, false) => (Action::Retain, "retaining", "retained"),
            (Removal::Retain, true) => (Action::Replace, "retaining the old", "retained"),
            (_, false) => (Action::Delete, "deleting", "deleted"),
            (_, true) => (Action::Replace, "deleting the old", "the old one is deleted"),
        };
        Activity { action, doing: format!("{doing} {}", record.kind), done }
    }

    fn event(&self, path: &str, status: EventStatus, message: &str) -> NewEvent {
        NewEvent::new(status, self.world.ledger.mask(message)).about(path)
    }

    pub(super) fn emit(&self, path: &str, status: EventStatus, message: impl AsRef<str>) {
        self.job.emit(self.event(path, status, message.as_ref()));
    }

    /// Tells of a moved resource whose marker has been renewed.
    pub(super) fn emit_move(&self, record: &Record) {
        self.job.emit(self.event(&record.key.path, EventStatus::Succeeded, "moved").of_action(Action::Move));
    }

    pub(super) fn emit_start(&self, path: &str, activity: &Activity) {
        self.job.emit(self.event(path, EventStatus::Started, &activity.doing).of_action(activity.action));
    }

    /// Runs one resource's work between the events that tell of it.
    pub(super) async fn with_events(
        &self,
        path: &str,
        activity: &Activity,
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        if self.job.cancel.is_cancelled() {
            return Err(Fault::cancelled());
        }
        let event = |status, message: &str| self.event(path, status, message).of_action(activity.action);
        self.emit_start(path, activity);
        let result = work.await;
        match &result {
            Ok(()) => self.job.emit(event(EventStatus::Succeeded, activity.done)),
            Err(fault) if fault.interrupted => {}
            Err(fault) if fault.class == Class::Cancelled => self.job.emit(event(EventStatus::Skipped, "cancelled")),
            Err(fault) => {
                self.job
                    .emit(event(EventStatus::Failed, &fault.message).details(json!({"requestId": fault.request_id})));
                if let Some(record) = self.world.ledger.generations(path).first() {
                    self.journal.record_error(&record.key, &self.world.ledger.mask(&fault.message)).await?;
                }
            }
        }
        result
    }
}
