//! Finds the data of a provision that the database has lost altogether, before empty twins of it are made.
//!
//! A backup knows nothing of a provision that was made after it. Applying that provision's template again would make
//! a new provision, with new markers, beside the one that is in service.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use shared_models::CloudId;
use tokio_util::sync::CancellationToken;
use topology::{Kind, Path};

use super::World;
use crate::cloud::Site;
use crate::decide::{Decision, Step};
use crate::fault::{Fault, Result};
use crate::json::Fields;
use crate::kinds::{Scope, driver};
use crate::marker::path_hash;
use crate::store::ownership;

/// Refuses a decision that makes something which holds data, if a lost provision of the same name has it already.
pub async fn check_no_lost_provision(world: &World<'_>, decision: &Decision) -> Result<()> {
    let mut made: BTreeMap<(CloudId, Kind), HashMap<String, &Path>> = BTreeMap::new();
    // A provision that was destroyed and made again after the backup is on record, with all its objects gone.
    if world.provision.is_some() && world.missing.gone.is_empty() {
        return Ok(());
    }
    for (path, diff) in &decision.diffs {
        let resource = &world.plan.topology.resources[path];
        if matches!(diff.step, Step::Create { replaces: None, .. }) && resource.kind.spec().data.is_some() {
            made.entry((world.cloud_for(resource)?.id, resource.kind)).or_default().insert(path_hash(path), path);
        }
    }
    let (core, name) = (&world.app.core, &world.plan.name);
    for ((cloud, kind), paths) in made {
        // With no prefix, a list has every provision's objects.
        let site =
            Site::open(world.app, world.sites[&cloud].cloud.clone(), None, Arc::default(), CancellationToken::new());
        let site = site.await?;
        for object in driver(kind).list(&site.view(), Scope::Project).await?.iter() {
            let Some(marker) = driver(kind).marker(object).filter(|marker| marker.has_clock_serial()) else { continue };
            let is_of_a_namesake =
                marker.prefix.is_of_installation(core.installation) && marker.prefix.is_of_name(name);
            let Some(path) = paths.get(&marker.path).filter(|_| is_of_a_namesake) else { continue };
            let id = object.text("id");
            if !ownership::is_accounted_for(core, &marker.prefix).await?
                && ownership::known(core, cloud, kind, &[id]).await?.is_empty()
            {
                return Err(Fault::refused(format!(
                    "{path}: the {kind} {id} exists already. It belongs to a provision named {name} that is not on \
                     record, as after a restored backup. Recover that provision, or adopt the {kind}, or delete it"
                )));
            }
        }
    }
    Ok(())
}
