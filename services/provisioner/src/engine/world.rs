//! Everything that one look at a provision needs: its records, its clouds and its plan.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use chrono::TimeDelta;
use shared_models::{CloudId, OwnerId};
use tokio_util::sync::CancellationToken;
use topology::{Context, Evaluated, Kind, Path, Resource, Scope, Topology};

use super::decide::Going;
use super::observe::{self, Missing};
use super::reclaim::{self, Reclaimed, Search};
use super::usage::Usage;
use crate::app::App;
use crate::cloud::Site;
use crate::credentials::Cloud;
use crate::fault::{Fault, Result};
use crate::ledger::{Key, Ledger, Record};
use crate::marker::serial_at;
use crate::store::ownership::{self, Sharer};
use crate::store::provisions::{Plan, Provision};
use crate::store::tombstones::Tombstone;
use crate::store::{self, records, tombstones};

/// A provision this young that has no rows has made nothing, whatever has happened to the database.
const BRAND_NEW: TimeDelta = TimeDelta::seconds(5);

pub struct World<'a> {
    pub app: &'a App,
    /// Absent in the preview of a first apply.
    pub provision: Option<&'a Provision>,
    pub plan: &'a Plan,
    pub ledger: Arc<Ledger>,
    pub sites: BTreeMap<CloudId, Site>,
    /// The records as the database had them, before the cloud was read.
    pub stored: HashMap<Key, Record>,
    /// Records whose objects turned out not to exist. They are no longer in the ledger.
    pub gone: BTreeMap<Key, Record>,
    /// Those among `gone` whose objects exist, and have been taken over by another provision.
    pub taken_over: BTreeSet<Key>,
    /// Objects with the provision's marker that had no row.
    pub reclaimed: Reclaimed,
    pub warnings: Vec<String>,
    pub tombstones: Vec<Tombstone>,
    /// The rows, of any provision, that share this one's objects.
    pub sharers: Vec<Sharer>,
    /// The end of the markers of whatever is made now.
    pub serial: u64,
    pub(super) usage: Usage,
    is_brand_new: bool,
    /// The highest generation that each path's records and tombstones have.
    generations: HashMap<Path, u32>,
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
        world.read(Search { declared: &plan.topology, is_final: false }).await?;
        Ok(world)
    }

    /// Reads the clouds for a destroy. `last` is what was last applied.
    pub async fn read_all(&mut self, last: &Topology) -> Result<()> {
        self.read(Search { declared: last, is_final: true }).await
    }

    /// Brings the records up to what the clouds hold, and takes back what they have lost track of.
    async fn read(&mut self, search: Search<'_>) -> Result<()> {
        let (Missing { gone, taken_over }, mut reclaimed, unlisted) = {
            let views = self.sites.iter().map(|(id, site)| (*id, site.survey())).collect();
            let marked = async {
                match self.provision.filter(|_| self.app.settings.search_markers && !self.is_brand_new) {
                    Some(provision) => reclaim::list_marked(self, &views, &provision.prefix, search).await,
                    None => Ok(Default::default()),
                }
            };
            let (missing, (marked, unlisted)) = futures::try_join!(observe::refresh(self, &views), marked)?;
            (missing, reclaim::reclaim(self, &views, marked, search).await?, unlisted)
        };
        for record in reclaimed.keys.iter().filter_map(|key| self.ledger.get(key)) {
            let newest = self.generations.entry(record.key.0.clone()).or_default();
            *newest = record.key.1.max(*newest);
            self.serial = self.serial.max(record.serial() + 1);
        }
        self.warnings = [std::mem::take(&mut reclaimed.warnings), unlisted].concat();
        (self.gone, self.taken_over, self.reclaimed) = (gone, taken_over, reclaimed);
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
        let buried = tombstones.iter().map(|tombstone| (tombstone.path.clone(), tombstone.generation));
        for (path, generation) in records.iter().map(|record| record.key.clone()).chain(buried) {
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
        let (gone, taken_over, reclaimed, warnings) = Default::default();
        let world = Self {
            app,
            provision,
            plan,
            ledger,
            sites,
            stored,
            gone,
            taken_over,
            reclaimed,
            warnings,
            tombstones,
            sharers,
            serial,
            usage: Usage::default(),
            is_brand_new,
            generations,
        };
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
            let identity = self.site_named(Some(name))?.client.identity().await?;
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

    fn site_named(&self, name: Option<&String>) -> Result<&Site> {
        let Some(name) = name else { return Ok(&self.sites[&self.plan.cloud_id]) };
        let id = self.plan.clouds.get(name).ok_or_else(|| Fault::refused(format!("there is no cloud named {name}")))?;
        Ok(&self.sites[id])
    }

    /// Where a declared resource belongs.
    pub fn site_for(&self, resource: &Resource) -> Result<&Site> {
        self.site_named(resource.cloud.as_ref())
    }

    /// Where a record's object is.
    pub fn site_of(&self, record: &Record) -> &Site {
        &self.sites[&record.cloud]
    }

    /// Whether a stored cloud is the site's own project and region. One that is no longer in use was replaced by it.
    pub fn is_same_place(&self, cloud: CloudId, site: &Site) -> bool {
        self.sites.get(&cloud).is_none_or(|other| other.cloud.binding == site.cloud.binding)
    }

    /// Whether an object with this natural id may be the work of a request of ours whose outcome is not known.
    pub fn may_have_landed(&self, site: &Site, kind: Kind, id: &str) -> bool {
        let asked_for_it = |it: &&Tombstone| it.kind == kind && it.natural_id.as_deref() == Some(id);
        self.tombstones.iter().filter(asked_for_it).any(|it| !it.has_spared && self.is_same_place(it.cloud_id, site))
    }

    /// Whether a sharer is still there once these records have gone.
    pub fn outlasts(&self, sharer: &Sharer, going: &BTreeMap<Key, Going>) -> bool {
        self.provision.is_none_or(|own| own.id() != sharer.provision)
            || self.ledger.get(&sharer.key).is_some() && !going.contains_key(&sharer.key)
    }

    /// A generation that no row or tombstone of the path has.
    pub fn next_generation(&self, path: &str) -> u32 {
        self.generations.get(path).map_or(1, |most| most + 1)
    }

    /// What expressions see once resources exist.
    pub fn facts(&self) -> Facts<'_> {
        Facts { ledger: &self.ledger, provision: self.provision }
    }
}

/// Evaluates expressions against the resources that are ready.
pub struct Facts<'a> {
    pub ledger: &'a Ledger,
    pub provision: Option<&'a Provision>,
}

impl Scope for Facts<'_> {
    fn attribute(&self, resource: &str, name: &str) -> Evaluated {
        self.ledger.current(resource).map(|record| self.ledger.field(&record, name)).unwrap_or_default()
    }

    fn context(&self, context: Context) -> Evaluated {
        let of = |provision: &Provision| match context {
            Context::ProvisionId => Evaluated::known(provision.id().to_string()),
            Context::PublicKey => Evaluated::known(provision.public_key.clone()),
            // The routes that give out secrets put the key in its place first.
            Context::PrivateKey => Evaluated { value: Some(topology::HIDDEN.into()), sensitive: true },
        };
        self.provision.map(of).unwrap_or_default()
    }
}
