//! Reads the facts that deciding has asked for.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use serde_json::Value;
use topology::Kind;
use topology::kind::Values;

use super::World;
use crate::cloud::Site;
use crate::decide::{Decision, Options, decide, prepare};
use crate::facts::Ownership;
use crate::fault::Result;
use crate::kinds::links;
use crate::kinds::{driver, names};
use crate::store::{ownership, retained};

impl World<'_> {
    /// Decides what to do, and reads whatever that takes.
    pub async fn decide(&self, options: &Options) -> Result<Decision> {
        prepare::ask_ahead(self);
        join_all(self.open_questions()).await;
        loop {
            let decision = decide(self, options);
            let questions = self.open_questions();
            if questions.is_empty() {
                return decision;
            }
            drop(decision);
            join_all(questions).await;
        }
    }

    /// The result of `work`, which fails for as long as it needs a fact that has yet to be read.
    pub(super) async fn with_facts<T>(&self, work: impl Fn() -> Result<T>) -> Result<T> {
        loop {
            let result = work();
            let questions = if result.is_ok() { Vec::new() } else { self.open_questions() };
            if questions.is_empty() {
                return result;
            }
            join_all(questions).await;
        }
    }

    /// A read for each fact that has been asked for. One that fails has its failure as the answer.
    fn open_questions(&self) -> Vec<BoxFuture<'_, ()>> {
        let mut reads = Vec::new();
        for site in self.sites.values() {
            let answers = &site.answers;
            for (target, text) in answers.candidates.pending() {
                reads.push(async move { drop(names::candidates(site, target, &text).await) }.boxed());
            }
            reads.extend(answers.flavors.pending().iter().map(|()| site.read_flavors().map(drop).boxed()));
            reads.extend(answers.extensions.pending().iter().map(|()| site.read_extensions().map(drop).boxed()));
            for (kind, id, declared) in answers.objects.pending() {
                let read = read_object(site, kind, id.clone(), declared.clone());
                reads.push(answers.objects.get((kind, id, declared), read).map(drop).boxed());
            }
            for (kind, id) in answers.ownership.pending() {
                reads.push(answers.ownership.get((kind, id.clone()), read_ownership(site, kind, id)).map(drop).boxed());
            }
            for prefix in answers.prefixes_in_use.pending() {
                let question = prefix.clone();
                let read =
                    async move { Ok(!ownership::prefixes_in_use(&site.core, &[prefix.as_str()]).await?.is_empty()) };
                reads.push(answers.prefixes_in_use.get(question, read).map(drop).boxed());
            }
            for () in answers.bound_by_others.pending() {
                reads.push(answers.bound_by_others.get((), links::bound_by_others(site)).map(drop).boxed());
            }
            for kind in answers.can_spare.pending() {
                reads.push(answers.can_spare.get(kind, can_spare(site, kind)).map(drop).boxed());
            }
        }
        reads
    }
}

async fn read_object(site: &Site, kind: Kind, id: String, declared: Values) -> Result<Option<Value>> {
    let view = site.view();
    let Some(mut object) = driver(kind).read(&view, &id).await? else { return Ok(None) };
    driver(kind).enrich(&view, &mut object, &declared).await?;
    Ok(Some(object))
}

async fn read_ownership(site: &Site, kind: Kind, id: String) -> Result<Arc<Ownership>> {
    Ok(Arc::new(Ownership {
        is_owned: ownership::is_owned(&site.core, site.id, kind, &id).await?,
        is_known: !ownership::known(&site.core, site.id, kind, &[&id]).await?.is_empty(),
        retained: retained::find(&site.core, site.cloud.owner, kind, &id).await?,
    }))
}

async fn can_spare(site: &Site, kind: Kind) -> Result<bool> {
    match driver(kind).cascade() {
        Some(cascade) => cascade.can_spare(site).await,
        None => Ok(true),
    }
}
