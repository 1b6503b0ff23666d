//! One guest: its disk, and the bubblewrap process that runs it.

use std::fs;
use std::net::SocketAddrV4;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey};

use super::Wanted;

/// The programs that guests need, each with the Debian package that provides it.
pub const PROGRAMS: &[(&str, &str)] = &[("bwrap", "bubblewrap"), ("sshd", "openssh-server"), ("unshare", "util-linux")];

/// Looks on the `PATH`, and then where daemons are kept.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).chain(["/usr/sbin".into()]).map(|folder| folder.join(name)).find(|file| file.is_file())
}

fn program(name: &str) -> anyhow::Result<PathBuf> {
    let package = PROGRAMS.iter().find(|(known, _)| *known == name).map_or(name, |(_, package)| package);
    find_program(name).with_context(|| format!("guests need `{name}`: install the package {package}"))
}

/// A bubblewrap command with the namespaces and the system folders of a guest whose files are in `root`.
fn confined(root: &Path) -> anyhow::Result<Command> {
    let mut command = Command::new(program("bwrap")?);
    command.env_clear().env("PATH", "/usr/local/bin:/usr/bin:/usr/sbin").stdin(Stdio::null());
    command.args("--unshare-user --uid 1000 --gid 1000 --unshare-pid --unshare-uts --unshare-ipc".split(' '));
    command.args(["--die-with-parent", "--new-session", "--bind"]).arg(root).arg("/");
    command.args("--ro-bind /usr /usr --proc /proc --dev /dev --tmpfs /tmp --tmpfs /run --chdir /".split(' '));
    // Where the host's root is the guest's user, the kernel's settings would be writable.
    command.args(["--ro-bind", "/proc/sys", "/proc/sys"]);
    Ok(command)
}

fn link_system_folders(root: &Path) -> std::io::Result<()> {
    ["bin", "sbin", "lib", "lib64"].into_iter().try_for_each(|name| symlink(format!("usr/{name}"), root.join(name)))
}

/// Fails, with the reason, unless this host can run guests.
pub fn check_host() -> anyhow::Result<()> {
    PROGRAMS.iter().try_for_each(|(name, _)| program(name).map(drop))?;
    let root = tempfile::tempdir()?;
    link_system_folders(root.path())?;
    let trial = confined(root.path())?.arg("true").output()?;
    let reason = String::from_utf8_lossy(&trial.stderr);
    ensure!(trial.status.success(), "guests need unprivileged user namespaces, and bubblewrap says: {}", reason.trim());
    Ok(())
}

pub struct Machine {
    root: PathBuf,
    pub home: SocketAddrV4,
    hostname: String,
    process: Option<tokio::process::Child>,
}

impl Machine {
    /// Writes a new guest's disk.
    pub fn install(root: PathBuf, home: SocketAddrV4, guest: &Wanted) -> anyhow::Result<Self> {
        let Wanted { user, hostname, .. } = guest;
        let home_folder = format!("home/{user}");
        for folder in
            ["etc/ssh", &home_folder, "root", "opt", "srv", "var/tmp", "var/log", "var/lib/cloud", "local/bin"]
        {
            fs::create_dir_all(root.join(folder))?;
        }
        link_system_folders(&root)?;
        let put = |path: &str, mode: u32, content: &[u8]| {
            fs::write(root.join(path), content)?;
            fs::set_permissions(root.join(path), fs::Permissions::from_mode(mode))
        };
        let host_key = PrivateKey::from(Ed25519Keypair::from_seed(&rand::random())).to_openssh(LineEnding::LF)?;
        put("etc/ssh/host_key", 0o600, host_key.as_bytes())?;
        put(
            "etc/ssh/sshd_config",
            0o644,
            format!("ListenAddress {home}\n{}", include_str!("files/sshd_config")).as_bytes(),
        )?;
        put("etc/ssh/authorized_keys", 0o644, guest.public_key.as_bytes())?;
        put(
            "etc/passwd",
            0o644,
            format!("root:x:0:0::/root:/bin/sh\n{user}:x:1000:1000::/home/{user}:/bin/bash\n").as_bytes(),
        )?;
        put("etc/group", 0o644, format!("root:x:0:\n{user}:x:1000:\n").as_bytes())?;
        put("etc/hostname", 0o644, format!("{hostname}\n").as_bytes())?;
        put("etc/hosts", 0o644, format!("127.0.0.1 localhost\n127.0.1.1 {hostname}\n").as_bytes())?;
        put("var/lib/cloud/user-data", 0o700, &guest.user_data)?;
        put("local/bin/sudo", 0o755, include_bytes!("files/sudo"))?;
        put("local/bin/cloud-init", 0o755, include_bytes!("files/cloud-init"))?;
        put("init", 0o755, include_bytes!("files/init"))?;
        Ok(Self { root, home, hostname: hostname.clone(), process: None })
    }

    pub fn start(&mut self) -> anyhow::Result<()> {
        if self.process.is_some() {
            return Ok(());
        }
        let mut command = confined(&self.root)?;
        command.args(["--hostname", &self.hostname, "--bind"]).arg(self.root.join("local")).arg("/usr/local");
        for shared in ["/etc/alternatives", "/etc/os-release", "/etc/debian_version", "/etc/ld.so.cache"] {
            command.args(["--ro-bind-try", shared, shared]);
        }
        command
            .arg("--ro-bind")
            .arg(program("sshd")?)
            .args(["/run/sshd", "/init"])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // Its own process group keeps a Ctrl-C meant for the sandbox from cutting it off before its time.
        self.process = Some(tokio::process::Command::from(command).process_group(0).kill_on_drop(true).spawn()?);
        Ok(())
    }

    /// Everything in the guest dies with bubblewrap.
    pub async fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill().await;
        }
    }

    pub async fn destroy(mut self) {
        self.stop().await;
        if let Err(error) = fs::remove_dir_all(&self.root) {
            tracing::warn!("cannot remove {}: {error}", self.root.display());
        }
    }
}
