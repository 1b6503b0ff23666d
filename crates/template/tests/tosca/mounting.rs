//! The script that formats and mounts a volume, on an image file. Only mounting itself is stood in for.

use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::json;
use tempfile::TempDir;

use crate::support::{fixture, parameters, valid};

const VOLUME_ID: &str = "0123abcd-0000-4000-8000-000000000001";

struct Machine {
    root: TempDir,
    script: String,
}

impl Machine {
    /// A machine with one disk of zeros, known by the first 20 characters of its volume's id.
    fn new() -> Self {
        let topology = valid(&fixture("im/cluster.yaml"), &parameters(json!({"disk": "1 GB"}))).topology;
        let script = topology.software.nodes["data"].install[0].implementation.text.clone();
        let machine = Self { root: tempfile::tempdir().unwrap(), script };
        std::fs::create_dir(machine.path("bin")).unwrap();
        std::fs::File::create(machine.disk()).unwrap().set_len(16 << 20).unwrap();
        std::fs::write(machine.path("fstab"), "LABEL=root / ext4 defaults 0 1\n").unwrap();
        for program in ["mount", "swapon", "swapoff", "resize2fs"].map(|name| machine.path("bin").join(name)) {
            std::fs::write(&program, "#!/bin/sh\necho \"${0##*/} $*\" >>\"$DISKS/calls\"\n").unwrap();
            std::fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
        }
        machine
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn disk(&self) -> PathBuf {
        self.path(&format!("virtio-{}", &VOLUME_ID[..20]))
    }

    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    fn run(&self, changes: &[(&str, &str)]) -> Output {
        Command::new("sh")
            .args(["-c", &self.script])
            .env("PATH", format!("{}:/usr/bin:/bin", self.path("bin").display()))
            .envs([("DISKS", self.path("")), ("FSTAB", self.path("fstab")), ("MOUNT_PATH", self.path("data"))])
            .envs([("ACTION", "mount"), ("VOLUME_ID", VOLUME_ID), ("FS_TYPE", "ext4"), ("MADE_BLANK", "true")])
            .env("WAIT_SECONDS", "0")
            .envs(changes.iter().copied())
            .output()
            .unwrap()
    }

    #[track_caller]
    fn succeeds(&self, changes: &[(&str, &str)]) {
        let output = self.run(changes);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    /// Asserts that the script fails with these words, and leaves the disk as it was.
    #[track_caller]
    fn refuses(&self, changes: &[(&str, &str)], words: &str) {
        let before = std::fs::read(self.disk()).unwrap();
        let output = self.run(changes);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && said.contains(words), "{said}");
        assert!(std::fs::read(self.disk()).unwrap() == before);
    }
}

#[test]
fn a_blank_volume_is_formatted_once_and_listed_for_boot_until_it_goes() {
    let machine = Machine::new();
    machine.succeeds(&[]);
    let (formatted, fstab) = (std::fs::read(machine.disk()).unwrap(), machine.text("fstab"));
    assert!(fstab.lines().count() == 2 && fstab.contains("/data ext4 defaults,nofail"), "{fstab}");
    assert!(machine.text("calls").starts_with("mount "));

    machine.succeeds(&[("FS_TYPE", "xfs")]);
    assert!(std::fs::read(machine.disk()).unwrap() == formatted);
    assert_eq!(machine.text("fstab"), fstab);
    machine.refuses(&[("FS_TYPE", "swap")], "holds ext4, so it is not used as swap");

    machine.succeeds(&[("ACTION", "unmount")]);
    assert_eq!(machine.text("fstab"), "LABEL=root / ext4 defaults 0 1\n");
}

#[test]
fn nothing_else_is_ever_formatted() {
    let machine = Machine::new();
    machine.refuses(&[("MADE_BLANK", "false")], "formats only a blank volume that it made");
    machine.refuses(&[("VOLUME_ID", "ffffffff-0000")], "is not among the machine's disks");
    let disk = std::fs::File::options().write(true).open(machine.disk()).unwrap();
    disk.write_all_at(b"raw data", 1 << 20).unwrap();
    machine.refuses(&[], "formats only a blank volume that it made");
}

#[test]
fn swap_is_made_and_turned_on() {
    let machine = Machine::new();
    machine.succeeds(&[("FS_TYPE", "swap"), ("MOUNT_PATH", "swap")]);
    assert!(machine.text("fstab").contains(" none swap sw,nofail"));
    assert!(machine.text("calls").contains(&format!("virtio-{}\n", &VOLUME_ID[..20])));
}
