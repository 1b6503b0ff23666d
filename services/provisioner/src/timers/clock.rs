//! Acts on the timers that are due.
//!
//! A timer is moved on in the transaction that enqueues its operation, under the provision's lock. So several replicas
//! act once, and a timer stays due for as long as nobody has acted on it.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde_json::json;
use service::notices::{self, Notice};
use service::{Core, Problem, Result};
use shared_models::{DestroyRequest, ExpiryAction, OperationKind, OwnerId, Power, PowerCause, ProvisionId, Topic};
use sqlx::PgConnection;

use super::hours::Timetable;
use crate::app::App;
use crate::store::output_reads;
use crate::store::power::{Asleep, WantedPower};
use crate::store::provisions::{PROVISIONS, Provision};
use crate::work::power::{self, Switching};
use crate::work::{Requester, destroy};

const EXPIRED: Asleep = Asleep { power: Power::Shelved, cause: PowerCause::Expiry };

/// Looks at the timers for as long as the service runs.
pub async fn forever(app: App) {
    let due = "SELECT owner_id, id FROM provisions
               WHERE next_timer(expired, expires_at, expiry_notice_at, hours_change_at, power_retry_at) <= now()";
    loop {
        tokio::time::sleep(app.settings.sweep_interval).await;
        let due = sqlx::query_as(due).fetch_all(&app.core.db).await;
        for (owner, id) in
            due.inspect_err(|error| tracing::warn!(%error, "could not read the timers")).unwrap_or_default()
        {
            if let Err(problem) = act(&app.core, owner, id).await {
                tracing::warn!(problem.detail, provision = %id, "could not act on a timer");
            }
        }
    }
}

async fn act(core: &Core, owner: OwnerId, id: ProvisionId) -> Result<()> {
    let mut tx = core.db.begin().await?;
    let lock = sqlx::query_scalar("SELECT now() FROM provisions WHERE id = $1 FOR NO KEY UPDATE SKIP LOCKED");
    let Some(now) = lock.bind(id).fetch_optional(&mut *tx).await? else { return Ok(()) };
    // Read after the lock, so that another replica's work is seen.
    let provision: Provision = PROVISIONS.owned_by(&mut *tx, owner, id).await?;
    let is_busy = sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM operations WHERE subject = $1 AND finished_at IS NULL AND (exclusive OR kind <> 'drift'))
             OR EXISTS (SELECT FROM deployments WHERE provision_id = $1 AND finished_at IS NULL)",
    );
    let must_wait = is_busy.bind(id).fetch_one(&mut *tx).await? || provision.held_by.is_some();
    let is_due = |moment: Option<DateTime<Utc>>| moment.is_some_and(|moment| moment <= now);
    let mut turn = Turn { core, tx: &mut tx, provision: &provision, now };
    if is_due(provision.expires_at) && !provision.expired {
        if !must_wait {
            turn.expire().await?;
        }
    } else if is_due(provision.expiry_notice_at) {
        turn.give_notice().await?;
    } else if is_due(provision.hours_change_at) && !must_wait {
        turn.keep_hours().await?;
    } else if is_due(provision.power_retry_at) && !must_wait {
        turn.try_again().await?;
    }
    Ok(tx.commit().await?)
}

/// One look at a locked provision.
struct Turn<'a> {
    core: &'a Core,
    tx: &'a mut PgConnection,
    provision: &'a Provision,
    now: DateTime<Utc>,
}

impl Turn<'_> {
    async fn update(&mut self, sql: &'static str) -> sqlx::Result<()> {
        sqlx::query(sql).bind(self.provision.id()).execute(&mut *self.tx).await.map(drop)
    }

    async fn publish(&mut self, topic: Topic, text: String) -> sqlx::Result<()> {
        let Provision { object, name, .. } = self.provision;
        notices::publish(self.tx, Notice { owner: object.owner, topic, provision_id: Some(object.id), name, text })
            .await
    }

    /// Whether its expiry destroys it as things stand, and what becomes of it in words.
    async fn fate(&mut self) -> Result<(bool, &'static str)> {
        let is_read = !output_reads::readers(&mut *self.tx, self.provision.id()).await?.is_empty();
        Ok(match self.provision.expiry_action {
            ExpiryAction::Shelve => (false, "shelved"),
            ExpiryAction::Destroy if self.provision.protected => {
                (false, "shelved and not destroyed, as it is protected")
            }
            ExpiryAction::Destroy if is_read => (false, "shelved and not destroyed, as others read its outputs"),
            ExpiryAction::Destroy => (true, "destroyed"),
        })
    }

    async fn give_notice(&mut self) -> Result<()> {
        self.update("UPDATE provisions SET expiry_notice_at = NULL WHERE id = $1").await?;
        let (name, (_, fate)) = (&self.provision.name, self.fate().await?);
        let at = self.provision.expires_at.unwrap_or(self.now).format("%Y-%m-%d %H:%M UTC");
        let text =
            format!("{name} expires at {at}, and will then be {fate}. `runnel expire {name} --in TIME` extends it.");
        Ok(self.publish(Topic::Expiring, text).await?)
    }

    async fn expire(&mut self) -> Result<()> {
        self.update("UPDATE provisions SET expired = true, expiry_notice_at = NULL, updated_at = now() WHERE id = $1")
            .await?;
        let (destroys, fate) = self.fate().await?;
        self.publish(Topic::Expired, format!("{} has expired, and is being {fate}.", self.provision.name)).await?;
        if !destroys {
            return self.put_to_sleep(EXPIRED).await;
        }
        let work = (OperationKind::Destroy, json!(DestroyRequest::default()));
        destroy::start(
            self.core,
            self.tx,
            self.provision,
            work,
            Requester::timer(format!("destroy {} (expired)", self.provision.name)),
        )
        .await
        .map(drop)
    }

    async fn try_again(&mut self) -> Result<()> {
        self.update("UPDATE provisions SET power_retry_at = NULL WHERE id = $1").await?;
        if self.provision.expired {
            return self.put_to_sleep(EXPIRED).await;
        }
        let switching = Switching { is_timed: true, ..Switching::default() };
        let requester = Requester::timer("try a timer's change of power again");
        power::start(self.core, self.tx, self.provision, (&self.provision.wanted_power, &switching), requester).await?;
        Ok(())
    }

    async fn keep_hours(&mut self) -> Result<()> {
        let provision = self.provision;
        let hours = provision.hours.as_ref().ok_or_else(|| Problem::internal("hours are due, and there are none"))?;
        let timetable = Timetable::new(hours).map_err(Problem::invalid)?;
        let update = sqlx::query("UPDATE provisions SET hours_change_at = $2 WHERE id = $1");
        update.bind(provision.id()).bind(timetable.next_change(self.now)).execute(&mut *self.tx).await?;
        if !timetable.is_open(self.now) {
            return self.put_to_sleep(Asleep { power: hours.otherwise, cause: PowerCause::Hours }).await;
        }
        let mut wanted = provision.wanted_power.0.clone();
        let is_timed = |_: &String, asleep: &mut Asleep| asleep.cause == PowerCause::Hours && !provision.expired;
        let servers: BTreeSet<_> = wanted.extract_if(.., is_timed).map(|(path, _)| path).collect();
        self.switch(&wanted, servers, "start", "hours").await
    }

    /// What someone has stopped on purpose keeps that as its cause, so that the next morning does not start it.
    /// Every server is looked at, since one that is on record as asleep may have been started by hand.
    async fn put_to_sleep(&mut self, asleep: Asleep) -> Result<()> {
        let mut wanted = self.provision.wanted_power.0.clone();
        let servers = power::servers(self.core, self.tx, self.provision).await?;
        for server in &servers {
            let entry = wanted.entry(server.clone()).or_insert(asleep);
            entry.power = entry.power.max(asleep.power);
            if entry.cause == PowerCause::Hours {
                entry.cause = asleep.cause;
            }
        }
        let verb = if asleep.power == Power::Shelved { "shelve" } else { "stop" };
        self.switch(&wanted, servers, verb, if asleep.cause == PowerCause::Hours { "hours" } else { "expired" }).await
    }

    async fn switch(&mut self, wanted: &WantedPower, servers: BTreeSet<String>, verb: &str, cause: &str) -> Result<()> {
        if !servers.is_empty() {
            let switching = Switching { servers, reboots: false, is_timed: true };
            let requester = Requester::timer(format!("{} ({cause})", switching.summary(verb)));
            power::start(self.core, self.tx, self.provision, (wanted, &switching), requester).await?;
        }
        Ok(())
    }
}
