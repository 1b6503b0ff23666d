//! What a machine has written to its console, fit to be shown.

use std::time::Duration;

use serde_json::Value;
use service::{Job, NewEvent};
use shared_models::EventStatus;
use topology::Expr;
use topology::kind::Values;

use super::World;
use crate::decide::prepare::redact;
use crate::fault::{Fault, Result};
use crate::ledger::Record;

/// How many lines a failure shows.
const TAIL: u32 = 20;
/// Short, so that fetching the console's log does not delay the report of the failure.
const TAIL_TIMEOUT: Duration = Duration::from_secs(10);

/// The end of a server's console. A boot script may print its own text, so every secret that went into one is masked.
pub async fn read(world: &World<'_>, server: &Record, lines: Option<u32>) -> Result<String> {
    let log = world.site_of(server).console(server.id(), lines).await?;
    let (values, mut secrets) = (world.actual_values(), Vec::new());
    for expr in world.plan.topology.resources.values().flat_map(|resource| resource.attributes.values()) {
        expr.walk(&mut |part| {
            if matches!(part, Expr::Sensitive(_) | Expr::Attribute { .. }) {
                secrets.extend(part.evaluate(&values).ok().filter(|it| it.sensitive).and_then(|it| it.value));
            }
        });
    }
    // The server may have been built under an earlier plan, with other secrets.
    let details = &server.details;
    secrets.extend(details.sensitive.iter().filter_map(|name| details.applied.get(name)).cloned());
    let all = Values::from_iter([(String::new(), Value::from(secrets))]);
    Ok(world.ledger.mask(&redact(Fault::refused(log), &all, &[String::new()].into()).message))
}

/// Tells the end of the console of a machine that has failed, if it has one and the cloud gives it.
pub async fn report(job: &Job, world: &World<'_>, record: &Record) {
    if !record.kind.spec().is_machine {
        return;
    }
    let log = tokio::time::timeout(TAIL_TIMEOUT, read(world, record, Some(TAIL))).await;
    if let Some(log) = log.ok().and_then(Result::ok).filter(|log| !log.trim().is_empty()) {
        let message = format!("the end of its console:\n{}", log.trim_end());
        job.emit(NewEvent::new(EventStatus::Warning, message).about(&record.key.path));
    }
}
