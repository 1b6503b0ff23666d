//! What all of v1.0's collections have: `GET /ids`, `DELETE /{id}` and `DELETE /all`.

use client::Named;
use client::deployer::{ANSIBLE_OUTPUTS, BENCHMARKS, DEPLOYMENTS, PLAYBOOKS};
use client::planner::TEMPLATES;
use client::provisioner::{CLOUDS, FOREIGN_CREDENTIALS, KEY_PAIRS, PROVISIONS, SCRIPTS};
use service::{Json, Path, Result};
use uuid::Uuid;

use super::api::Api;
use super::credentials::Credential;
use super::session::{Scope, Session, found};
use super::{credentials, deployments, parse_id, plans};

/// One of the services' own collections.
type Native = client::Collection<Uuid, Named>;

/// What one of DRIP's collections holds.
#[derive(Clone, Copy)]
enum Holds {
    /// OpenStack's and other providers'.
    Credentials,
    Plans,
    Deployments,
    Just(Native),
}

/// One of DRIP's collections.
#[derive(Clone, Copy)]
struct Collection {
    path: &'static str,
    noun: &'static str,
    holds: Holds,
    /// What a delete answers before the id. DRIP spaces it in three ways.
    deleted: &'static str,
}

const fn collection(path: &'static str, noun: &'static str, holds: Holds) -> Collection {
    Collection { path, noun, holds, deleted: "Deleted : " }
}

const COLLECTIONS: [Collection; 10] = [
    Collection { deleted: "Deleted :", ..collection("credentials/cloud", "credential", Holds::Credentials) },
    Collection { deleted: "Deleted: ", ..collection("keys", "key pair", Holds::Just(KEY_PAIRS.of_any_kind())) },
    Collection { deleted: "Deleted: ", ..collection("script", "script", Holds::Just(SCRIPTS.of_any_kind())) },
    collection("tosca", "template", Holds::Just(TEMPLATES.of_any_kind())),
    collection("planner", "plan", Holds::Plans),
    collection("provisioner", "provision", Holds::Just(PROVISIONS.of_any_kind())),
    collection("deployer", "deployment", Holds::Deployments),
    collection("deployer/configuration", "configuration", Holds::Just(PLAYBOOKS.of_any_kind())),
    collection("deployer/ansible", "Ansible output", Holds::Just(ANSIBLE_OUTPUTS.of_any_kind())),
    collection("benchmark", "benchmark", Holds::Just(BENCHMARKS.of_any_kind())),
];

pub fn add(api: &mut Api) {
    for collection in COLLECTIONS {
        let Collection { path, noun, .. } = collection;
        let ids = move |session: Session| async move { collection.ids(&session, Scope::Visible).await.map(Json) };
        api.get(&format!("{path}/ids"), &format!("List the ids of {noun}s, oldest first"), ids).gives_strings();
        let delete = move |session: Session, Path(id): Path<String>| collection.delete(session, id);
        api.delete(&format!("{path}/{{id}}"), &format!("Delete one {noun}"), delete);
        let delete_all = move |session: Session| collection.delete_all(session);
        api.delete(&format!("{path}/all"), &format!("Delete all of an admin's own {noun}s"), delete_all);
    }
}

/// The ids in one of the services' collections, oldest first.
pub async fn native_ids(session: &Session, native: Native, scope: Scope) -> Result<Vec<Uuid>> {
    let mut ids = Vec::from_iter(session.list(native.list(), scope).await?.into_iter().map(|object| object.id));
    ids.sort();
    Ok(ids)
}

impl Collection {
    async fn ids(self, session: &Session, scope: Scope) -> Result<Vec<Uuid>> {
        let mut ids = match self.holds {
            Holds::Credentials => {
                let foreign = native_ids(session, FOREIGN_CREDENTIALS.of_any_kind(), scope).await?;
                [native_ids(session, CLOUDS.of_any_kind(), scope).await?, foreign].concat()
            }
            Holds::Plans => plans::ids(session, scope).await?,
            Holds::Deployments => deployments::ids(session, scope).await?,
            Holds::Just(native) => native_ids(session, native, scope).await?,
        };
        ids.sort();
        Ok(ids)
    }

    async fn remove(self, session: &Session, id: Uuid) -> Result<()> {
        let call = match self.holds {
            Holds::Credentials => match credentials::find(session, id).await? {
                Credential::OpenStack(_) => CLOUDS.delete(id.into()),
                Credential::Foreign(_) => FOREIGN_CREDENTIALS.delete(id.into()),
            },
            Holds::Plans => return plans::delete(session, id).await,
            Holds::Deployments => DEPLOYMENTS.delete(id.into()),
            Holds::Just(native) => native.delete(id),
        };
        session.delete(call).await
    }

    async fn delete(self, session: Session, id: String) -> Result<String> {
        let id: Uuid = parse_id(&id, self.noun)?;
        self.remove(&session, id).await?;
        Ok(format!("{}{id}", self.deleted))
    }

    /// One object that cannot go does not keep the others from going.
    async fn delete_all(self, session: Session) -> Result<&'static str> {
        session.require_admin()?;
        let mut outcome = Ok("Done");
        for id in self.ids(&session, Scope::Own).await?.into_iter().rev() {
            let removed = found(self.remove(&session, id).await);
            outcome = outcome.and_then(|done| removed.map(|_| done));
        }
        outcome
    }
}
