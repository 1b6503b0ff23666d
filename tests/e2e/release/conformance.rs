//! Schemathesis sends generated requests to every documented route. `make test-api` runs it.

use std::path::Path;

use super::stock::Stocked;
use crate::harness::{PASSWORD, repository, text};

#[tokio::test]
#[ignore = "installs Schemathesis"]
async fn no_request_gets_a_server_error_or_a_reply_outside_its_schema() {
    let Stocked { client, mut runnel, sandbox, sandbox_address } = Stocked::create().await;
    // Generated URLs and addresses must lead nowhere, not even to another program on this machine.
    let shop = client.list("/v1/provisions?name=shop").await.remove(0);
    let hosts = format!("{sandbox_address},{}", text(&shop["deployParameters"][0], "address"));
    runnel.processes[0].set(&[("RUNNEL_ALLOWED_HOSTS", &hosts)]);
    runnel.processes[0].restart().await;

    let mut run = tokio::process::Command::new(repository("tests/schemathesis/run"));
    run.arg(Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("schemathesis")).kill_on_drop(true);
    run.envs([("RUNNEL_URL", &*runnel.url), ("RUNNEL_TOKEN", client.token()), ("RUNNEL_PASSWORD", PASSWORD)]);
    let status = run.env("CLOUDS_YAML", sandbox.clouds_yaml()).status().await.unwrap();

    // What a request sets going can fail after the reply.
    let logs = runnel.logs();
    let faults = Vec::from_iter(logs.lines().filter(|line| line.contains(" ERROR ") || line.contains("panicked")));
    assert_eq!(faults, [""; 0]);
    assert!(status.success(), "Schemathesis found the faults above");
    // The last requests signed out. Each phase before them began by checking that the token still worked.
    client.get("/v1/me").await.refused(401);
}
