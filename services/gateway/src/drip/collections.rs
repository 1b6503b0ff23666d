//! What all of v1.0's collections have: `GET /ids`, `DELETE /{id}` and `DELETE /all`.

use service::{Json, Path, Result};
use uuid::Uuid;

use super::api::Api;
use super::session::{Named, Scope, Session, found};
use super::{credentials, deployments, parse_id, plans};

/// One of DRIP's collections.
#[derive(Clone, Copy)]
struct Collection {
    path: &'static str,
    noun: &'static str,
    /// The service's own collection.
    native: &'static str,
    /// What a delete answers before the id. DRIP spaces it in three ways.
    deleted: &'static str,
}

const fn collection(path: &'static str, noun: &'static str, native: &'static str) -> Collection {
    Collection { path, noun, native, deleted: "Deleted : " }
}

const COLLECTIONS: [Collection; 10] = [
    Collection { deleted: "Deleted :", ..collection("credentials/cloud", "credential", credentials::CLOUDS) },
    Collection { deleted: "Deleted: ", ..collection("keys", "key pair", credentials::KEYS) },
    Collection { deleted: "Deleted: ", ..collection("script", "script", "/v1/scripts") },
    collection("tosca", "template", "/v1/templates"),
    collection("planner", "plan", plans::PLANS),
    collection("provisioner", "provision", "/v1/provisions"),
    collection("deployer", "deployment", deployments::DEPLOYMENTS),
    collection("deployer/configuration", "configuration", "/v1/playbooks"),
    collection("deployer/ansible", "Ansible output", "/v1/ansible-outputs"),
    collection("benchmark", "benchmark", "/v1/benchmarks"),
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
pub async fn native_ids(session: &Session, path: &str, scope: Scope) -> Result<Vec<Uuid>> {
    let mut ids = Vec::from_iter(session.list::<Named>(path, scope, &[]).await?.into_iter().map(|object| object.id));
    ids.sort();
    Ok(ids)
}

impl Collection {
    async fn ids(self, session: &Session, scope: Scope) -> Result<Vec<Uuid>> {
        let mut ids = match self.native {
            credentials::CLOUDS => {
                let foreign = native_ids(session, credentials::FOREIGN, scope).await?;
                [native_ids(session, self.native, scope).await?, foreign].concat()
            }
            plans::PLANS => plans::ids(session, scope).await?,
            deployments::DEPLOYMENTS => deployments::ids(session, scope).await?,
            _ => native_ids(session, self.native, scope).await?,
        };
        ids.sort();
        Ok(ids)
    }

    async fn remove(self, session: &Session, id: Uuid) -> Result<()> {
        match self.native {
            credentials::CLOUDS => session.delete(&credentials::find(session, id).await?.path()).await,
            plans::PLANS => plans::delete(session, id).await,
            native => session.delete(&format!("{native}/{id}")).await,
        }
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
