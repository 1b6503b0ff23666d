//! Listing, showing and deleting, written once for every kind of stored object.

use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use shared_models::{Page, PlanResponse};

use crate::{
    api::{Api, Usage},
    context::Context,
    output::{self, word},
    view,
};

/// A kind of object that the API lists.
#[derive(Debug, PartialEq)]
pub struct Collection {
    pub path: &'static str,
    noun: &'static str,
    /// The fields that a list shows.
    columns: &'static [&'static str],
}

pub const API_TOKENS: Collection = Collection::new("/v1/api-tokens", "token", &["name", "readOnly", "expiresAt"]);
pub const CLOUDS: Collection =
    Collection::new("/v1/credentials", "cloud", &["name", "authUrl", "projectName", "username", "region"]);
pub const KEY_PAIRS: Collection = Collection::new("/v1/key-pairs", "key", &["name", "fingerprint", "hasPrivateKey"]);
pub const PLAYBOOKS: Collection = Collection::new("/v1/playbooks", "playbook", &["id", "name", "entry", "createdAt"]);
pub const PRICE_LISTS: Collection = Collection::new("/v1/price-lists", "price-list", &["id", "name", "updatedAt"]);
pub const SCRIPTS: Collection = Collection::new("/v1/scripts", "script", &["name", "sizeBytes", "createdAt"]);
pub const TEAMS: Collection = Collection::new("/v1/teams", "team", &["name", "createdAt"]);
pub const USERS: Collection = Collection::new("/v1/users", "user", &["username", "role", "disabled", "createdAt"]);
pub const WEBHOOKS: Collection = Collection::new("/v1/webhooks", "webhook", &["name", "origin", "format", "lastError"]);
pub const ALLOCATIONS: Collection =
    Collection::new("/v1/allocations", "allocation", &["name", "used", "amount", "unit", "runsOutAt"]);
const OPERATIONS: Collection = Collection::new(
    "/v1/operations",
    "operation",
    &["id", "kind", "name", "state", "createdAt", "actorName", "tokenName", "summary"],
);
const DEPLOYMENTS: Collection =
    Collection::new("/v1/deployments", "deployment", &["id", "name", "kind", "state", "createdAt"]);
const PLANS: Collection = Collection::new("/v1/plans", "plan", &["id", "name", "cloud", "dialect", "createdAt"]);
const PROVISIONS: Collection =
    Collection::new("/v1/provisions", "provision", &["name", "status", "protected", "updatedAt"]);

static COLLECTIONS: &[Collection] = &[
    PROVISIONS,
    PLANS,
    Collection::new("/v1/previews", "preview", &["id", "name", "planId", "createdAt"]),
    Collection::new("/v1/templates", "template", &["name", "dialect", "entry", "createdAt"]),
    Collection::new("/v1/retained", "retained", &["id", "name", "path", "kind", "resourceId", "createdAt"]),
    OPERATIONS,
    DEPLOYMENTS,
    PLAYBOOKS,
    Collection::new("/v1/benchmarks", "benchmark", &["id", "machine", "flavor", "test", "eventsPerSecond"]),
    CLOUDS,
    PRICE_LISTS,
    ALLOCATIONS,
    WEBHOOKS,
    KEY_PAIRS,
    SCRIPTS,
    TEAMS,
    USERS,
    API_TOKENS,
    Collection::new("/v1/secret-reads", "secret-read", &["createdAt", "name", "actorId"]),
];

impl Collection {
    const fn new(path: &'static str, noun: &'static str, columns: &'static [&'static str]) -> Self {
        Self { path, noun, columns }
    }

    /// One object, by its name or id.
    pub async fn find<T: DeserializeOwned>(&self, api: &Api, name: &str) -> Result<T> {
        api.find(self.path, self.noun, name).await
    }

    /// The path of one object, by its name or id.
    pub async fn address(&self, api: &Api, name: &str) -> Result<String> {
        Ok(format!("{}/{}", self.path, word(&self.find::<Value>(api, name).await?["id"])))
    }

    /// Prints the objects that pass the filters.
    pub async fn list(&self, context: &Context, api: &Api, filters: &[(&str, &str)]) -> Result<ExitCode> {
        self.print(context, &api.list_first(self.path, filters, usize::MAX).await?, self.columns)
    }

    fn print(&self, context: &Context, page: &Page<Value>, columns: &[&str]) -> Result<ExitCode> {
        context.print(page, || {
            if page.items.is_empty() {
                return format!("No {}s.", if self.noun == "retained" { "retained object" } else { self.noun });
            }
            let headers: Vec<_> = columns.iter().map(|field| heading(field)).collect();
            let rows = page.items.iter().map(|item| columns.iter().map(|field| cell(field, &item[field])));
            output::table(&headers.iter().map(String::as_str).collect::<Vec<_>>(), rows)
        })
    }

    /// Prints one object.
    pub async fn show(&self, context: &Context, api: &Api, name: &str) -> Result<ExitCode> {
        // A list may leave out an object's larger parts.
        let object: Value = api.get(&self.address(api, name).await?).await?;
        let text = if *self == PLANS {
            let plan = serde_json::from_value::<PlanResponse>(object.clone())?.summary;
            view::paragraphs([view::plan::summary(&plan), view::plan::explanation(&plan)])
        } else if *self == PROVISIONS {
            return super::show::provision(context, api, object).await;
        } else {
            output::fields(&object)
        };
        context.print(&object, || text)
    }

    /// Deletes one object.
    pub async fn delete(&self, context: &Context, api: &Api, name: &str) -> Result<ExitCode> {
        api.delete::<Value>(&self.address(api, name).await?).await?;
        context.print(&json!({"deleted": name}), || format!("Deleted the {} {name}.", self.noun))
    }
}

fn heading(field: &str) -> String {
    let letters = field.trim_end_matches("At").chars();
    letters.flat_map(|letter| letter.is_uppercase().then_some(' ').into_iter().chain([letter])).collect()
}

fn cell(field: &str, value: &Value) -> String {
    let text = word(value);
    text.parse().ok().filter(|_| field.ends_with("At")).map_or(text, output::time)
}

fn named(noun: &str) -> Option<&'static Collection> {
    COLLECTIONS.iter().find(|collection| collection.noun == noun.strip_suffix('s').unwrap_or(noun))
}

/// Takes a kind in the singular or the plural.
fn kind() -> impl TypedValueParser<Value = &'static Collection> {
    let values = COLLECTIONS.iter().map(|collection| {
        let plural: &'static str = format!("{}s", collection.noun).leak();
        PossibleValue::new(collection.noun).alias(plural)
    });
    PossibleValuesParser::new(values).try_map(|noun| named(&noun).ok_or("unknown kind"))
}

/// List provisions, or objects of another kind, newest first
#[derive(clap::Args)]
pub struct List {
    #[arg(value_parser = kind(), default_value = "provision")]
    kind: &'static Collection,
    /// Only those with this name
    #[arg(long)]
    name: Option<String>,
    /// Only those in this state
    #[arg(long)]
    state: Option<String>,
    /// Only the deployments of this provision
    #[arg(long, value_name = "NAME")]
    provision: Option<String>,
    /// Include your teams' objects and, for an admin, everyone's
    #[arg(long)]
    all: bool,
    /// Only this many
    #[arg(long, value_name = "N")]
    limit: Option<std::num::NonZeroUsize>,
}

impl List {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let provision = match &self.provision {
            Some(name) if *self.kind == DEPLOYMENTS => Some(api.provision(name).await?.object.id.to_string()),
            Some(_) => bail!(Usage("--provision goes with `list deployments`".into())),
            None => None,
        };
        let filters = [
            ("name", self.name.as_deref()),
            ("state", self.state.as_deref()),
            ("provisionId", provision.as_deref()),
            ("all", self.all.then_some("true")),
        ];
        let filters: Vec<_> = filters.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        let page = api.list_first(self.kind.path, &filters, self.limit.map_or(usize::MAX, usize::from)).await?;
        // Another owner's object is reached by its id, since names are only unique per owner.
        let extra = ["id", "owner"].into_iter().filter(|field| self.all && !self.kind.columns.contains(field));
        self.kind.print(context, &page, &self.kind.columns.iter().copied().chain(extra).collect::<Vec<_>>())
    }
}

/// Show a provision, or an object of another kind
#[derive(clap::Args)]
#[command(override_usage = "runnel show [KIND] <NAME_OR_ID>")]
pub struct Show {
    /// A provision's name; or a kind, as in `runnel list`, and then a name or an id
    #[arg(value_name = "WHAT", required = true, num_args = 1..=2)]
    words: Vec<String>,
}

impl Show {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let (collection, name) = match self.words.as_slice() {
            [name] => (Some(&PROVISIONS), name),
            [kind, name] => (named(kind), name),
            _ => bail!(Usage("give a name, or a kind and a name".into())),
        };
        let Some(collection) = collection else {
            let kinds: Vec<_> = COLLECTIONS.iter().map(|collection| collection.noun).collect();
            bail!(Usage(format!("`{}` is not one of {}", self.words[0], kinds.join(", "))));
        };
        collection.show(context, &context.api()?, name).await
    }
}

/// Delete a stored object; nothing in a cloud changes
#[derive(clap::Args)]
pub struct Delete {
    #[arg(value_parser = kind())]
    kind: &'static Collection,
    #[arg(value_name = "NAME_OR_ID")]
    name: String,
    /// Do not ask before a user or a team is deleted
    #[arg(long, short)]
    yes: bool,
}

impl Delete {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        if *self.kind == PROVISIONS {
            bail!(Usage(format!("a provision goes with its resources: use `runnel destroy {}`", self.name)));
        }
        let api = context.api()?;
        if [USERS, TEAMS].contains(self.kind) {
            super::account::confirm_deletion(&api, self.kind, &self.name, self.yes).await?;
        }
        self.kind.delete(context, &api, &self.name).await
    }
}
