//! The members of Octavia's pools. Each write locks the whole balancer for seconds, so those that are ready at about
//! the same time go in one call.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::try_join_all;
use openstack::{Api, Class};
use serde_json::{Value, json};
use shared_models::ResourceState;
use tokio::sync::oneshot;
use tokio::time::Instant;
use topology::Kind;
use topology::diff::Difference;
use topology::kind::{Service, Values};

use super::locks::take_turn;
use super::rest::{CLOUD_ID, Rest};
use super::{Desired, Driver, Health, Scope, driver};
use crate::cloud::{Site, View};
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::ledger::Record;

const MEMBERS: Rest = Rest::new(Kind::PoolMember);
/// A batch is sent once nothing has been on its way to it for this long.
const QUIET: Duration = Duration::from_millis(250);
/// The longest that a member waits for others' machines.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const STEP: Duration = Duration::from_millis(25);
/// All that a request can say of a member. A batch resets what it leaves out.
const WRITABLE: &[&str] = &[
    "name",
    "address",
    "protocol_port",
    "subnet_id",
    "weight",
    "backup",
    "admin_state_up",
    "monitor_address",
    "monitor_port",
    "tags",
];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Write {
    Put,
    Remove,
}

pub(super) async fn of_pool(view: &View<'_>, pool: &str) -> Result<Vec<Value>> {
    MEMBERS.list_under(view, &Values::from_iter([("pool_id".into(), pool.into())])).await
}

/// Whether more members may be about to be added: some are past their checks, or a machine is still being made.
fn are_more_coming(site: &Site) -> bool {
    let is_under_way = |record: &Arc<Record>| {
        record.state == ResourceState::Creating
            && record.kind.spec().collection().is_some_and(|it| it.service != Service::LoadBalancer)
            && !matches!(driver(record.kind).health(&record.details.observed), Health::Failed(_))
    };
    site.queues.with_approaching(|ids| !ids.is_empty()) || site.ledger.all().iter().any(is_under_way)
}

async fn gather(site: &Site, batch: &str, write: Write) -> Result<()> {
    let (since, mut calm_since, mut seen) = (Instant::now(), Instant::now(), 0);
    while calm_since.elapsed() < QUIET && since.elapsed() < LONGEST_WAIT {
        site.pause(STEP).await?;
        let queued = site.queues.with_batch(batch, |queue| queue.len());
        if std::mem::replace(&mut seen, queued) < queued || write == Write::Put && are_more_coming(site) {
            calm_since = Instant::now();
        }
    }
    Ok(())
}

/// Sends several members in one call. False if each has to go by itself.
async fn send(site: &Site, pool: &str, write: Write, members: &[&Value]) -> Result<bool> {
    let path = format!("lbaas/pools/{}/members", openstack::segment(pool));
    let (path, listed) = match write {
        Write::Put => (path + "?additive_only=true", members.iter().map(|member| member.pick(WRITABLE)).collect()),
        Write::Remove => {
            let mut staying = of_pool(&site.view(), pool).await?;
            staying.retain(|present| members.iter().all(|leaving| leaving["id"] != present["id"]));
            // This call deletes whatever it leaves out, so it is not for a pool that anyone else adds to.
            let is_ours = |id: &str| site.ledger.with_id(id).is_some_and(|record| !record.borrowed);
            if !is_ours(pool) || !staying.iter().all(|member| is_ours(member.text("id"))) {
                return Ok(false);
            }
            (path, staying.iter().map(|member| member.pick(WRITABLE)).collect::<Vec<_>>())
        }
    };
    match site.client.put_once(Api::LoadBalancer, &path, &json!({"members": listed})).await {
        Ok(_) => Ok(true),
        Err(error) if matches!(error.class, Class::Unknown | Class::Cancelled | Class::InUse) => Err(error.into()),
        // Nothing was changed, and single calls will show which one is at fault.
        Err(_) => Ok(false),
    }
}

/// Has a member written together with others. False if it has to be sent by itself.
async fn in_batch(site: &Site, write: Write, member: Value) -> Result<bool> {
    let pool = member.text("pool_id").to_owned();
    let (batch, (sender, answer)) = (format!("{write:?} {pool}"), oneshot::channel());
    let is_first = site.queues.with_batch(&batch, |queue| {
        queue.push((member, sender));
        queue.len() == 1
    });
    if is_first {
        let turn = async {
            gather(site, &batch, write).await?;
            take_turn(site, Kind::PoolMember, &json!({"pool_id": pool})).await
        };
        let turn = turn.await;
        let queue = site.queues.with_batch(&batch, std::mem::take);
        let members: Vec<&Value> = queue.iter().map(|(member, _)| member).collect();
        let sent = match &turn {
            Ok(_) if members.len() == 1 => Ok(false),
            Ok(_) => send(site, &pool, write, &members).await,
            Err(fault) => Err(fault.clone()),
        };
        for (_, sender) in queue {
            // The requester is gone only if the whole operation was dropped.
            let _ = sender.send(sent.clone().map(|is_sent| is_sent.then_some(())).transpose());
        }
    }
    Ok(answer.await.map_err(|_| Fault::cancelled())?.transpose()?.is_some())
}

pub struct Member;

#[async_trait]
impl Driver for Member {
    fn kind(&self) -> Kind {
        Kind::PoolMember
    }

    /// Those of the pools that the provision has members in.
    async fn list(&self, view: &View<'_>, _: Scope) -> Result<Arc<Vec<Value>>> {
        let records = view.ledger.all();
        let own = records.iter().filter(|record| record.kind == self.kind() && record.cloud == view.id);
        let pools: BTreeSet<&str> = own.filter_map(|record| record.details.applied.given("pool_id")).collect();
        Ok(Arc::new(try_join_all(pools.into_iter().map(|pool| of_pool(view, pool))).await?.concat()))
    }

    /// A template names one only by the id that Octavia gave it.
    async fn named(&self, view: &View<'_>, name: &str) -> Result<Vec<Value>> {
        let pools = driver(Kind::Pool).list(view, Scope::Project).await?;
        let pool = pools.iter().find(|pool| pool.items("members").iter().any(|member| member["id"] == name));
        let Some(pool) = pool else { return Ok(Vec::new()) };
        Ok(of_pool(view, pool.text("id")).await?.into_iter().filter(|member| member[CLOUD_ID] == name).collect())
    }

    async fn equivalent(&self, site: &Site, desired: &Desired<'_>) -> Result<Option<Value>> {
        let id = MEMBERS.natural_id(desired.values).unwrap_or_default();
        site.queues.with_approaching(|ids| ids.insert(id.clone()));
        let found = MEMBERS.read(&site.view(), &id).await;
        if !matches!(found, Ok(None)) {
            site.queues.with_approaching(|ids| ids.remove(&id));
        }
        found
    }

    async fn create(&self, site: &Site, desired: &Desired<'_>) -> Result<Value> {
        let id = MEMBERS.natural_id(desired.values).unwrap_or_default();
        site.queues.with_approaching(|ids| ids.remove(&id));
        let mut member = Value::from(desired.values.clone());
        if !in_batch(site, Write::Put, member.clone()).await? {
            return MEMBERS.create(site, desired.values.clone()).await;
        }
        member["status"] = "PENDING_CREATE".into();
        Ok(member)
    }

    async fn update(
        &self,
        site: &Site,
        object: &Value,
        changes: &[Difference],
        desired: &Desired<'_>,
    ) -> Result<Option<Value>> {
        let fields = MEMBERS.fields_to_update(changes, desired);
        let mut whole = object.clone();
        fields.iter().for_each(|(name, value)| whole[name] = value.clone());
        if !in_batch(site, Write::Put, whole).await? {
            MEMBERS.update(site, object, fields).await?;
        }
        Ok(None)
    }

    async fn delete(&self, site: &Site, object: &Value) -> Result<()> {
        if in_batch(site, Write::Remove, object.clone()).await? {
            return Ok(());
        }
        // The reply to a batch gives no ids, so one that was never read since has none.
        match MEMBERS.read(&site.view(), object.text("id")).await? {
            Some(member) => MEMBERS.delete(site, &member).await,
            None => Ok(()),
        }
    }
}
