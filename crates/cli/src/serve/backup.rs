//! `runnel backup` and `runnel restore`. A backup is a tar file of the master key and a `pg_dump` archive.

use std::fs::File;
use std::io::Seek;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context as _, bail, ensure};
use clap::Args;
use reqwest::Url;
use secrecy::ExposeSecret;
use serde_json::json;
use service::{Sealer, postgres, rotation};
use sqlx::Connection;
use tempfile::NamedTempFile;

use super::maintain::{OpenStore, Store};
use crate::context::Context;

const KEY: &str = "master.key";
const DUMP: &str = "database.dump";

/// A backup cannot know which tokens have been revoked since, so all of them end. The generation is drawn, because the
/// next one up may be that of logins which came and went after the backup. An older release lacks the last tables.
const END_TOKENS: &str = "
    DELETE FROM api_tokens;
    UPDATE users SET session_generation = 1000000 + (random() * 1e9)::integer;
    DO $$ BEGIN
        IF to_regclass('invitations') IS NOT NULL THEN DELETE FROM invitations; DELETE FROM device_logins; END IF;
    END $$";

#[derive(Args)]
pub struct BackupArgs {
    /// The file to make. It opens every stored secret, so guard it
    file: PathBuf,
    #[command(flatten)]
    store: Store,
}

impl BackupArgs {
    pub async fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        ensure!(!self.file.exists(), "{} exists already", self.file.display());
        let cannot_write = || format!("cannot write {}", self.file.display());
        let directory = std::path::absolute(&self.file)?.with_file_name("");
        let mut archive = tar::Builder::new(NamedTempFile::new_in(&directory).with_context(cannot_write)?);
        let mut store = self.store.open().await?;
        let mut pg_dump = client_program(&mut store, "pg_dump").await?;

        // The lock keeps a rotation from coming between the key and the dump. Running servers are not held up.
        let key_file = store.config.master_key_file();
        let mut tx = store.db.begin().await?;
        rotation::lock_installation(&mut tx, &key_file).await?;
        archive.append_path_with_name(&key_file, KEY).with_context(cannot_write)?;
        let mut dump = NamedTempFile::new_in(&directory)?;
        run(pg_dump.arg("--format=custom").stdout(dump.reopen()?))?;
        tx.rollback().await?;

        archive.append_file(DUMP, dump.as_file_mut()).with_context(cannot_write)?;
        let archive = archive.into_inner().with_context(cannot_write)?;
        archive.as_file().sync_all()?;
        archive.persist_noclobber(&self.file).with_context(cannot_write)?;
        context.print(&json!({"file": self.file}), || {
            format!(
                "Wrote {}. It holds the master key: keep it as safe as the secrets themselves.",
                self.file.display()
            )
        })
    }
}

#[derive(Args)]
pub struct RestoreArgs {
    /// A file that `runnel backup` made
    file: PathBuf,
    /// Keep the backup's tokens, logins and invitations working, even those that have been revoked since
    #[arg(long)]
    keep_tokens: bool,
    #[command(flatten)]
    store: Store,
}

impl RestoreArgs {
    pub async fn run(self, context: &Context) -> anyhow::Result<ExitCode> {
        let (key, dump) =
            unpack(&self.file).with_context(|| format!("cannot read the backup {}", self.file.display()))?;
        let mut store = self.store.open_or_create().await?;
        let tables = "SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()";
        let tables: i64 = sqlx::query_scalar(tables).fetch_one(&mut store.db).await?;
        ensure!(tables == 0, "the database is not empty; restore into a new data directory or an empty database");
        let key_file = store.config.master_key_file();
        let sealer = Sealer::read(key.path())?;
        if key_file.exists() {
            let is_same = Sealer::read(&key_file)?.open_bytes(&sealer.seal_bytes(b"")).is_ok();
            ensure!(is_same, "{} holds another master key; move it away first", key_file.display());
        } else {
            sealer.write(&key_file)?;
        }
        let mut pg_restore = client_program(&mut store, "pg_restore").await?;
        run(pg_restore.args(["--single-transaction", "--no-owner", "--no-privileges"]).stdin(dump))?;
        if !self.keep_tokens {
            let ended = sqlx::raw_sql(END_TOKENS).execute(&mut store.db).await;
            ended.context("the backup's tokens still work; empty the database and restore it again")?;
        }
        context.print(&json!({"file": self.file, "tokensKept": self.keep_tokens}), || {
            let tokens = if self.keep_tokens { "" } else { "\nEvery login, API token and invitation has ended." };
            format!(
                "Restored {}. Do not run the server that it came from beside this one.{tokens}",
                self.file.display()
            )
        })
    }
}

/// Copies the two members out. Nothing in the archive gets to choose a path.
fn unpack(backup: &Path) -> anyhow::Result<(NamedTempFile, File)> {
    let (mut key, mut dump) = (NamedTempFile::new()?, tempfile::tempfile()?);
    let mut members = 0;
    for entry in tar::Archive::new(File::open(backup)?).entries()? {
        // The tar reader's own message would quote bytes of whatever file this is.
        let mut entry = entry.ok().context("it is damaged, or not a Runnel backup")?;
        let target = match entry.path()?.to_str() {
            Some(KEY) => key.as_file_mut(),
            Some(DUMP) => &mut dump,
            _ => bail!("it is not a Runnel backup"),
        };
        ensure!(std::io::copy(&mut entry, target)? == entry.size(), "it is cut short");
        members += 1;
    }
    ensure!(members == 2, "it must hold {KEY} and {DUMP}");
    dump.rewind()?;
    Ok((key, dump))
}

/// `pg_dump` or `pg_restore`, of a version that fits, aimed at the store's database.
async fn client_program(store: &mut OpenStore, name: &str) -> anyhow::Result<Command> {
    let major = "SELECT current_setting('server_version_num')::integer / 10000";
    let major: i32 = sqlx::query_scalar(major).fetch_one(&mut store.db).await?;
    let mut command = Command::new(postgres::client_program(name, major.try_into()?)?);
    let mut url: Url = store.config.database_url.as_ref().context("no database is set")?.expose_secret().parse()?;
    // Every user of this machine can read a command line.
    if let Some(password) = take_password(&mut url)? {
        command.env("PGPASSWORD", password);
    }
    command.arg("--no-password").arg(format!("--dbname={url}"));
    Ok(command)
}

/// Takes every password out of a database's URL, and returns the one that counts: the last.
fn take_password(url: &mut Url) -> anyhow::Result<Option<String>> {
    let mut password = None;
    if let Some(encoded) = url.password() {
        password = Some(percent_encoding::percent_decode_str(encoded).decode_utf8()?.into_owned());
        url.set_password(None).ok().context("DATABASE_URL has no host")?;
    }
    // The other pairs stay as they are written: encoded anew, a space would be a `+`, which libpq takes literally.
    let mut kept = Vec::new();
    let written = url.query().unwrap_or_default().split('&').filter(|pair| !pair.is_empty());
    for (pair, (name, value)) in written.zip(url.query_pairs()) {
        if name == "password" {
            password = Some(value.into_owned());
        } else {
            kept.push(pair);
        }
    }
    let query = kept.join("&");
    url.set_query((!query.is_empty()).then_some(query.as_str()));
    Ok(password)
}

fn run(command: &mut Command) -> anyhow::Result<()> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {program} (package postgresql-client)"))?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_password_stays_in_the_url() {
        for (given, left, password) in [
            ("postgres://me:a%40b@localhost/db", "postgres://me@localhost/db", Some("a@b")),
            ("postgres://me:old@localhost/db?password=a%26b", "postgres://me@localhost/db", Some("a&b")),
            ("postgres:///db?host=/a%20b&password=c&user=me", "postgres:///db?host=/a%20b&user=me", Some("c")),
            ("postgres://localhost/db?sslmode=require", "postgres://localhost/db?sslmode=require", None),
        ] {
            let mut url: Url = given.parse().unwrap();
            assert_eq!(take_password(&mut url).unwrap().as_deref(), password);
            assert_eq!(url.as_str(), left);
        }
    }
}
