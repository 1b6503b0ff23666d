//! Starts `ansible-playbook` where it can see nothing of the deployer.
//!
//! Bubblewrap gives it new namespaces, no network, no capabilities, an empty environment, and a file system of the
//! system's programs (read-only) and memory. The playbook's files arrive on standard input, so they never touch a
//! disk. The one thing shared is the folder that holds the relay's socket.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, bail};
use nix::unistd::{getgid, getuid};
use service::Config;
use tokio::process::Command;

use super::version::{OLDEST, Version};

/// The size of each of the sandbox's file systems in memory.
const SCRATCH_BYTES: &str = "1073741824";
/// The processes and threads of one run.
const PROCESSES: u32 = 1024;
const SYSTEM_FOLDERS: [&str; 6] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
const SYSTEM_FILES: [&str; 4] = ["/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/os-release"];
const PYTHON_PATHS: &str = "import json, sys; print(json.dumps([[sys.prefix, sys.base_prefix], sys.path[1:]]))";
/// Set to 1 where AppArmor keeps user namespaces from programs that have no profile, as on Ubuntu 24.04.
const APPARMOR_RESTRICTION: &str = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

/// An installation of Ansible, and the way to confine it on this machine.
pub struct Launcher {
    pub version: Version,
    python: PathBuf,
    playbook_program: PathBuf,
    /// Where its Python finds modules.
    modules: Vec<PathBuf>,
    /// Bubblewrap's arguments; none if the operator has opted out.
    sandbox: Option<Vec<PathBuf>>,
}

impl Launcher {
    /// Finds Ansible, and checks that it can be confined. `private` must stay hidden even if it lies under `/usr`.
    pub async fn find(confined: bool, private: &[PathBuf]) -> anyhow::Result<Self> {
        // Even this makes a folder, by default in a home that a service's user may not have.
        let environment = [
            ("LC_ALL", PathBuf::from("C.UTF-8")),
            ("ANSIBLE_HOME", std::env::temp_dir()),
            ("ANSIBLE_LOCAL_TEMP", std::env::temp_dir()),
        ];
        let printed = output(Command::new("ansible-playbook").arg("--version").envs(environment))
            .await
            .context("the deployer cannot run ansible-playbook; install the package ansible-core")?;
        let found = Version::read(&printed).filter(|version| *version >= OLDEST).zip(read_version(&printed));
        let (version, (python, playbook_program)) = found
            .with_context(|| format!("the deployer needs ansible-core {OLDEST} or later, and found: {printed}"))?;
        let paths = output(Command::new(&python).args(["-c", PYTHON_PATHS])).await?;
        let (prefixes, modules): (Vec<PathBuf>, Vec<PathBuf>) = serde_json::from_str(&paths)?;
        let mut launcher = Self { version, python, playbook_program, modules, sandbox: None };
        if confined {
            let help = output(Command::new("bwrap").arg("--help")).await.map_err(refusal)?;
            let arguments = [scratch_arguments(&help), launcher.sandbox_arguments(&prefixes, private)].concat();
            launcher.sandbox = Some(launcher.try_sandbox(arguments).await.map_err(refusal)?);
        }
        Ok(launcher)
    }

    fn sandbox_arguments(&self, prefixes: &[PathBuf], private: &[PathBuf]) -> Vec<PathBuf> {
        let mut arguments: Vec<PathBuf> = Vec::new();
        let mut add = |words: &[&str]| arguments.extend(words.iter().map(PathBuf::from));
        add(&["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--hostname", "localhost"]);
        for file in ["passwd", "group", "hosts"] {
            add(&["--symlink", &format!("/runnel/etc/{file}"), &format!("/etc/{file}")]);
        }
        // A virtual environment may share its folder with other things, so only Python's own parts are shown.
        let parts =
            prefixes.iter().flat_map(|prefix| ["bin", "lib", "lib64", "pyvenv.cfg"].map(|part| prefix.join(part)));
        let mut shown: Vec<PathBuf> = SYSTEM_FOLDERS.iter().chain(&SYSTEM_FILES).map(PathBuf::from).collect();
        for path in parts.chain(self.modules.iter().cloned()).chain([self.playbook_program.clone()]) {
            if !shown.iter().any(|folder| path.starts_with(folder)) {
                shown.push(path);
            }
        }
        for path in &shown {
            arguments.extend(["--ro-bind-try".into(), path.clone(), path.clone()]);
        }
        for private in private.iter().filter_map(|path| path.canonicalize().ok()) {
            let cover: &[&str] = if private.is_dir() { &["--tmpfs"] } else { &["--ro-bind", "/dev/null"] };
            for folder in &shown {
                if let Some(inside) = folder.canonicalize().ok().and_then(|real| private.strip_prefix(real).ok()) {
                    arguments.extend(cover.iter().map(PathBuf::from).chain([folder.join(inside)]));
                }
            }
        }
        arguments
    }

    /// Adds a `/proc` where that is possible and safe. Ansible does without: a container refuses to mount one, and
    /// root could read the kernel's own files there.
    async fn try_sandbox(&self, plain: Vec<PathBuf>) -> anyhow::Result<Vec<PathBuf>> {
        let works = async |arguments: &[PathBuf]| {
            let mut command = Command::new("bwrap");
            self.set_environment(&mut command);
            output(command.args(arguments).arg(&self.python).args(["-c", "import ansible"])).await
        };
        let with_proc = [&plain[..], &["--proc".into(), "/proc".into()]].concat();
        if !getuid().is_root() && works(&with_proc).await.is_ok() {
            return Ok(with_proc);
        }
        works(&plain).await?;
        Ok(plain)
    }

    fn set_environment(&self, command: &mut Command) {
        let programs = self.python.parent().unwrap_or(Path::new("/usr/bin"));
        let real_python = self.python.canonicalize().unwrap_or_default();
        command
            .env_clear()
            .env("PATH", format!("/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin:{}", programs.display()))
            .env("PYTHONPATH", std::env::join_paths(&self.modules).unwrap_or_default())
            // Without /proc, the loader cannot tell by itself where a relocatable Python lies.
            .env("LD_ORIGIN_PATH", real_python.parent().unwrap_or(programs))
            .env("LC_ALL", "C.UTF-8");
    }

    /// A command that unpacks a tar archive from its input and runs `ansible-playbook` in its folder `project`,
    /// with the path that the archive's root has there. The archive's `before.sh` is sourced first, with the
    /// interpreter as `$1` and the program as `$2`. `scratch` is an empty folder but for `relay/`.
    pub fn command(&self, scratch: &Path, config: &Config) -> (Command, PathBuf) {
        let (mut command, root) = match &self.sandbox {
            Some(arguments) => {
                let mut command = Command::new("bwrap");
                command.args(arguments).arg("--ro-bind").arg(scratch.join("relay")).arg("/runnel/relay");
                command.args(["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/runnel", "/bin/sh"]);
                (command, PathBuf::from("/runnel"))
            }
            None => (Command::new("/bin/sh"), scratch.to_owned()),
        };
        self.set_environment(&mut command);
        let start = r#"tar -xmf - --no-same-owner && cd project && . ../before.sh && exec "$@" </dev/null"#;
        command.args(["-c", &format!("{}; {start}", self.limits(config)), "sh"]);
        // By default each thread sets aside address space, which would count against the limit.
        command.env("MALLOC_ARENA_MAX", "1");
        command.arg(&self.python).arg(&self.playbook_program).current_dir(scratch).env("HOME", root.join("home"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).kill_on_drop(true);
        (command, root)
    }

    /// Shell commands that set hard limits. One fails only where the limit is lower already.
    fn limits(&self, config: &Config) -> String {
        let (kibibytes, seconds) = (u64::from(config.playbook_memory_mib) << 10, config.playbook_cpu_seconds);
        let mut limits = format!("ulimit -c 0; ulimit -v {kibibytes}; ulimit -t {seconds};");
        // Outside a user namespace the count would take in all the user's processes. Bash and dash spell it differently.
        if self.sandbox.is_some() {
            limits += &format!(" ulimit -u {PROCESSES} || ulimit -p {PROCESSES};");
        }
        format!("{{ {limits} }} 2>/dev/null")
    }
}

/// Bubblewrap's arguments for the file systems in memory. Before version 0.7 it cannot limit their size.
fn scratch_arguments(help: &str) -> Vec<PathBuf> {
    let size: &[&str] = if help.contains("--size") { &["--size", SCRATCH_BYTES] } else { &[] };
    let scratch = ["/tmp", "/dev/shm", "/runnel"].map(|folder| [size, &["--tmpfs", folder]].concat());
    ["--dev", "/dev"].into_iter().chain(scratch.concat()).map(PathBuf::from).collect()
}

/// Says why playbooks cannot be confined, and what to do about it.
fn refusal(cause: anyhow::Error) -> anyhow::Error {
    let restriction = std::fs::read_to_string(APPARMOR_RESTRICTION).unwrap_or_default();
    let remedy = remedy(&cause, &restriction);
    cause.context(format!(
        "playbooks are refused, because the deployer cannot confine them. {remedy}, or, if all users are trusted, set \
         RUNNEL_UNCONFINED_PLAYBOOKS=true"
    ))
}

fn remedy(cause: &anyhow::Error, apparmor_restriction: &str) -> &'static str {
    if cause.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::NotFound) {
        "Install the package bubblewrap"
    } else if apparmor_restriction.trim() == "1" {
        "AppArmor restricts user namespaces here: give bwrap the profile in docs/install.md"
    } else {
        "Allow user namespaces (the sysctl user.max_user_namespaces, or a container's seccomp profile)"
    }
}

/// What the archive must hold for the sandbox's `/etc`.
pub fn system_files() -> [(&'static str, String); 3] {
    [
        ("etc/passwd", format!("runnel:x:{}:{}::/runnel/home:/bin/sh\n", getuid(), getgid())),
        ("etc/group", format!("runnel:x:{}:\n", getgid())),
        ("etc/hosts", "127.0.0.1 localhost\n".to_owned()),
    ]
}

/// The interpreter and the program that `ansible-playbook --version` names, which sees through any wrapper.
fn read_version(version: &str) -> Option<(PathBuf, PathBuf)> {
    let field = |label: &str| version.lines().find_map(|line| line.trim().strip_prefix(label));
    let (_, python) = field("python version = ")?.strip_suffix(')')?.rsplit_once(" (/")?;
    Some((Path::new("/").join(python), field("executable location = ")?.into()))
}

async fn output(command: &mut Command) -> anyhow::Result<String> {
    let program = command.as_std().get_program().display().to_string();
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await.context(program)?;
    if !output.status.success() {
        bail!("{}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_bubblewrap_is_given_no_size() {
        let sizes = |help| scratch_arguments(help).iter().filter(|argument| *argument == Path::new("--size")).count();
        assert_eq!((sizes("--tmpfs DEST"), sizes("--tmpfs DEST\n--size BYTES")), (0, 3));
    }

    #[tokio::test]
    async fn the_remedy_fits_the_cause() {
        let missing = output(&mut Command::new("/no/bwrap")).await.unwrap_err();
        assert!(remedy(&missing, "1\n").contains("Install"));
        let denied = anyhow::anyhow!("bwrap: setting up uid map: Permission denied");
        assert!(remedy(&denied, "1\n").contains("AppArmor") && remedy(&denied, "").contains("Allow user namespaces"));
    }

    #[test]
    fn a_virtual_environment_is_shown_without_its_neighbours_and_private_data_is_covered() {
        let (python, playbook_program) = read_version(
            "ansible-playbook [core 2.18.1]\n  executable location = /srv/app/bin/ansible-playbook\n  \
             python version = 3.12.1 (main, Jan 1 2025) [GCC 12.2.0] (/srv/app/bin/python3)\n",
        )
        .unwrap();
        assert_eq!(python, Path::new("/srv/app/bin/python3"));
        let launcher = Launcher {
            version: OLDEST,
            python,
            playbook_program,
            modules: vec!["/srv/app/lib/site".into()],
            sandbox: None,
        };
        let arguments = launcher.sandbox_arguments(&["/srv/app".into()], &["/usr/share".into()]);
        let has = |words: [&str; 2]| arguments.windows(2).any(|pair| pair == words.map(PathBuf::from));
        assert!(has(["--ro-bind-try", "/srv/app/lib"]) && !has(["--ro-bind-try", "/srv/app"]));
        assert!(has(["--tmpfs", "/usr/share"]));
    }
}
