//! The commands of the manual, run as they stand. A page's commands are one script.

use std::path::{Path, PathBuf};

use sandbox::{Config, Sandbox};

use crate::harness::{Client, PASSWORD, Receiver, Runnel, TIMEOUT, binary, repository};

fn read_page(name: &str) -> String {
    std::fs::read_to_string(repository("docs").join(name)).unwrap()
}

/// A page's `sh` blocks.
fn commands(page: &str) -> String {
    read_page(page).split("```sh\n").skip(1).map(|block| block.split_once("```").unwrap().0).collect()
}

/// Ann in a checkout, with a `clouds.yaml` of a sandbox whose servers can be logged in to.
struct Reader {
    runnel: Runnel,
    sandbox: Sandbox,
    ann: Client,
}

impl Reader {
    async fn of(runnel: Runnel) -> Self {
        let sandbox = Sandbox::start(Config { guests: true, ..Config::default() }).unwrap();
        runnel.write("clouds.yaml", sandbox.clouds_yaml());
        std::os::unix::fs::symlink(repository("examples"), runnel.database.path("examples")).unwrap();
        Self { ann: runnel.user("ann").await, runnel, sandbox }
    }

    /// One who has done the tutorial.
    async fn with_cloud() -> Self {
        let reader = Self::of(Runnel::start().await).await;
        reader.run("runnel cloud add uni --from clouds.yaml").await;
        reader
    }

    /// What a script printed, to both of its outputs.
    async fn run(&self, script: &str) -> String {
        let (home, binary) = (self.runnel.database.path(""), binary());
        let path = std::env::var_os("PATH").unwrap();
        let path = binary.parent().map(Path::to_owned).into_iter().chain(std::env::split_paths(&path));
        let mut bash = tokio::process::Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", &format!("exec 2>&1\n{script}")]).current_dir(&home).kill_on_drop(true);
        bash.env_clear().env("PATH", std::env::join_paths(path.collect::<Vec<PathBuf>>()).unwrap()).env("HOME", &home);
        bash.envs([
            ("RUNNEL_URL", self.runnel.url.as_str()),
            ("RUNNEL_TOKEN", self.ann.token()),
            ("OS_CLOUD", "sandbox-demo"),
        ]);
        bash.envs([
            ("URL", self.runnel.url.as_str()),
            ("USERNAME", "ann"),
            ("PASSWORD", PASSWORD),
            ("ENTRY", "sandbox-demo"),
        ]);
        let output = tokio::time::timeout(TIMEOUT * 3, bash.output()).await.unwrap().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout).into_owned();
        assert!(output.status.success(), "{printed}");
        printed
    }

    /// Runs a page, and checks that it prints these and leaves no provision.
    async fn follows(&self, page: &str, expected: &[&str]) {
        self.sees(&commands(page), expected).await;
        assert!(self.ann.list("/v1/provisions").await.is_empty());
    }

    async fn sees(&self, script: &str, expected: &[&str]) {
        let printed = self.run(script).await;
        for expected in expected {
            assert!(printed.contains(expected), "no `{expected}` in:\n{printed}");
        }
    }

    fn kinds_left(&self) -> Vec<&'static str> {
        self.sandbox.inventory().iter().map(|item| item.kind).collect()
    }
}

#[tokio::test]
async fn the_tutorial_can_be_followed() {
    let reader = Reader::of(Runnel::start().await).await;
    reader
        .follows("tutorial.md", &["This is web of trio.", "update database (server): interrupting", "CORE HOURS"])
        .await;
    assert_eq!(reader.kinds_left(), [""; 0]);
}

#[tokio::test]
async fn a_cluster_lives_through_its_second_day() {
    let reader = Reader::with_cloud().await;
    reader.follows("cluster.md", &[" worker-3\n", "4 of 4", "--move home=data", "No drift", "CORE HOURS"]).await;
    assert_eq!(reader.kinds_left(), ["volume"]);
    let retained = reader.ann.list("/v1/retained").await;
    assert_eq!(
        (retained[0]["path"].as_str(), &reader.sandbox.list("volume")[0].json["size"]),
        (Some("data"), &20.into())
    );
}

#[tokio::test]
async fn a_provision_is_paused_mended_and_given_hours() {
    let reader = Reader::with_cloud().await;
    reader.run("cp examples/cluster/template.yaml cluster.yaml; runnel apply hpc cluster.yaml --cloud uni --yes").await;
    let expected = ["replace worker-2 (server)", "update worker (server)", "Pacific/Auckland"];
    reader.sees(&commands("day-two.md"), &expected).await;
    assert_eq!(reader.sandbox.list("server").len(), 2);
}

#[tokio::test]
async fn software_is_deployed_in_each_way() {
    let reader = Reader::with_cloud().await;
    reader.runnel.write("setup.sh", "echo ready >/etc/setup-ran\n");
    reader.run("cp examples/three-machines/template.yaml .; cp examples/three-machines/playbook.yaml site.yml").await;
    reader.run("runnel apply shop template.yaml --cloud uni --yes").await;
    reader.sees(&commands("deploying.md"), &["Nothing is stale, failed or missing.", "web | SUCCESS"]).await;
    reader.sees("runnel ssh shop web -- cat /etc/setup-ran /etc/motd", &["ready", "This is web of shop."]).await;
}

#[tokio::test]
async fn usage_and_history_are_shown_and_a_webhook_is_told() {
    let (reader, receiver) = (Reader::with_cloud().await, Receiver::start().await);
    reader.run("runnel apply cluster examples/cluster/template.yaml --cloud uni --yes").await;
    let transcripts = read_page("usage.md");
    let typed = Vec::from_iter(transcripts.lines().filter_map(|line| line.strip_prefix("$ "))).join("\n");
    reader
        .sees(
            &typed,
            &["Nothing ran from 2026-03-01 to 2026-03-31", "of 50000 core hours since 2026-01-01", "succeeded"],
        )
        .await;
    let addresses = regex::Regex::new(r"https://\S+").unwrap();
    reader.run(&addresses.replace_all(&commands("usage.md"), &receiver.url)).await;
    assert!(receiver.request(1).await.0.contains_key("webhook-signature"));
}

#[tokio::test]
async fn a_teacher_offers_workstations_and_ends_them() {
    let reader = Reader::of(Runnel::start().await).await;
    // The sandbox's guests have neither disks nor packages.
    let prepare = r#"cp -rL examples copy; rm examples; mv copy examples
        sed -i -E 's#default: (/data|git tmux),#default: "",#' examples/offerings/workstation/template.yaml
        mkdir .ssh; ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519"#;
    reader.run(prepare).await;
    reader.sees(&commands("offerings.md"), &["TO LOG IN", "1 (outdated)", "CORE HOURS"]).await;
    assert_eq!(reader.kinds_left(), ["volume"]);
}

#[tokio::test]
async fn a_pipeline_plans_applies_and_checks_with_its_tokens() {
    let reader = Reader::with_cloud().await;
    reader.sees(&commands("ci.md"), &["No drift"]).await;
    let left = reader.ann.list("/v1/provisions").await;
    assert!(matches!(&left[..], [shop] if shop["name"] == "shop" && shop["expiry"].is_null()), "{left:#?}");
    reader.run("runnel destroy shop --yes").await;
    assert!(reader.run("cat plan.md").await.contains("runnel apply shop --plan "));
    assert!(reader.run("runnel history shop").await.contains("main-branch"));
    assert_eq!(reader.kinds_left(), [""; 0]);
}

#[tokio::test]
async fn the_whole_job_can_be_done_with_curl() {
    let reader = Reader::of(Runnel::start_separately(&[]).await).await;
    reader.run("cp examples/three-machines/* .").await;
    reader
        .follows("api.md", &["create web", "event: end", "web_address", "database: changed", "This is web of trio."])
        .await;
    assert_eq!(reader.kinds_left(), [""; 0]);
}

/// The anchor that a Markdown heading gets.
fn anchor(heading: &str) -> String {
    let kept = heading.trim_start_matches('#').trim().chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_leads_somewhere_and_the_index_has_every_page() {
    let link = regex::Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let pages = Vec::from_iter(std::fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path()));
    let pages = Vec::from_iter(pages.into_iter().filter(|page| page.extension().is_some_and(|it| it == "md")));
    let index = read_page("README.md");
    let names = pages.iter().map(|page| page.file_name().unwrap().to_str().unwrap());
    let mut faults: Vec<String> =
        names.filter(|name| *name != "README.md" && !index.contains(&format!("({name})"))).map(Into::into).collect();
    for page in
        pages.iter().cloned().chain(["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md"].map(repository))
    {
        for found in link.captures_iter(&std::fs::read_to_string(&page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has = |wanted: regex::Match| {
                let text = std::fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            if !target.exists() || !found.get(2).is_none_or(has) {
                faults.push(format!("{}: {}", page.display(), &found[0]));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}
