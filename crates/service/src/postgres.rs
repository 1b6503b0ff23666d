//! A private Postgres under a data directory, run from the installed programs.
//!
//! Any number of processes may share it: the first starts it, and the last to leave stops it. One that is killed
//! leaves it running for the next to take over.
//!
//! Postgres refuses to run as root, and its user may be unable to pass through the directories above ours. So nobody
//! reaches its directory by name: each process has it open, and goes through `/proc/…/fd`. That also keeps the
//! socket's path within the kernel's 107 bytes.

use std::fs::{DirBuilder, File};
use std::ops::RangeInclusive;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use nix::unistd::{Uid, User};

/// Its directory, as the Postgres programs see it.
const HOME: &str = "/proc/self/fd/9";
/// How long a start may take, recovery after a crash included.
const START_TIMEOUT: Duration = Duration::from_secs(120);

/// A share in a running private Postgres. Its methods, and dropping it, block.
pub struct PrivatePostgres {
    data_dir: PathBuf,
    home: File,
    programs: PathBuf,
    settings: String,
    /// Locked, shared, by every process that uses this Postgres.
    users: File,
}

impl PrivatePostgres {
    /// Starts the Postgres under `data_dir`, or joins it, making it first if need be.
    /// `settings` are further server settings, such as `fsync=off`.
    pub fn start(data_dir: &Path, settings: &[&str]) -> anyhow::Result<Self> {
        let data_dir = &std::path::absolute(data_dir)?;
        let home = data_dir.join("postgres");
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&home);
        made.with_context(|| format!("cannot make the data directory {}", data_dir.display()))?;
        let turn = take_turn(data_dir)?;
        if Uid::effective().is_root() && home.metadata()?.uid() == 0 {
            let user = ["postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok()?);
            let user = user.context("Postgres does not run as root, and there is no user postgres or nobody")?;
            std::os::unix::fs::chown(&home, Some(user.uid.as_raw()), Some(user.gid.as_raw()))?;
        }
        let version = std::fs::read_to_string(home.join("data/PG_VERSION")).ok();
        let programs = programs(version.as_deref().map(str::trim))?;
        let users = File::create(data_dir.join("postgres-users.lock"))?;
        users.lock_shared()?;
        let postgres = Self {
            data_dir: data_dir.to_owned(),
            home: File::open(&home).with_context(|| format!("cannot open {}", home.display()))?,
            programs,
            settings: settings.iter().map(|setting| format!(" -c {setting}")).collect(),
            users,
        };
        let started = version.map_or_else(|| postgres.initialise(), |_| Ok(())).and_then(|()| postgres.bring_up());
        // Dropping `postgres` takes a turn of its own.
        drop(turn);
        started.map(|()| postgres)
    }

    /// The URL of one of its databases; `postgres` always exists. It is good for as long as this value lives.
    pub fn url(&self, database: &str) -> String {
        format!("postgres:///{database}?host={}&port=5432&user=runnel", self.socket_directory())
    }

    /// Starts it again if it has died.
    pub fn revive(&self) -> anyhow::Result<()> {
        if UnixStream::connect(format!("{}/.s.PGSQL.5432", self.socket_directory())).is_ok() {
            return Ok(());
        }
        tracing::warn!("the private Postgres has stopped; starting it again");
        let _turn = take_turn(&self.data_dir)?;
        self.bring_up()
    }

    fn socket_directory(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.home.as_raw_fd())
    }

    /// Makes the cluster under another name first, so that a kill cannot leave half of one.
    fn initialise(&self) -> anyhow::Result<()> {
        let home = self.data_dir.join("postgres");
        let draft = tempfile::Builder::new().prefix("draft-").tempdir_in(&home)?;
        let owner = self.home.metadata()?;
        std::os::unix::fs::chown(&draft, Some(owner.uid()), Some(owner.gid()))?;
        let target = format!("--pgdata={HOME}/{}", draft.path().strip_prefix(&home)?.display());
        // Only the socket is served, from a directory that nobody else can enter.
        let made =
            self.run("initdb", &[&target, "--username=runnel", "--auth=trust", "--encoding=UTF8", "--locale=C"])?;
        ensure!(made.status.success(), "initdb failed: {}", String::from_utf8_lossy(&made.stderr).trim());
        Ok(std::fs::rename(draft.keep(), home.join("data"))?)
    }

    fn bring_up(&self) -> anyhow::Result<()> {
        let options = format!("-k {HOME} -p 5432 -c listen_addresses= -c max_connections=200{}", self.settings);
        let log = format!("{HOME}/postgres.log");
        let (deadline, mut starts) = (Instant::now() + START_TIMEOUT, 0);
        // A start fails for a moment while the children of a killed Postgres are still on their way out.
        while Instant::now() < deadline && starts < 8 {
            match self.run("pg_isready", &["-h", HOME, "-p", "5432", "-U", "runnel", "-d", "postgres"])?.status.code() {
                Some(0) => return Ok(()),
                // It is there, but starting or stopping.
                Some(1) => {}
                _ if self.run("pg_ctl", &["start", "-w", "-l", &log, "-o", &options])?.status.success() => {
                    return Ok(());
                }
                _ => starts += 1,
            }
            std::thread::sleep(Duration::from_millis(500));
        }
        let log = self.data_dir.join("postgres/postgres.log");
        let text = std::fs::read_to_string(&log).unwrap_or_default();
        let cause = text.lines().rfind(|line| line.contains("FATAL")).unwrap_or("no cause given");
        bail!("the private Postgres did not start ({cause}); see {}", log.display())
    }

    fn stop_if_last(&self) -> anyhow::Result<()> {
        let _turn = take_turn(&self.data_dir)?;
        self.users.unlock()?;
        if self.users.try_lock().is_ok() {
            self.users.unlock()?;
            let stopped = self.run("pg_ctl", &["stop", "-w", "-m", "fast"])?;
            ensure!(stopped.status.success(), "{}", String::from_utf8_lossy(&stopped.stderr).trim());
        }
        Ok(())
    }

    /// Runs a Postgres program as the directory's owner, with the directory open as [`HOME`].
    fn run(&self, program: &str, arguments: &[&str]) -> anyhow::Result<Output> {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", r#"exec "$0" "$@" 9<&0 </dev/null"#]).arg(self.programs.join(program)).args(arguments);
        command.stdin(self.home.try_clone()?).current_dir("/").env_clear().env("PGDATA", format!("{HOME}/data"));
        if Uid::effective().is_root() {
            let owner = self.home.metadata()?;
            command.uid(owner.uid()).gid(owner.gid());
        }
        command.output().with_context(|| format!("cannot run {program}"))
    }
}

impl Drop for PrivatePostgres {
    fn drop(&mut self) {
        if let Err(error) = self.stop_if_last() {
            tracing::warn!("cannot stop the private Postgres: {error:#}");
        }
    }
}

/// Keeps other processes from starting or stopping this Postgres until the file is dropped.
fn take_turn(data_dir: &Path) -> anyhow::Result<File> {
    let path = data_dir.join("postgres.lock");
    let file = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
    file.lock()?;
    Ok(file)
}

/// The major versions that are looked for.
const VERSIONS: RangeInclusive<u32> = 13..=40;

/// Where Debian, and PGDG's packages for Red Hat's family, keep one version's programs. Neither is on the PATH.
fn directories(version: u32) -> [PathBuf; 2] {
    [format!("/usr/lib/postgresql/{version}/bin").into(), format!("/usr/pgsql-{version}/bin").into()]
}

/// The first directory of these versions, or else of the PATH, that `has` accepts.
fn search(versions: impl Iterator<Item = u32>, has: impl Fn(&Path) -> bool) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    versions.flat_map(directories).chain(std::env::split_paths(&path)).find(|directory| has(directory))
}

/// The directory of the Postgres server's programs: of one major version, or else the newest installed.
pub fn programs(version: Option<&str>) -> anyhow::Result<PathBuf> {
    let versions = version.and_then(|version| version.parse().ok()).map_or(VERSIONS, |version| version..=version);
    search(versions.rev(), |directory| directory.join("initdb").exists()).with_context(|| {
        let package = version.map_or_else(|| "postgresql".to_owned(), |version| format!("postgresql-{version}"));
        format!("the Postgres server is not installed: install the package {package}, or set DATABASE_URL")
    })
}

/// `pg_dump` or `pg_restore` for a server of this major version. An older one refuses the server, and a newer one may
/// write what the server does not know, so it is the oldest that is not older.
pub fn client_program(name: &str, server: u32) -> anyhow::Result<PathBuf> {
    let fits = |directory: &Path| major_version(&directory.join(name)).is_some_and(|version| version >= server);
    let directory = search(server..=*VERSIONS.end(), fits).with_context(|| {
        format!(
            "the database is Postgres {server}, and no {name} of that version or later is installed: install the \
             package postgresql-client-{server}, or build Runnel's image with POSTGRES_CLIENT={server}"
        )
    })?;
    Ok(directory.join(name))
}

fn major_version(program: &Path) -> Option<u32> {
    parse_major(&String::from_utf8_lossy(&Command::new(program).arg("--version").output().ok()?.stdout))
}

/// Reads `pg_dump (PostgreSQL) 18.1 (Debian 18.1-1)`.
fn parse_major(banner: &str) -> Option<u32> {
    banner.split(|character: char| !character.is_ascii_digit()).find(|digits| !digits.is_empty())?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_programs_of_either_layout_are_found_in_the_order_of_their_versions() {
        let installed =
            ["/usr/lib/postgresql/15/bin", "/usr/pgsql-18/bin", "/usr/lib/postgresql/19/bin"].map(Path::new);
        let first_from = |version| search(version..=40, |directory| installed.contains(&directory));
        assert_eq!([13, 16, 19].map(|version| first_from(version).unwrap()), installed);
        assert_eq!(first_from(20), None);
    }

    #[test]
    fn a_client_that_is_too_old_is_not_taken() {
        assert_eq!(parse_major("pg_dump (PostgreSQL) 18beta1 (Debian 18~beta1-1)"), Some(18));
        assert!(client_program("pg_dump", 13).unwrap().is_file());
        assert!(client_program("pg_dump", 40).unwrap_err().to_string().contains("postgresql-client-40"));
    }
}
