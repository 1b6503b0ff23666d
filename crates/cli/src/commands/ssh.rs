//! `runnel ssh`: runs OpenSSH with a machine's stored key and pinned host key.

use std::{
    fs::{OpenOptions, Permissions},
    io::Write,
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::Path,
    process::ExitCode,
};

use anyhow::{Context as _, Result, bail};
use shared_models::{DeployParameter, HostKeyRequest, HostKeys, LoginKeys};
use tokio::signal::unix::{SignalKind, signal};

use crate::{context::Context, session::variable};

/// Log in to a machine, or run a command on it
#[derive(clap::Args)]
pub struct Ssh {
    /// The provision's name
    name: String,
    /// The machine's name in the template
    machine: String,
    /// Forget the machine's pinned host key, and pin the one that it shows now
    #[arg(long)]
    renew_host_key: bool,
    /// The same for its jump host
    #[arg(long)]
    renew_jump_host_key: bool,
    /// Give the command a terminal
    #[arg(long, short)]
    tty: bool,
    /// Forward a local port while logged in, as `ssh -L` does
    #[arg(short = 'L', long, value_name = "PORT:HOST:PORT")]
    forward: Vec<String>,
    /// The command to run; its exit status becomes Runnel's
    #[arg(last = true)]
    command: Vec<String>,
}

/// One host on the way.
struct Hop<'a> {
    alias: &'static str,
    address: &'a str,
    port: u16,
    user: &'a str,
    private_key: &'a str,
    host_key: &'a str,
}

impl Ssh {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let provision = api.provision(&self.name).await?;
        let machines = &provision.deploy_parameters;
        let machine = machines.iter().find(|machine| machine.name == self.machine).with_context(|| {
            let names: Vec<_> = machines.iter().map(|machine| machine.name.as_str()).collect();
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            format!("`{}` has no machine `{}`; it has {names}", self.name, self.machine)
        })?;
        let request = HostKeyRequest {
            provision_id: provision.object.id,
            machine: self.machine.clone(),
            renew: self.renew_host_key,
            renew_jump_host: self.renew_jump_host_key,
        };
        let host_keys: HostKeys = api.post("/v1/host-keys", &request).await?;
        let path = format!("/v1/provisions/{}/private-key", provision.object.id);
        let private_keys: LoginKeys = api.query(&path, &[("machine", &self.machine)]).await?;

        // The runtime folder is in memory, which keeps the keys off the disk.
        let parent = variable("XDG_RUNTIME_DIR").filter(|folder| Path::new(folder).is_dir());
        let folder = tempfile::Builder::new()
            .prefix("runnel-ssh-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent.map_or_else(std::env::temp_dir, Into::into))
            .context("cannot make a folder for the keys")?;
        // The provision shows a hidden address masked; the keys come with the real one.
        let machine = private_keys.machine.as_ref().unwrap_or(machine);
        configure(folder.path(), &hops(machine, &private_keys, &host_keys)?)?;
        self.connect(folder.path()).await
    }

    /// Outlives the signals that end `ssh`, so that the keys are removed afterwards.
    async fn connect(&self, folder: &Path) -> Result<ExitCode> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let (mut terminate, mut hangup) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
        let mut ssh = tokio::process::Command::new("ssh");
        ssh.arg("-F").arg(folder.join("config")).args(self.tty.then_some("-t")).kill_on_drop(true);
        ssh.args(self.forward.iter().flat_map(|forward| ["-L", forward])).args(["--", "machine"]).args(&self.command);
        let mut child = ssh.spawn().context("cannot run `ssh`; it is in the package openssh-client")?;
        let code = tokio::select! {
            status = child.wait() => status?.code().and_then(|code| u8::try_from(code).ok()),
            _ = interrupt.recv() => None,
            _ = terminate.recv() => None,
            _ = hangup.recv() => None,
        };
        Ok(code.map_or(ExitCode::FAILURE, ExitCode::from))
    }
}

fn hops<'a>(machine: &'a DeployParameter, keys: &'a LoginKeys, host_keys: &'a HostKeys) -> Result<Vec<Hop<'a>>> {
    let lacks = |what: &str| format!("`{0}` has no known {what}; apply with `--login {0}:{what}=...`", machine.name);
    let mut hops = vec![Hop {
        alias: "machine",
        address: machine.address.as_deref().with_context(|| lacks("address"))?,
        port: machine.port,
        user: machine.user.as_deref().with_context(|| lacks("user"))?,
        private_key: &keys.private_key,
        host_key: &host_keys.machine.public_key,
    }];
    if let Some(jump) = &machine.jump_host {
        hops.push(Hop {
            alias: "jump",
            address: &jump.address,
            port: jump.port,
            user: &jump.user,
            private_key: keys.jump_private_key.as_deref().unwrap_or(&keys.private_key),
            host_key: &host_keys.jump_host.as_ref().context("the jump host's key is not pinned")?.public_key,
        });
    }
    Ok(hops)
}

fn configure(folder: &Path, hops: &[Hop<'_>]) -> Result<()> {
    let write = |name: &str, text: &str| {
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(folder.join(name))?;
        file.write_all(text.as_bytes())
    };
    write("config", &config(folder, hops)?)?;
    write("known_hosts", &hops.iter().map(|hop| format!("{} {}\n", hop.alias, hop.host_key)).collect::<String>())?;
    Ok(hops.iter().try_for_each(|hop| write(hop.alias, hop.private_key))?)
}

fn config(folder: &Path, hops: &[Hop<'_>]) -> Result<String> {
    let folder = folder.display();
    let mut text = format!(
        "StrictHostKeyChecking yes\nUserKnownHostsFile \"{folder}/known_hosts\"\nGlobalKnownHostsFile /dev/null\n\
         UpdateHostKeys no\nCheckHostIP no\nIdentitiesOnly yes\nIdentityAgent none\n\
         PreferredAuthentications publickey\nConnectTimeout 30\nServerAliveInterval 30\nLogLevel ERROR\n"
    );
    for Hop { alias, address, port, user, .. } in hops {
        // A teammate's template chooses these, and a line of this file can name a command to run here.
        let plain = |value: &str| value.chars().all(|c| c.is_ascii_alphanumeric() || "._-:@".contains(c));
        if let Some(odd) = [address, user].into_iter().find(|value| !plain(value) || value.starts_with('-')) {
            bail!("{odd:?} is not a plain address or user name");
        }
        text += &format!("Host {alias}\n  HostName {address}\n  Port {port}\n  User {user}\n");
        text += &format!("  HostKeyAlias {alias}\n  IdentityFile \"{folder}/{alias}\"\n");
    }
    if hops.len() > 1 {
        text += "Host machine\n  ProxyJump jump\n";
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hop<'a>(alias: &'static str, user: &'a str) -> Hop<'a> {
        Hop { alias, address: "127.0.0.1", port: 22, user, private_key: "", host_key: "" }
    }

    #[test]
    fn only_a_machine_with_a_jump_host_jumps() {
        let jumps = |hops: &[Hop<'_>]| config(Path::new("/keys"), hops).unwrap().contains("ProxyJump");
        assert!(jumps(&[hop("machine", "debian"), hop("jump", "gate")]) && !jumps(&[hop("machine", "debian")]));
    }

    #[test]
    fn a_user_name_cannot_add_a_setting() {
        assert!(config(Path::new("/keys"), &[hop("machine", "debian\nCompression yes")]).is_err());
    }
}
