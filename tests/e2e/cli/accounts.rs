//! Logging in, and working as a team.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::harness::{Cli, PASSWORD, Runnel};

#[tokio::test]
async fn a_login_is_remembered_for_its_own_server_until_logout() {
    let runnel = Runnel::start().await;
    let cli = Cli::new(runnel.database.path(""));
    let login = ["login", &runnel.url, "--username", "admin"];
    assert!(cli.run(&["whoami"]).await.failed(1).contains("run `runnel login`"));
    cli.run_with_input(&login, "a-wrong-guess").await.failed(1);

    for _ in 0..2 {
        cli.run_with_input(&login, PASSWORD).await.ok();
    }
    assert_eq!(runnel.admin.list("/v1/api-tokens").await.len(), 1, "the first login's token is revoked");
    assert_eq!(cli.run(&["whoami", "--json"]).await.json()["username"], "admin");
    let stored = runnel.database.path(".config/runnel/session.json");
    assert_eq!(stored.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let elsewhere = cli.clone().env("RUNNEL_URL", &format!("{}/another", runnel.url));
    assert!(elsewhere.run(&["whoami"]).await.failed(1).contains("not logged in"));

    let token = cli.run_with_input(&["token", "add", "reader", "--read-only"], PASSWORD).await.ok();
    let reader = cli.clone().env("RUNNEL_TOKEN", token.trim());
    assert!(reader.run(&["key", "add", "mine"]).await.failed(1).contains("read-only"));
    cli.run(&["token", "delete", "reader"]).await.ok();
    cli.run(&["logout"]).await.ok();
    assert!(runnel.admin.list("/v1/api-tokens").await.is_empty());
    assert!(!std::fs::read_to_string(&stored).unwrap().contains("runnel_"));
    assert!(cli.run(&["whoami"]).await.failed(1).contains(&format!("not logged in to {}", runnel.url)));
}

#[tokio::test]
async fn a_new_password_ends_every_other_login_and_no_scripts_token() {
    let runnel = Runnel::start().await;
    runnel.write("laptop/.keep", "");
    let (here, laptop) = (Cli::new(runnel.database.path("")), Cli::new(runnel.database.path("laptop")));
    for cli in [&here, &laptop] {
        cli.run_with_input(&["login", &runnel.url, "--username", "admin"], PASSWORD).await.ok();
    }
    let script = here.run_with_input(&["token", "add", "cli-20260101"], PASSWORD).await.ok();

    here.run_with_input(&["password"], &format!("{PASSWORD}\na-better-one\n")).await.ok();
    assert!(laptop.run(&["whoami"]).await.failed(1).contains("run `runnel login`"));
    here.run(&["whoami"]).await.ok();
    runnel.admin.with_token(script.trim()).get("/v1/me").await.ok();
}

/// What a command shows on a terminal where `typed` is typed.
async fn on_a_terminal(runnel: &Runnel, arguments: &str, typed: &str) -> String {
    let mut script = tokio::process::Command::new("script");
    script.args(["--quiet", "--command", &format!("\"$RUNNEL\" {arguments}"), "/dev/null"]).env_clear();
    script.env("RUNNEL", crate::harness::binary()).env("HOME", runnel.database.path(""));
    script.env("RUNNEL_URL", &runnel.url).env("RUNNEL_TOKEN", runnel.admin.token());
    script.stdin(std::fs::File::open(runnel.write("typed", typed)).unwrap()).stdout(std::process::Stdio::piped());
    String::from_utf8(script.spawn().unwrap().wait_with_output().await.unwrap().stdout).unwrap()
}

#[tokio::test]
async fn deleting_a_user_or_a_team_asks_on_a_terminal_and_not_in_a_script() {
    let runnel = Runnel::start().await;
    for (noun, field) in [("user", "username"), ("team", "name")] {
        let path = format!("/v1/{noun}s");
        let make = async || {
            let mut body = json!({field: "doomed"});
            if noun == "user" {
                body["password"] = PASSWORD.into();
            }
            format!("{path}/{}", runnel.admin.create(&path, body).await)
        };
        let made = make().await;
        for command in [format!("{noun} delete doomed"), format!("delete {noun} doomed")] {
            let shown = on_a_terminal(&runnel, &command, "n\n").await;
            assert!(shown.contains("Delete doomed for good") && shown.contains("nothing was changed"), "{shown}");
        }
        runnel.admin.get(&made).await.ok();
        on_a_terminal(&runnel, &format!("{noun} delete doomed"), "y\n").await;
        runnel.admin.get(&made).await.refused(404);

        make().await;
        assert!(on_a_terminal(&runnel, &format!("{noun} delete doomed --yes"), "").await.contains("Deleted the"));
        make().await;
        runnel.cli(&runnel.admin).run(&[noun, "delete", "doomed"]).await.ok();
    }
}

#[tokio::test]
async fn a_teams_objects_are_apart_from_ones_own() {
    let runnel = Runnel::start().await;
    let admin = runnel.cli(&runnel.admin);
    admin.run_with_input(&["user", "add", "ada"], PASSWORD).await.ok();
    let ada = runnel.cli(&runnel.processes[0].log_in("ada", PASSWORD).await);
    admin.run(&["team", "add", "lab"]).await.ok();
    admin.run(&["team", "add-member", "lab", "ada"]).await.ok();
    admin.run(&["key", "add", "shared", "--team", "lab"]).await.ok();

    assert_eq!(ada.run(&["list", "keys", "--json"]).await.json(), json!({"items": [], "next": null}));
    assert!(ada.run(&["--team", "lab", "key", "show", "shared"]).await.ok().starts_with("ssh-ed25519 "));
    assert!(ada.run(&["--team", "lab", "key", "show", "shard"]).await.failed(1).contains("did you mean `shared`?"));
    assert!(ada.run(&["--team", "lab", "key", "private", "shared"]).await.failed(1).contains("viewer"));
    admin.run(&["team", "remove-member", "lab", "ada"]).await.ok();
    ada.run(&["--team", "lab", "key", "list"]).await.failed(1);
    admin.run(&["user", "disable", "ada"]).await.ok();
    ada.run(&["whoami"]).await.failed(1);
}

#[tokio::test]
async fn every_kind_can_be_listed() {
    let runnel = Runnel::start().await;
    let cli = runnel.cli(&runnel.admin);
    let refusal = cli.run(&["show", "nonsense", "name"]).await.failed(2);
    for kind in refusal.trim().split_once("one of ").unwrap().1.split(", ") {
        assert!(cli.run(&["list", kind, "--json"]).await.json()["items"].is_array(), "{kind}");
    }
}
