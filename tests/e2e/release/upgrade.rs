//! Today's code opens the database of each release, and shows all that the release showed.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use service::{Sealed, Sealer};
use sha2::{Digest, Sha256};
use sqlx::{AssertSqlSafe, PgConnection};

use super::stock::{Stocked, for_drip, sandbox};
use super::{RELEASES, entries, read_json, releases};
use crate::harness::{Client, PASSWORD, Process, TestDatabase, command, repository, text};

#[tokio::test]
#[ignore = "writes this release's fixtures; `make fixtures` runs it"]
async fn write_the_fixtures() {
    let mut stocked = Stocked::create().await;
    let replies = survey(&stocked.client).await;
    stocked.runnel.processes[0].stop().await;
    let database = &stocked.runnel.database;
    assert_every_table_has_rows(&mut database.connect().await).await;

    let folder = repository(RELEASES).join(env!("CARGO_PKG_VERSION"));
    assert!(command().arg("openapi").arg(folder.join("openapi")).status().unwrap().success());
    // The lines that start with a backslash are for psql alone, and not every version of it knows them.
    let dump = database.dump_with(&["--column-inserts", "--no-owner", "--no-privileges"]);
    let is_for_psql = |line: &&str| line.starts_with("\\restrict ") || line.starts_with("\\unrestrict ");
    let dump: String = dump.split_inclusive('\n').filter(|line| !is_for_psql(line)).collect();
    std::fs::write(folder.join("database.sql"), dump).unwrap();
    std::fs::write(folder.join("master.key"), std::fs::read(database.path("master.key")).unwrap()).unwrap();
    std::fs::write(folder.join("replies.json"), format!("{:#}\n", json!(replies))).unwrap();
}

#[tokio::test]
async fn the_database_of_each_release_opens_whole() {
    for release in releases() {
        let database = restore(&release).await;
        let (cloud, address) = sandbox(false);
        let mut server = Process::new("all", database.path("all.log"), &[("DATABASE_URL", &database.url())]);
        server.set(&[("RUNNEL_DATA_DIR", database.path("").to_str().unwrap())]);
        // The addresses in the dump are somebody else's by now.
        server.set(&[("RUNNEL_ALLOWED_HOSTS", &address.to_string())]);
        if let Err(log) = server.try_start().await {
            panic!("{}: {log}\nIf this version is not released yet, run `make fixtures`.", release.display());
        }
        let client = server.log_in("admin", PASSWORD).await;
        for (path, then) in read_json(&release.join("replies.json")).as_object().unwrap() {
            let reader = if path.starts_with("/drip-api/") { for_drip(&client) } else { client.clone() };
            let reply = reader.get(path).await;
            assert_eq!(reply.status, 200, "{reply:?}");
            let now = shown(reply.body, reply.text);
            assert!(holds(&now, then), "{path} was {then:#}\nand is {now:#}");
        }
        sealed_values_open(&database).await;
        provisions_carry_on(&database, &client, &cloud).await;
        assert!(!server.log().contains(" ERROR "), "{}", server.log());
    }
}

#[test]
fn each_release_has_all_its_fixtures() {
    for release in releases() {
        let names = Vec::from_iter(entries(&release).into_iter().map(|path| path.file_name().unwrap().to_owned()));
        assert_eq!(names, ["database.sql", "master.key", "openapi", "replies.json"], "{}", release.display());
    }
}

/// Every read of what is stored, by its path.
async fn survey(client: &Client) -> BTreeMap<String, Value> {
    let document = client.get("/openapi.json").await.ok();
    let routes = document["paths"].as_object().unwrap().iter().filter(|(_, item)| item.get("get").is_some());
    // These ask a cloud or a machine, or grow with the time.
    let is_live = |path: &&String| {
        ["/catalog", "/check", "/orphans", "/destroy", "/clusters/", "/console", "/usage", "/allocations"]
            .iter()
            .any(|part| path.contains(part))
    };
    let mut replies = BTreeMap::new();
    for route in routes.map(|(path, _)| path).filter(|path| !is_live(path)) {
        let paths = match route.split_once("/{id}") {
            None => vec![route.clone()],
            Some((collection, rest)) => {
                let ids = client.list(collection).await.into_iter().map(|item| text(&item, "id"));
                let query = if rest == "/outputs" { "?reveal=true" } else { "" };
                ids.map(|id| format!("{collection}/{id}{rest}{query}")).collect()
            }
        };
        for path in paths {
            // Not every plan has a schedule, and so on.
            let reply = client.get(&path).await;
            replies.extend((reply.status == 200).then(|| (path, shown(reply.body, reply.text))));
        }
    }
    for provision in client.list("/v1/provisions").await {
        for machine in provision["deployParameters"].as_array().unwrap() {
            let path =
                format!("/v1/provisions/{}/private-key?machine={}", text(&provision, "id"), text(machine, "name"));
            replies.insert(path.clone(), without_keys(client.get(&path).await.ok()));
        }
    }
    let (drip, plans) = (for_drip(client), "/drip-api/user/v1.0/planner");
    for id in drip.get(&format!("{plans}/ids")).await.ok().as_array().unwrap() {
        let path = format!("{plans}/{}?format=json", id.as_str().unwrap());
        let reply = drip.get(&path).await;
        replies.extend((reply.status == 200).then_some((path, reply.body)));
    }
    replies
}

fn shown(body: Value, text: String) -> Value {
    without_keys(if body.is_null() { text.into() } else { body })
}

/// Puts a digest in place of each private key, which a scanner would take for a leak.
fn without_keys(value: Value) -> Value {
    match value {
        Value::String(key) if key.contains("PRIVATE KEY") => hex::encode(Sha256::digest(key)).into(),
        Value::Array(items) => items.into_iter().map(without_keys).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, field)| (name, without_keys(field))).collect(),
        other => other,
    }
}

/// Whether `now` has all that `then` had. It may have more fields and longer pages, and its times have moved.
fn holds(now: &Value, then: &Value) -> bool {
    let is_time = |text: &str| chrono::DateTime::parse_from_rfc3339(text).is_ok();
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => then.iter().all(|(name, then)| match (now.get(name), then) {
            (Some(Value::Array(now)), Value::Array(then)) if name == "items" => {
                then.iter().all(|then| now.iter().any(|now| holds(now, then)))
            }
            (now, _) => now.is_some_and(|now| holds(now, then)),
        }),
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| holds(now, then))
        }
        (Value::String(now), Value::String(then)) if is_time(then) => is_time(now),
        _ => now == then,
    }
}

async fn assert_every_table_has_rows(db: &mut PgConnection) {
    let tables = sqlx::query_scalar("SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'");
    let tables: Vec<String> = tables.fetch_all(&mut *db).await.unwrap();
    assert!(tables.len() > 20);
    let mut empty = Vec::new();
    for table in tables {
        let any = sqlx::query_scalar(AssertSqlSafe(format!("SELECT EXISTS (SELECT FROM {table})")));
        let has_rows: bool = any.fetch_one(&mut *db).await.unwrap();
        empty.extend((!has_rows).then_some(table));
    }
    assert_eq!(empty, [""; 0], "give these tables rows in tests/e2e/release/stock.rs");
}

/// The tables and columns of one type.
async fn columns(db: &mut PgConnection, of_type: &str) -> Vec<(String, String)> {
    let columns =
        "SELECT relname::text, quote_ident(attname) FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
                   WHERE atttypid = $1::regtype AND relkind = 'r' AND relnamespace = 'public'::regnamespace";
    sqlx::query_as(columns).bind(of_type).fetch_all(db).await.unwrap()
}

/// The release's database as if it were written just now, so that nothing in it has expired.
async fn restore(release: &Path) -> TestDatabase {
    let database = TestDatabase::empty().await;
    std::fs::copy(release.join("master.key"), database.path("master.key")).unwrap();
    let dump = std::fs::read_to_string(release.join("database.sql")).unwrap();
    sqlx::raw_sql(AssertSqlSafe(dump)).execute(&mut database.connect().await).await.unwrap();
    let mut db = database.connect().await;
    assert_every_table_has_rows(&mut db).await;
    let age = sqlx::query_scalar("SELECT (now() - max(finished_at))::text FROM operations");
    let age: String = age.fetch_one(&mut db).await.unwrap();
    for (table, column) in columns(&mut db, "timestamptz").await {
        let update = sqlx::query(AssertSqlSafe(format!("UPDATE {table} SET {column} = {column} + $1::interval")));
        update.bind(&age).execute(&mut db).await.unwrap();
    }
    database
}

/// Each sealed value opens, and no part of a stored topology is lost on today's types.
async fn sealed_values_open(database: &TestDatabase) {
    let (mut db, sealer) = (database.connect().await, Sealer::read(&database.path("master.key")).unwrap());
    let mut topologies = 0;
    for (table, column) in columns(&mut db, "sealed").await {
        let select = AssertSqlSafe(format!("SELECT {column} FROM {table} WHERE {column} IS NOT NULL"));
        let values: Vec<Sealed> = sqlx::query_scalar(select).fetch_all(&mut db).await.unwrap();
        for sealed in values {
            sealer.open_bytes(&sealed).unwrap_or_else(|error| panic!("{table}.{column}: {error}"));
            if column == "topology" {
                let (stored, typed): (Value, topology::Topology) =
                    (sealer.open(&sealed).unwrap(), sealer.open(&sealed).unwrap());
                assert!(holds(&json!(typed), &stored), "a part of this topology is lost: {stored:#}");
                topologies += 1;
            }
        }
    }
    assert!(topologies >= 3);
}

/// Plans again, previews and destroys, which reads what no route shows. The cloud is a new, empty one.
async fn provisions_carry_on(database: &TestDatabase, client: &Client, cloud: &sandbox::Sandbox) {
    let file = json!({"text": cloud.clouds_yaml(), "entry": "sandbox-demo"});
    let probe = client.create("/v1/credentials", json!({"name": "probe", "file": file})).await;
    let relocate =
        "UPDATE clouds SET (auth_url, project_id) = (SELECT auth_url, project_id FROM clouds WHERE id = $1::uuid)";
    sqlx::query(relocate).bind(&probe).execute(&mut database.connect().await).await.unwrap();
    client.delete(&format!("/v1/credentials/{probe}")).await.ok();
    let stored = text(&client.list("/v1/credentials?name=uni").await[0], "id");
    client.patch(&format!("/v1/credentials/{stored}"), json!({"file": file})).await.ok();

    for name in ["shop", "stack"] {
        let provision = client.list(&format!("/v1/provisions?name={name}")).await.remove(0);
        let again = json!({"name": name, "basePlanId": provision["planId"], "refreshImages": true});
        let plan = client.create("/v1/plans", again).await;
        let preview = client.post("/v1/previews", json!({"planId": plan})).await.ok();
        assert!(!preview["changes"].as_array().unwrap().is_empty(), "{preview:#}");
        client.succeeded(&client.delete(&format!("/v1/provisions/{}", text(&provision, "id"))).await.ok()).await;
    }
}
