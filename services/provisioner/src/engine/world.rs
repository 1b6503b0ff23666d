//! Loads a provision's records, logs in to its clouds, and reads what they hold.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Deref;
use std::sync::Arc;

use chrono::TimeDelta;
use serde_json::Value;
use shared_models::{CloudId, OwnerId};
use tokio_util::sync::CancellationToken;
use topology::{Resource, Topology};

use super::reclaim::{self, Reclaimed, Search};
use super::{narrowing, observe, policies};
use crate::app::App;
use crate::cloud::Site;
use crate::credentials::Cloud;
use crate::decide::Inputs;
use crate::fault::{Fault, Result};
use crate::ledger::{Key, Ledger, Record};
use crate::marker::serial_at;
use crate::store::provisions::{Plan, Provision};
use crate::store::{self, ownership, records, tombstones};

/// A provision this young that has no rows has made nothing, whatever has happened to the database.
const BRAND_NEW: TimeDelta = TimeDelta::seconds(5);

/// The inputs of a decision, with the means to read them and to act.
pub struct World<'a> {
    pub app: &'a App,
    pub inputs: Inputs<'a>,
    pub sites: BTreeMap<CloudId, Site>,
    /// The records as the database had them, before the cloud was read.
    pub stored: HashMap<Key, Record>,
    /// Objects with the provision's marker that had no row.
    pub reclaimed: Reclaimed,
    is_brand_new: bool,
}

impl<'a> Deref for World<'a> {
    type Target = Inputs<'a>;

    fn deref(&self) -> &Inputs<'a> {
        &self.inputs
    }
}

impl<'a> World<'a> {
    /// Loads the records, logs in to the clouds, and reads what they hold.
    pub async fn observe(
        app: &'a App,
        owner: OwnerId,
        provision: Option<&'a Provision>,
        plan: &'a Plan,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let mut world = Self::load(app, owner, provision, plan, cancel).await?;
        world.read_declared().await?;
        world.drop_outdated_objects();
        Ok(world)
    }

    /// Reads the clouds of a world that has only been loaded.
    pub async fn read_declared(&mut self) -> Result<()> {
        self.read(Search { declared: &self.inputs.plan.topology, is_destroy: false }).await
    }

    /// Reads the clouds for a destroy. `last` is what was last applied.
    pub async fn read_all(&mut self, last: &Topology) -> Result<()> {
        self.read(Search { declared: last, is_destroy: true }).await?;
        self.drop_outdated_objects();
        Ok(())
    }

    /// Empties the stored objects that have changed in the cloud. An operation needs to know only that they differ, and
    /// they take as much memory as the fresh ones.
    fn drop_outdated_objects(&mut self) {
        let empty = Arc::new(Value::Object(Default::default()));
        for stored in self.stored.values_mut().filter(|stored| !stored.details.observed.is_null()) {
            let now = self.inputs.ledger.get(&stored.key);
            if now.is_some_and(|now| !Arc::ptr_eq(&now.details.observed, &stored.details.observed)) {
                stored.details.observed = empty.clone();
            }
        }
    }

    /// Brings the records up to what the clouds hold, and takes back what they have lost track of.
    async fn read(&mut self, search: Search<'_>) -> Result<()> {
        let (missing, mut reclaimed, unlisted) = {
            let mut views: BTreeMap<_, _> = self.sites.iter().map(|(id, site)| (*id, site.bulk_view())).collect();
            if !search.is_destroy {
                views.values_mut().for_each(|view| view.narrowing = narrowing::of(self));
            }
            let marked = async {
                match self.provision.filter(|_| self.app.settings.search_markers && !self.is_brand_new) {
                    Some(provision) => reclaim::list_marked(self, &views, &provision.prefix, search).await,
                    None => Ok(Default::default()),
                }
            };
            let (missing, (marked, unlisted)) = futures::try_join!(observe::refresh(self, &views), marked)?;
            (missing, reclaim::reclaim(self, &views, marked, search).await?, unlisted)
        };
        policies::follow_the_cloud(self);
        let inputs = &mut self.inputs;
        for record in reclaimed.keys.iter().filter_map(|key| inputs.ledger.get(key)) {
            let newest = inputs.generations.entry(record.key.path.clone()).or_default();
            *newest = record.key.generation.max(*newest);
            inputs.serial = inputs.serial.max(record.serial() + 1);
        }
        inputs.warnings = [std::mem::take(&mut reclaimed.warnings), unlisted].concat();
        (inputs.missing, self.reclaimed) = (missing, reclaimed);
        Ok(())
    }

    /// Loads the records, and logs in to the clouds.
    pub async fn load(
        app: &'a App,
        owner: OwnerId,
        provision: Option<&'a Provision>,
        plan: &'a Plan,
        cancel: &CancellationToken,
    ) -> Result<Self> {
        let (records, tombstones, sharers) = match provision {
            Some(provision) => (
                records::load(&app.core, provision.id()).await?,
                tombstones::of_provision(&app.core, provision.id()).await?,
                ownership::sharers(&app.core, provision.id()).await?,
            ),
            None => Default::default(),
        };
        let now = store::now(&app.core).await?;
        let serials = records.iter().map(Record::serial).chain(tombstones.iter().map(|it| it.marker.serial));
        let serial = serials.map(|used| used + 1).fold(serial_at(now), u64::max);
        let is_brand_new = records.is_empty()
            && provision.is_some_and(|it| it.good_revision.is_none() && now - it.object.created_at < BRAND_NEW);
        let mut clouds: BTreeMap<CloudId, Cloud> = BTreeMap::new();
        for id in plan.clouds.values().chain([&plan.cloud_id]).collect::<BTreeSet<_>>() {
            clouds.insert(*id, app.cloud_of(owner, *id).await?);
        }
        // Other credentials for the same project take over; any others stay to look after what they made.
        let mut successors = HashMap::new();
        for id in records.iter().map(|record| record.cloud).collect::<BTreeSet<_>>() {
            if !clouds.contains_key(&id) {
                let cloud = app.cloud_of(owner, id).await?;
                match clouds.values().find(|other| other.binding == cloud.binding) {
                    Some(successor) => drop(successors.insert(id, successor.id)),
                    None => drop(clouds.insert(id, cloud)),
                }
            }
        }

        let ledger = Arc::new(Ledger::default());
        let mut generations = HashMap::new();
        let of_tombstones = tombstones.iter().map(|tombstone| Key::new(&tombstone.path, tombstone.generation));
        for Key { path, generation } in records.iter().map(|record| record.key.clone()).chain(of_tombstones) {
            generations.entry(path).and_modify(|most| *most = generation.max(*most)).or_insert(generation);
        }
        for record in &records {
            ledger.put(Record { cloud: *successors.get(&record.cloud).unwrap_or(&record.cloud), ..record.clone() });
        }
        let mut sites = BTreeMap::new();
        for (id, cloud) in clouds {
            let prefix = provision.map(|provision| provision.prefix.clone());
            sites.insert(id, Site::open(app, cloud, prefix, ledger.clone(), cancel.clone()).await?);
        }
        let stored = records.into_iter().map(|record| (record.key.clone(), record)).collect();
        let has_immutable = !plan.topology.guards.immutable.is_empty();
        let current_plan = match provision.filter(|it| has_immutable && it.plan_id != Some(plan.id)) {
            Some(provision) => provision.plan(&app.core, &app.core.db, provision.revision).await?,
            None => None,
        };
        let inputs = Inputs {
            installation: app.core.installation,
            provision,
            plan,
            current_plan,
            ledger,
            clouds: sites.iter().map(|(id, site)| (*id, site.facts.clone())).collect(),
            tombstones,
            sharers,
            serial,
            generations,
            missing: Default::default(),
            warnings: Vec::new(),
            usage: Default::default(),
        };
        let world = Self { app, inputs, sites, stored, reclaimed: Reclaimed::default(), is_brand_new };
        world.check_clouds().await?;

        Ok(world)
    }

    /// Refuses a plan whose clouds are not the ones that its template, or the provision, expects.
    async fn check_clouds(&self) -> Result<()> {
        let site = &self.sites[&self.plan.cloud_id];
        if let Some((provision, cloud)) = self.provision.and_then(|provision| Some((provision, provision.cloud_id?))) {
            let own = self.app.cloud_of(provision.object.owner, cloud).await?;
            if own.binding != site.cloud.binding && !self.stored.is_empty() {
                return Err(Fault::refused(format!(
                    "{} lives on the cloud {}, and {} points at another cloud, project or region",
                    provision.name, own.name, site.cloud.name
                )));
            }
        }
        for (name, expected) in &self.plan.topology.clouds {
            let identity = self.sites[&self.cloud_named(Some(name))?.id].client.identity().await?;
            let root = |url: &str| url.trim_end_matches('/').trim_end_matches("/v3").to_lowercase();
            let facts = [
                ("URL", expected.auth_url.as_deref().map(root), [root(&identity.auth_url), root(&identity.auth_url)]),
                ("project", expected.project.clone(), [identity.project_name.clone(), identity.project_id.clone()]),
                ("user", expected.user.clone(), [identity.user_name.clone(), identity.user_id.clone()]),
            ];
            for (what, expected, actual) in facts {
                if let Some(expected) = expected.filter(|expected| !actual.contains(expected)) {
                    let actual = &actual[0];
                    return Err(Fault::refused(format!(
                        "the template gives the {what} of the cloud {name} as {expected}, but it is stored as {actual}"
                    )));
                }
            }
        }
        Ok(())
    }

    /// Where a declared resource belongs.
    pub fn site_for(&self, resource: &Resource) -> Result<&Site> {
        Ok(&self.sites[&self.cloud_for(resource)?.id])
    }

    /// Where a record's object is.
    pub fn site_of(&self, record: &Record) -> &Site {
        &self.sites[&record.cloud]
    }
}
