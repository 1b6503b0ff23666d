//! The commands of `docs/api.md`, run as they stand.

use sandbox::{Config, Sandbox};

use crate::harness::{PASSWORD, PATIENCE, Runnel, repository};

#[tokio::test]
async fn the_whole_job_can_be_done_with_curl() {
    let sandbox = Sandbox::start(Config { guests: true, ..Config::default() }).unwrap();
    let runnel = Runnel::start_separately(&[]).await;
    let ann = runnel.user("ann").await;
    runnel.write("clouds.yaml", sandbox.clouds_yaml());
    for name in ["template.yaml", "playbook.yaml"] {
        runnel.write(name, std::fs::read(repository("examples/three-machines").join(name)).unwrap());
    }
    let page = std::fs::read_to_string(repository("docs/api.md")).unwrap();
    let script: String = page.split("```sh\n").skip(1).map(|block| block.split_once("```").unwrap().0).collect();

    let mut bash = tokio::process::Command::new("bash");
    bash.args(["-euo", "pipefail", "-c", &script]).current_dir(runnel.database.path("")).kill_on_drop(true);
    bash.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("URL", &runnel.url);
    bash.envs([("USERNAME", "ann"), ("PASSWORD", PASSWORD), ("ENTRY", "sandbox-demo")]);
    let output = tokio::time::timeout(PATIENCE * 3, bash.output()).await.unwrap().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{printed}\n{}", String::from_utf8_lossy(&output.stderr));
    for expected in ["create web", "event: end", "web_address", "database: changed", "This is web of trio."] {
        assert!(printed.contains(expected), "no `{expected}` in:\n{printed}");
    }
    assert!(ann.list("/v1/provisions").await.is_empty());
    assert_eq!(sandbox.inventory().iter().map(|item| &item.name).collect::<Vec<_>>(), [""; 0]);
}
