//! Playbooks: their files and options, their secrets and their confinement.

use std::net::TcpListener;
use std::process::Stdio;

use serde_json::{Value, json};
use tokio::process::Command;

use super::Rig;
use super::rig::states;
use crate::harness::text;

/// The output of one of Ansible's own programs.
pub async fn ansible(rig: &Rig, program: &str, arguments: &[&str]) -> String {
    let mut command = Command::new(program);
    command.args(arguments).current_dir(rig.runnel.database.path("")).env("LC_ALL", "C.UTF-8").stdin(Stdio::null());
    // A shared connection would outlive the test.
    let output = command.env("ANSIBLE_SSH_ARGS", "-oControlMaster=no").output().await.unwrap();
    assert!(output.status.success(), "{output:#?}");
    String::from_utf8(output.stdout).unwrap()
}

const SITE: &str = "
- hosts: all
  become: true
  roles: [page, fetched]
  tasks:
    - {name: count, command: 'echo {{ item }}', loop: [one, two], tags: counting}
    - {name: visit, command: hostname, delegate_to: b, when: inventory_hostname == 'a'}
    - {name: stumble, command: 'false', ignore_errors: true}
";

pub async fn a_folder_runs_with_its_options(rig: &mut Rig) {
    let site = rig.file("site/site.yml", SITE);
    rig.file("site/group_vars/store.yml", "colour: green");
    rig.file("site/roles/page/templates/page.j2", "{{ colour | default('plain') }} {{ given }} {{ ansible_system }}");
    rig.file("site/roles/page/files/blob", [0, 159, 146, 150]);
    rig.file(
        "site/roles/page/tasks/main.yml",
        "[template: {src: page.j2, dest: /etc/page}, copy: {src: blob, dest: /etc/blob}]",
    );
    rig.file("galaxy/fetched/meta/main.yml", "dependencies: []");
    rig.file("galaxy/fetched/tasks/main.yml", "[{name: from requirements, debug: {msg: here}}]");
    ansible(rig, "tar", &["-czf", "fetched.tar.gz", "-C", "galaxy", "fetched"]).await;
    rig.file(
        "site/requirements.yml",
        json!([{"name": "fetched", "src": rig.runnel.database.path("fetched.tar.gz")}]).to_string(),
    );
    let options = ["--playbook", site.trim_end_matches("/site.yml"), "-e", "given={{ 1 + 1 }}"];

    let (ran, checked) =
        rig.deploy(&[&options[..], &["--check", "--limit", "store", "--skip-tags", "counting"]].concat()).await;
    ran.ok();
    assert_eq!((states(&checked), &checked["standing"]), (json!({"b": "succeeded"}), &json!(false)));
    assert_eq!(rig.outputs(&checked, "name=count").await, [] as [Value; 0]);
    assert_eq!(rig.on("b", "ls /etc/page 2>/dev/null | wc -l").await, "0");

    let (ran, deployment) = rig.deploy(&options).await;
    assert!(ran.stderr.contains("from requirements: ok"), "{ran:#?}");
    ran.ok();
    assert_eq!(rig.on("a", "sudo cat /etc/page").await, "plain {{ 1 + 1 }} Linux");
    assert_eq!(
        rig.on("b", "sudo cat /etc/page; sudo od -An -tx1 /etc/blob").await,
        "green {{ 1 + 1 }} Linux 00 9f 92 96"
    );
    let [count] = &rig.outputs(&deployment, "machine=a&command=echo%20two").await[..] else {
        panic!("one task ran that")
    };
    let round = &count["result"]["results"][1];
    assert_eq!((&count["verdict"], &count["location"]), (&json!("changed"), &json!("site.yml:6")));
    assert_eq!(
        (&round["item"], &round["stdout"], &round["invocation"]["moduleName"]),
        (&json!("two"), &json!("two"), &json!("command"))
    );
    assert_eq!(
        rig.outputs(&deployment, "name=visit&machine=a").await[0]["result"]["stdout"],
        rig.on("b", "hostname").await
    );
    let ignored = rig.cli.run(&["results", "p", "--deployment", "site", "--verdict", "ignored", "--json"]).await.json()
        ["items"]
        .take();
    assert_eq!(ignored.as_array().unwrap().len(), 2);
}

const SECRETIVE: &str = "
- hosts: a
  gather_facts: false
  vars_files: [vault.yml]
  tasks:
    - {shell: 'echo {{ given }} {{ vaulted }} | tee /tmp/secrets'}
    - {command: 'echo {{ item }}', loop: [quiet-in-a-loop], no_log: true}
    - {shell: 'echo quiet-and-failing; exit 1', no_log: true}
";

pub async fn secrets_appear_nowhere(rig: &mut Rig) {
    let password = rig.file("password", "vault-key-7\n");
    let vault = rig.file("secretive/vault.yml", "vaulted: from-the-vault");
    ansible(rig, "ansible-vault", &["encrypt", "--vault-password-file", &password, &vault]).await;
    let playbook = rig.file("secretive/secretive.yml", SECRETIVE);
    let (ran, deployment) = rig
        .deploy(&["--playbook", &playbook, "--vault-password-file", &password, "--secret", "given=from-the-user"])
        .await;
    assert!(text(&deployment, "error").contains("hidden by no_log"), "{deployment:#}");
    assert_eq!(rig.on("a", "cat /tmp/secrets").await, "from-the-user from-the-vault");
    let outputs = json!(rig.outputs(&deployment, "").await);
    assert_eq!(
        (&outputs[0]["result"]["stdout"], &outputs[1]["result"]["noLog"]),
        (&json!("****** ******"), &json!(true))
    );
    let everything =
        [ran.stdout, ran.stderr, outputs.to_string(), rig.runnel.logs(), rig.runnel.database.dump()].concat();
    for secret in ["from-the-user", "from-the-vault", "vault-key-7", "quiet-in-a-loop", "quiet-and-failing"] {
        assert!(!everything.contains(secret), "{secret} is shown");
    }
}

const QUOTING: &str = r#"
- hosts: a
  gather_facts: false
  tasks:
    - debug:
        msg: >-
          {{ [x] }} {{ x | quote }} {{ x | to_json }} {{ {'k': x} | to_nice_json }} {{ [x] | to_yaml }}
          {{ [x | to_json] }} {{ x | urlencode }} {{ x | e }} {{ x | regex_escape }} {{ x | b64encode }}
    - {shell: 'set -x; printf %q {{ x | quote }}', args: {executable: /bin/bash}}
    - {command: 'echo {{ x }}', ignore_errors: true}
    - fail: {msg: 'gave up on {{ [x] }}'}
"#;

pub async fn a_secret_stays_masked_however_it_is_quoted(rig: &mut Rig) {
    let secret = "x=zq1x'zq2x \"zq3x\" 'zq4x\\zq5x\nzq6xézq7x😀zq8x";
    let (ran, deployment) = rig.deploy(&["--playbook", &rig.file("quoting.yml", QUOTING), "--secret", secret]).await;
    assert!(text(&deployment, "error").contains("gave up on ['******']"), "{deployment:#}");
    let outputs = json!(rig.outputs(&deployment, "").await).to_string();
    let everything = [ran.stdout, ran.stderr, outputs, rig.runnel.logs(), rig.runnel.database.dump()].concat();
    for part in (1..=8).map(|number| format!("zq{number}x")).chain(["enExeCd6".to_owned()]) {
        assert_eq!(everything.lines().find(|line| line.contains(&part)), None, "{part} is shown");
    }
}

const CURIOUS: &str = "
- hosts: localhost
  ignore_errors: true
  ignore_unreachable: true
  tasks:
    - {name: environment, command: env}
    - {name: lookup, debug: {msg: '{{ lookup(\"env\", \"DEPLOYER_CANARY\") }}'}}
    - {name: data, debug: {msg: '{{ lookup(\"file\", data) }}'}}
    - {name: other run, command: find /runnel /tmp /dev/shm -name canary-of-*}
    - {name: listener, wait_for: {host: 127.0.0.1, port: '{{ port }}', timeout: 2}}
    - {name: relayed, ping: , delegate_to: 127.255.0.1, vars: {ansible_port: '{{ port }}', ansible_connection: ssh}}
";

pub async fn a_playbook_is_confined(rig: &mut Rig) {
    let waiting = "- {hosts: a, gather_facts: false, tasks: [shell: 'touch /tmp/other; until [ -e /tmp/enough ]; do sleep 0.2; done']}";
    let other =
        rig.start(json!({"playbook": {"folder": {"files": {"site.yml": waiting, "canary-of-another-run": ""}}}})).await;
    rig.await_file("a", "/tmp/other").await;
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let variables =
        json!({"data": rig.file("canary", "canary-in-data"), "port": listener.local_addr().unwrap().port()});
    let files = json!({"site.yml": CURIOUS, "canary-of-this-run": ""});
    let deployment =
        rig.ended(&rig.start(json!({"playbook": {"folder": {"files": files}, "variables": variables}})).await).await;
    rig.on("a", "touch /tmp/enough").await;
    rig.client.succeeded(&other).await;

    assert_eq!(deployment["state"], "succeeded", "{deployment:#}");
    let outputs = rig.outputs(&deployment, "").await;
    let verdicts = Vec::from_iter(outputs.iter().map(|output| text(output, "verdict")));
    assert_eq!(verdicts, ["ok", "changed", "ok", "ignored", "changed", "ignored", "ignored"], "{outputs:#?}");
    assert_eq!(outputs[4]["result"]["stdout"], "/runnel/project/canary-of-this-run");
    assert!(text(&outputs[6]["result"], "msg").contains("not a machine of this provision"));
    let seen = json!(outputs).to_string();
    assert!(["canary-in-env", "canary-in-data", "DATABASE_URL"].iter().all(|canary| !seen.contains(canary)), "{seen}");
    assert!(listener.accept().is_err(), "the playbook reached the listener");
}

pub async fn the_inventory_works_with_bare_ansible(rig: &mut Rig) {
    let inventory = rig.file("inventory.yml", rig.cli.run(&["inventory", "p", "--keys", "the keys"]).await.ok());
    let printed =
        ansible(rig, "ansible", &["store", "-i", &inventory, "-m", "raw", "-a", "echo {{ runnel_machine }} $(id -un)"])
            .await;
    assert!(printed.contains("b debian") && !printed.contains("a debian"), "{printed}");
    if rig.provision().await["keyValue"]["motto"].is_string() {
        let printed = ansible(rig, "ansible", &["a", "-i", &inventory, "-m", "debug", "-a", "var=motto"]).await;
        assert!(printed.contains("{{ 6 * 7 }}"), "{printed}");
    }
}

pub async fn sysbench_becomes_a_benchmark(rig: &mut Rig) {
    let playbook = "- {hosts: b, gather_facts: false, tasks: [command: sysbench cpu --events=200 --threads=2 run]}";
    let (ran, deployment) = rig.deploy(&["--playbook", &rig.file("sysbench.yml", playbook)]).await;
    ran.ok();
    let [benchmark] = &rig.client.list("/v1/benchmarks").await[..] else { panic!("there is one report") };
    assert_eq!((&benchmark["machine"], &benchmark["test"]), (&json!("b"), &json!("cpu")));
    assert_eq!((&benchmark["totalNumberOfEvents"], &benchmark["numberOfThreads"]), (&json!(200), &json!(2)));
    assert_eq!(benchmark["flavor"], rig.provision().await["deployParameters"][1]["flavor"]);
    let printed = text(&rig.outputs(&deployment, "").await[0]["result"], "stdout");
    assert!(printed.contains(&format!("{:.2}", benchmark["eventsPerSecond"].as_f64().unwrap())));
}

const GREEDY: &str = "
- hosts: localhost
  gather_facts: false
  ignore_errors: true
  tasks:
    - command: {argv: ['{{ ansible_playbook_python }}', -c, 'bytearray(3 << 30)']}
    - shell: ulimit -t unlimited; ulimit -t
";

pub async fn a_playbook_has_limits_that_it_cannot_lift(rig: &mut Rig) {
    let deployment = rig.ended(&rig.start(json!({"playbook": {"contents": GREEDY}})).await).await;
    let outputs = rig.outputs(&deployment, "").await;
    assert!(text(&outputs[0]["result"], "stderr").contains("MemoryError"), "{outputs:#?}");
    assert_eq!(outputs[1]["result"]["stdout"], "3600");
}
