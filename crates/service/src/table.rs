//! Owner-scoped reads, lists and deletes, written once for every table of owned objects.

use std::collections::BTreeSet;

use serde::Deserialize;
use shared_models::{OwnerId, Page, ProblemType, UsedBy};
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, FromRow, PgConnection, PgExecutor, PgPool, Postgres, QueryBuilder, Row};
use utoipa::IntoParams;
use uuid::Uuid;

use crate::{Access, Caller, Problem, Result};

const DEFAULT_PAGE: u16 = 100;
const LARGEST_PAGE: u16 = 1000;

/// The query string of a list. A route with filters of its own takes a second `Query` beside this one.
#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ListQuery {
    /// Only objects with exactly this name.
    pub name: Option<String>,
    /// Only objects in this state.
    pub state: Option<String>,
    /// Include everything that you may read: your teams' objects and, for an admin, everyone's.
    #[serde(default)]
    #[param(required = false)]
    pub all: bool,
    /// The size of a page; 100 unless given.
    #[param(minimum = 1, maximum = 1000)]
    pub limit: Option<u16>,
    /// The `next` of the page before.
    pub cursor: Option<Uuid>,
}

impl ListQuery {
    /// The checked size of a page.
    pub fn page_size(&self) -> Result<u16> {
        Some(self.limit.unwrap_or(DEFAULT_PAGE))
            .filter(|limit| (1..=LARGEST_PAGE).contains(limit))
            .ok_or_else(|| Problem::bad_request(format!("limit must be from 1 to {LARGEST_PAGE}")))
    }
}

/// A table with the columns `id`, `owner_id` and `name`. Index it on `(owner_id, id)`, and on
/// `(owner_id, column, id)` for a filter that may match many rows.
#[derive(Debug, Clone, Copy)]
pub struct Table {
    table: &'static str,
    noun: &'static str,
    columns: &'static str,
    states: &'static [&'static str],
    oldest_first: bool,
}

impl Table {
    /// `noun` is what messages call one row: `key pair`.
    pub const fn new(table: &'static str, noun: &'static str) -> Self {
        Self { table, noun, columns: "*", states: &[], oldest_first: false }
    }

    /// Selects these columns or expressions rather than `*`. They must include `id` and `owner_id`.
    pub const fn columns(self, columns: &'static str) -> Self {
        Self { columns, ..self }
    }

    /// Lets lists filter on a text column `state`, which has these values.
    pub const fn states(self, states: &'static [&'static str]) -> Self {
        Self { states, ..self }
    }

    /// Lists in the order of creation rather than newest first.
    pub const fn oldest_first(self) -> Self {
        Self { oldest_first: true, ..self }
    }

    /// The object with this id, if the caller has `access` to it.
    pub async fn get<T>(
        &self,
        db: impl PgExecutor<'_>,
        caller: &Caller,
        id: impl Into<Uuid>,
        access: Access,
    ) -> Result<T>
    where
        T: for<'r> FromRow<'r, PgRow>,
    {
        Ok(T::from_row(&self.row(db, caller, id.into(), access, "").await?)?)
    }

    /// The object with this id, for a caller who may act on it, locked until the transaction ends.
    pub async fn lock<T>(&self, tx: &mut PgConnection, caller: &Caller, id: impl Into<Uuid>) -> Result<T>
    where
        T: for<'r> FromRow<'r, PgRow>,
    {
        Ok(T::from_row(&self.row(tx, caller, id.into(), Access::Act, "FOR NO KEY UPDATE").await?)?)
    }

    /// One owner's object with this id; a 404 if it is another's. For jobs, and for an object that another refers to.
    pub async fn owned_by<T>(&self, db: impl PgExecutor<'_>, owner: OwnerId, id: impl Into<Uuid>) -> Result<T>
    where
        T: for<'r> FromRow<'r, PgRow>,
    {
        let id = id.into();
        let query = sqlx::query(self.select("id = $1 AND owner_id = $2")).bind(id).bind(owner);
        Ok(T::from_row(&query.fetch_optional(db).await?.ok_or_else(|| self.not_found(id))?)?)
    }

    /// The object with this id, whoever owns it. For a route that checks the caller's rights itself.
    pub async fn by_id<T>(&self, db: impl PgExecutor<'_>, id: impl Into<Uuid>) -> Result<Option<T>>
    where
        T: for<'r> FromRow<'r, PgRow>,
    {
        let row = sqlx::query(self.select("id = $1")).bind(id.into()).fetch_optional(db).await?;
        Ok(row.as_ref().map(T::from_row).transpose()?)
    }

    /// One owner's newest object with this name.
    pub async fn named<T>(&self, db: impl PgExecutor<'_>, owner: OwnerId, name: &str) -> Result<Option<T>>
    where
        T: for<'r> FromRow<'r, PgRow>,
    {
        let query = sqlx::query(self.select("owner_id = $1 AND name = $2 ORDER BY id DESC LIMIT 1"));
        Ok(query.bind(owner).bind(name).fetch_optional(db).await?.as_ref().map(T::from_row).transpose()?)
    }

    /// A page of the caller's objects.
    pub async fn list<T>(&self, db: &PgPool, caller: &Caller, query: &ListQuery) -> Result<Page<T>>
    where
        T: for<'r> FromRow<'r, PgRow>,
    {
        self.list_where(db, caller, query, |_| {}).await
    }

    /// Like [`Table::list`]; `filter` pushes further conditions, each starting with ` AND `.
    pub async fn list_where<T>(
        &self,
        db: &PgPool,
        caller: &Caller,
        query: &ListQuery,
        filter: impl FnOnce(&mut QueryBuilder<Postgres>),
    ) -> Result<Page<T>>
    where
        T: for<'r> FromRow<'r, PgRow>,
    {
        let owners = if query.all { caller.readable_owners() } else { Some(vec![caller.owner()]) };
        let filter = |sql: &mut QueryBuilder<Postgres>| {
            filter(sql);
            caller.scope.narrow(self.table, sql);
        };
        self.list_among(db, owners, query, filter).await
    }

    /// Like [`Table::list_where`], for a route that decides itself whose objects the caller sees; `None` is everyone's.
    pub async fn list_among<T>(
        &self,
        db: &PgPool,
        owners: Option<Vec<OwnerId>>,
        query: &ListQuery,
        filter: impl FnOnce(&mut QueryBuilder<Postgres>),
    ) -> Result<Page<T>>
    where
        T: for<'r> FromRow<'r, PgRow>,
    {
        let size = query.page_size()?;
        let mut sql = QueryBuilder::new("");
        if let Some(owners) = &owners {
            // A page of each owner's, merged. With a plain `=`, Postgres may walk the primary key and pass over every
            // newer row of other owners. `ANY` keeps `owner_id` in the order, which only the owner's indexes then give.
            sql.push("SELECT page.* FROM unnest(").push_bind(owners).push(") AS listed (listed_owner), LATERAL (");
            sql.push(self.select("owner_id = ANY(ARRAY[listed_owner])").0);
        } else {
            sql.push(self.select("true").0);
        }
        if let Some(name) = &query.name {
            sql.push(" AND name = ").push_bind(name);
        }
        if let Some(state) = &query.state {
            self.check_state(state)?;
            sql.push(" AND state = ").push_bind(state);
        }
        filter(&mut sql);
        let (beyond, order) = if self.oldest_first { (">", "ASC") } else { ("<", "DESC") };
        if let Some(cursor) = query.cursor {
            sql.push(format_args!(" AND id {beyond} ")).push_bind(cursor);
        }
        if owners.is_some() {
            sql.push(format_args!(" ORDER BY owner_id {order}, id {order} LIMIT ")).push_bind(i64::from(size) + 1);
            sql.push(") page");
        }
        sql.push(format_args!(" ORDER BY id {order} LIMIT ")).push_bind(i64::from(size) + 1);

        let rows = sql.build().fetch_all(db).await?;
        let (page, rest) = rows.split_at(rows.len().min(size.into()));
        let last = page.last().filter(|_| !rest.is_empty()).map(|row| row.try_get::<Uuid, _>("id")).transpose()?;
        let items = page.iter().map(T::from_row).collect::<Result<_, _>>()?;
        Ok(Page { items, next: last.map(|id| id.to_string()) })
    }

    /// Deletes an object, or answers 409 with what uses it.
    pub async fn delete(&self, db: &PgPool, caller: &Caller, id: impl Into<Uuid>) -> Result<()> {
        let id = id.into();
        let mut tx = db.begin().await?;
        self.row(&mut *tx, caller, id, Access::Act, "FOR UPDATE").await?;
        self.ensure_unused(&mut tx, id).await?;
        let delete = AssertSqlSafe(format!("DELETE FROM {} WHERE id = $1", self.table));
        sqlx::query(delete).bind(id).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    /// Answers 409, naming them, if rows refer to this one by a foreign key that would stop its deletion.
    /// A row is named by its `name` column; one without, such as a link, by the row that it is deleted with.
    pub async fn ensure_unused(&self, db: &mut PgConnection, id: impl Into<Uuid>) -> Result<()> {
        let id = id.into();
        let references: Vec<(String, String)> = sqlx::query_as(REFERENCES).bind(self.table).fetch_all(&mut *db).await?;
        let mut users = BTreeSet::new();
        for (table, query) in references {
            let names: Vec<String> = sqlx::query_scalar(AssertSqlSafe(query)).bind(id).fetch_all(&mut *db).await?;
            let singular = table.strip_suffix("ches").map(|stem| format!("{stem}ch"));
            let kind = singular.unwrap_or_else(|| table.trim_end_matches('s').to_owned()).replace('_', " ");
            users.extend(names.into_iter().map(|name| (kind.clone(), name)));
        }
        let users: Vec<_> = users.into_iter().map(|(kind, name)| UsedBy { kind, name }).collect();
        if users.is_empty() {
            return Ok(());
        }
        let names: Vec<_> = users.iter().map(|UsedBy { kind, name }| format!("{kind} {name}")).collect();
        Err(Problem::conflict(format!("this {} is in use by {}", self.noun, names.join(", ")))
            .of_type(ProblemType::InUse)
            .with("usedBy", users))
    }

    /// For `map_err` on an insert: turns the breach of a unique constraint into a 409 that names the object.
    pub fn name_taken(&self, name: &str, error: sqlx::Error) -> Problem {
        match error.as_database_error() {
            Some(cause) if cause.is_unique_violation() => {
                Problem::conflict(format!("the {} name {name} is taken", self.noun)).of_type(ProblemType::NameTaken)
            }
            _ => error.into(),
        }
    }

    /// The 404 for an id, the same whether it is unknown or another's.
    pub fn not_found(&self, id: impl Into<Uuid>) -> Problem {
        Problem::not_found(format!("there is no {} {}", self.noun, id.into()))
    }

    async fn row(
        &self,
        db: impl PgExecutor<'_>,
        caller: &Caller,
        id: Uuid,
        access: Access,
        lock: &str,
    ) -> Result<PgRow> {
        let sql = self.select(&format!("id = $1 AND ($2::uuid[] IS NULL OR owner_id = ANY($2)) {lock}"));
        let row = sqlx::query(sql).bind(id).bind(caller.readable_owners()).fetch_optional(db).await?;
        let row = row.ok_or_else(|| self.not_found(id))?;
        caller.require(row.try_get("owner_id")?, access)?;
        Ok(row)
    }

    fn select(&self, condition: &str) -> AssertSqlSafe<String> {
        AssertSqlSafe(format!("SELECT {} FROM {} WHERE {condition}", self.columns, self.table))
    }

    fn check_state(&self, state: &str) -> Result<()> {
        match self.states {
            [] => Err(Problem::bad_request(format!("no {} has a state to filter by", self.noun))),
            states if states.contains(&state) => Ok(()),
            states => Err(Problem::bad_request(format!("state must be one of {}", states.join(", ")))),
        }
    }
}

/// For each foreign key that restricts deletes from table `$1`: the table to blame, and a query for names in it.
const REFERENCES: &str = "
    WITH keys AS (
        SELECT k.conrelid::regclass AS source, k.confrelid::regclass AS target, a.attname AS field, k.confdeltype AS rule
        FROM pg_constraint k JOIN pg_attribute a ON (a.attrelid, a.attnum) = (k.conrelid, k.conkey[1])
        WHERE k.contype = 'f'
    ), named AS (SELECT attrelid::regclass AS relation FROM pg_attribute WHERE attname = 'name')
    SELECT coalesce(whole.target, k.source)::text, CASE
        WHEN k.source IN (TABLE named) THEN format('SELECT name FROM %s WHERE %I = $1', k.source, k.field)
        WHEN whole.target IS NOT NULL THEN format(
            'SELECT name FROM %s WHERE id IN (SELECT %I FROM %s WHERE %I = $1)', whole.target, whole.field, k.source, k.field)
        ELSE format('SELECT ''record'' FROM %s WHERE %I = $1', k.source, k.field) END || ' ORDER BY 1 LIMIT 10'
    FROM keys k LEFT JOIN LATERAL (
        SELECT * FROM keys up WHERE up.source = k.source AND up.rule = 'c'
            AND up.target IN (TABLE named) AND k.source NOT IN (TABLE named) LIMIT 1) whole ON true
    WHERE k.target = $1::text::regclass AND k.rule IN ('a', 'r') ORDER BY 1";
