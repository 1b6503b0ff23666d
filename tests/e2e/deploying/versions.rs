//! What differs between versions of Ansible. `make test-ansible` runs it on the oldest and the newest.

use serde_json::json;

use super::Rig;
use super::playbooks::ansible;
use crate::harness::text;

const UNEVEN: &str = r#"
- hosts: a
  gather_facts: false
  ignore_errors: true
  tasks:
    - {name: rounds, shell: 'exit {{ item }}', loop: [0, 3]}
    - {name: undefined, debug: {msg: '{{ nothing }}'}, vars: {password: written-in-the-file}}
    - {name: wary, wary: }
- {hosts: nobody, tasks: []}
"#;

const WARY: &str = "#!/bin/sh\n# WANT_JSON\necho '{\"warnings\": [\"mind the gap\"]}'\n";

pub async fn results_are_the_same_from_every_version(rig: &mut Rig) {
    rig.file("uneven/library/wary", WARY);
    let (ran, deployment) = rig.deploy(&["--once", "--playbook", &rig.file("uneven/site.yml", UNEVEN)]).await;
    ran.ok();
    let outputs = rig.outputs(&deployment, "").await;
    let rounds = outputs[0]["result"]["results"].as_array().unwrap();
    assert_eq!(Vec::from_iter(rounds.iter().map(|round| &round["failed"])), [false, true]);
    assert!(rounds[1]["invocation"]["moduleArgs"].to_string().contains("exit 3"), "{rounds:#?}");
    assert!(text(&outputs[1]["result"], "msg").contains("'nothing' is undefined"), "{outputs:#?}");
    let mut warnings: Vec<String> = serde_json::from_value(deployment["warnings"].clone()).unwrap();
    warnings.sort();
    let unmatched = "Could not match supplied host pattern, ignoring: nobody";
    assert_eq!(warnings, [unmatched, "mind the gap", "the play 'nobody' matches no machine"]);

    for (name, broken) in [
        ("typo.yml", "- hosts: a\n  vars: {password: written-in-the-file}\n  tasks: [comand: id]\n"),
        ("syntax.yml", "- hosts: a\n  vars: {password: written-in-the-file\n  tasks: [\n"),
    ] {
        let (_, deployment) = rig.deploy(&["--once", "--playbook", &rig.file(name, broken)]).await;
        assert!(text(&deployment, "error").contains(name), "{deployment:#}");
    }
    let dump = rig.runnel.database.dump();
    assert_eq!(dump.lines().find(|line| line.contains("written-in-the-file")), None);
}

const FETCHING: &str = r#"
- hosts: all
  gather_facts: false
  tasks:
    - raw: printf 'fetched-by-{{ inventory_hostname }}\377' >/tmp/report; truncate -s 17M /tmp/large
    - fetch: {src: /tmp/report, dest: reports}
- hosts: b
  gather_facts: false
  tasks:
    - {ansible.builtin.fetch: {src: /tmp/report, dest: /tmp/quiet, flat: true}, become: true, no_log: true}
    - fetch: {src: /tmp/large, dest: large, flat: true}
"#;

pub async fn fetched_files_are_kept(rig: &mut Rig) {
    let (ran, deployment) = rig.deploy(&["--once", "--playbook", &rig.file("fetching.yml", FETCHING)]).await;
    ran.ok();
    assert_eq!(deployment["warnings"], json!(["the fetched file large is not kept: it has more than 16 MiB"]));
    assert_eq!(deployment["files"].as_array().unwrap().len(), 3, "{deployment:#}");
    let folder = rig.runnel.database.path("downloaded");
    rig.cli.run(&["files", "p", "--output", folder.to_str().unwrap()]).await.ok();
    for (path, last) in [("reports/a/tmp/report", b'a'), ("reports/b/tmp/report", b'b'), ("tmp/quiet", b'b')] {
        assert_eq!(std::fs::read(folder.join(path)).unwrap(), [&b"fetched-by-"[..], &[last, 255]].concat());
    }
    assert!(!rig.runnel.database.dump().contains(&hex::encode("fetched-by-")));
}

#[tokio::test]
async fn a_python_that_ansible_cannot_use_is_named_before_the_first_task() {
    let rig = Rig::sandbox().await;
    for (machine, version) in [("a", "3.13.1"), ("b", "3.6.8")] {
        rig.on(machine, &format!("cd /usr/local/bin; echo 'echo Python {version}' >python3; chmod +x python3")).await;
    }
    let playbook = rig.file("raw.yml", "- {hosts: all, gather_facts: false, tasks: [{name: first, raw: 'true'}]}");
    let (ran, deployment) = rig.deploy(&["--playbook", &playbook]).await;
    let version = ansible(&rig, "ansible-playbook", &["--version"]).await;
    let minor: u32 = version.split('.').nth(1).unwrap().parse().unwrap();
    let warnings = deployment["warnings"].to_string();
    assert_eq!(warnings.contains("too old for Python 3.13 on a"), minor < 16, "{warnings}");
    assert_eq!(warnings.contains("python3 on b is 3.6"), minor > 16, "{warnings}");
    assert!(ran.stderr.find("ansible-core") < ran.stderr.rfind("first: changed"), "{ran:#?}");
}
