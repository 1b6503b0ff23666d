//! Who gets in through the identity provider, invitations, and logging a command line in by a code.

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::provider::{Provider, finish};
use crate::harness::{Cli, Client, PASSWORD, Reply, Runnel, text};

fn client(runnel: &Runnel, signed_in: Reply) -> Client {
    Client::new(&runnel.url).with_token(&text(&signed_in.ok(), "token"))
}

/// The operator of a new team, working for it.
async fn team(runnel: &Runnel, name: &str) -> Client {
    runnel.admin.create("/v1/teams", json!({"name": name})).await;
    runnel.admin.with_header("runnel-team", name)
}

/// The person's role in each of their teams.
async fn roles(person: &Client) -> Value {
    let (me, teams) = (person.get("/v1/me").await.ok(), person.list("/v1/teams").await);
    let role = |team: &Value| {
        team["members"].as_array().unwrap().iter().find(|it| it["id"] == me["id"]).unwrap()["role"].clone()
    };
    teams.iter().map(|team| (text(team, "name"), role(team))).collect()
}

#[tokio::test]
async fn a_new_identity_gets_in_only_by_invitation_and_never_into_anothers_account() {
    let (provider, runnel) = Provider::start(&[]).await;
    let (teacher, local) = (team(&runnel, "course").await, runnel.user("ada").await);
    let ada = json!({"sub": "1", "preferred_username": "Ada", "email": "ada@uni.example", "email_verified": true});
    assert!(provider.sign_in(&runnel, None, ada.clone()).await.refused(403).contains("invitation"));

    let link = text(&teacher.post("/v1/invitations", json!({"uses": 3})).await.ok(), "token");
    let person = client(&runnel, provider.sign_in(&runnel, Some(&link), ada.clone()).await);
    let me = person.get("/v1/me").await.ok();
    assert_eq!(
        json!([me["username"], me["issuer"], roles(&person).await]),
        json!(["ada-2", provider.issuer, {"course": "launcher"}])
    );
    assert_eq!(roles(&local).await, json!({}));
    person.post("/v1/tokens", json!({"username": "ada-2", "password": ""})).await.refused(401);

    // The subject finds the account, whatever the address has become; the address finds none.
    let renamed =
        client(&runnel, provider.sign_in(&runnel, None, json!({"sub": "1", "email": "new@uni.example"})).await);
    assert_eq!(renamed.get("/v1/me").await.ok()["id"], me["id"]);
    provider
        .sign_in(&runnel, None, json!({"sub": "2", "email": "ada@uni.example", "email_verified": true}))
        .await
        .refused(403);

    // Following the link again takes no use, and five at once share the two that are left.
    provider.sign_in(&runnel, Some(&link), ada.clone()).await.ok();
    let answers =
        join_all((10..15).map(|sub| provider.visit(&runnel, Some(&link), json!({"sub": sub.to_string()})))).await;
    let replies = join_all(answers.into_iter().map(|answer| finish(&runnel, answer))).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 2);
    assert_eq!(runnel.admin.list("/v1/users").await.len(), 5);
    assert_eq!(person.list("/v1/teams").await[0]["members"].as_array().unwrap().len(), 2);

    runnel.admin.patch(&format!("/v1/users/{}", text(&me, "id")), json!({"disabled": true})).await.ok();
    assert!(provider.sign_in(&runnel, None, ada).await.refused(403).contains("disabled"));
    assert!(!runnel.database.dump().contains(&link) && !runnel.logs().contains(&link));
}

#[tokio::test]
async fn each_fault_of_a_sign_in_has_its_own_refusal() {
    let (provider, runnel) = Provider::start(&[("RUNNEL_OIDC_ADMIT", "sub=*")]).await;
    for (claims, complaint) in [
        (json!({"sub": "1", "iss": "http://127.0.0.1:1"}), "another issuer"),
        (json!({"sub": "1", "aud": "other"}), "another audience"),
        (json!({"sub": "1", "nonce": "other"}), "nonce"),
        (json!({"sub": "1", "exp": 1}), "has expired"),
    ] {
        assert!(provider.sign_in(&runnel, None, claims).await.refused(401).contains(complaint), "{complaint}");
    }
    let visit = async || provider.visit(&runnel, None, json!({"sub": "1"})).await;
    let used = visit().await;
    finish(&runnel, used.clone()).await.ok();
    assert!(finish(&runnel, used.clone()).await.refused(401).contains("state is wrong"));
    let anothers = visit().await;
    for (member, value, complaint) in [
        ("state", &anothers["state"], "state is wrong"),
        ("secret", &anothers["secret"], "state is wrong"),
        ("code", &used["code"], "refused the code"),
        ("code", &anothers["code"], "refused the code"),
        ("issuer", &json!("http://127.0.0.1:1"), "another issuer"),
    ] {
        let mut answer = visit().await;
        answer[member] = value.clone();
        assert!(finish(&runnel, answer).await.refused(401).contains(complaint), "{member}");
    }
    let late = visit().await;
    sqlx::query("UPDATE sign_ins SET expires_at = now()").execute(&mut runnel.database.connect().await).await.unwrap();
    assert!(finish(&runnel, late).await.refused(401).contains("expired"));

    let under_the_old_key = visit().await;
    provider.rotate_key();
    assert!(finish(&runnel, under_the_old_key).await.refused(401).contains("not signed with"));
    finish(&runnel, visit().await).await.ok();

    let stranded = visit().await;
    provider.stop().await;
    assert!(finish(&runnel, stranded).await.refused(502).contains("cannot be reached"));
    assert!(Client::new(&runnel.url).post("/v1/sign-ins", json!({})).await.refused(502).contains("cannot be reached"));
    runnel.processes[0].log_in("admin", PASSWORD).await;
}

#[tokio::test]
async fn claims_give_and_take_teams() {
    let rules = "groups=urn:uni:lab:lab:launcher,groups=staff:lab:operator,groups=staff:absent:viewer";
    let (provider, runnel) =
        Provider::start(&[("RUNNEL_OIDC_TEAMS", rules), ("RUNNEL_OIDC_REQUIRE", "home=uni")]).await;
    let link = text(&team(&runnel, "lab").await.post("/v1/invitations", json!({})).await.ok(), "token");
    let outsider = json!({"sub": "9", "groups": ["staff"]});
    assert!(provider.sign_in(&runnel, Some(&link), outsider).await.refused(403).contains("requires of everyone"));

    let with = async |groups: Value| {
        provider.sign_in(&runnel, None, json!({"sub": "1", "home": "uni", "groups": groups})).await
    };
    for (groups, role) in [
        (json!(["urn:uni:lab"]), "launcher"),
        (json!(["urn:uni:lab", "staff"]), "operator"),
        (json!("urn:uni:lab"), "launcher"),
    ] {
        assert_eq!(roles(&client(&runnel, with(groups).await)).await, json!({"lab": role}));
    }
    let person = client(&runnel, with(json!(["staff"])).await);
    let script = person.with_token(&text(&person.post("/v1/api-tokens", json!({"name": "ci"})).await.ok(), "token"));
    assert!(with(json!([])).await.refused(403).contains("no longer"));
    for ended in [person, script] {
        ended.get("/v1/me").await.refused(401);
    }
    assert_eq!(runnel.admin.list("/v1/teams").await[0]["members"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn an_invitation_ends_with_its_time_its_revocation_or_its_makers_role() {
    let runnel = Runnel::start().await;
    let (ann, bob) = (runnel.user("ann").await, runnel.user("bob").await);
    let team = ann.create("/v1/teams", json!({"name": "web"})).await;
    let (anns, bobs) = (runnel.cli(&ann), runnel.cli(&bob));
    let invite = async |role: &str| anns.run(&["team", "invite", "web", "--role", role, "--json"]).await.json();
    let join = async |invitation: &Value| bobs.run(&["team", "join", &text(invitation, "url")]).await;
    let (expired, revoked) = (invite("viewer").await, invite("viewer").await);
    let expire =
        sqlx::query("UPDATE invitations SET expires_at = now() WHERE id = $1::text::uuid").bind(text(&expired, "id"));
    expire.execute(&mut runnel.database.connect().await).await.unwrap();
    anns.run(&["team", "revoke-invitation", &text(&revoked, "id")]).await.ok();
    for invitation in [&expired, &revoked] {
        assert!(join(invitation).await.failed(1).contains("ask for a new one"));
    }
    join(&invite("launcher").await).await.ok();
    assert!(bobs.run(&["team", "invite", "web"]).await.failed(1).contains("you are a launcher"));
    join(&invite("operator").await).await.ok();
    assert!(join(&invite("launcher").await).await.ok().contains("operator"));

    let kept = invite("operator").await;
    bob.delete(&format!("/v1/teams/{team}/members/ann")).await.ok();
    anns.run(&["team", "join", &text(&kept, "url")]).await.failed(1);
    ann.post("/v1/invitations", json!({})).await.refused(422);
    assert!(
        Client::new(&runnel.url).post("/v1/sign-ins", json!({})).await.refused(409).contains("no identity provider")
    );
}

/// Runs a command that shows a code, has `approve` approve that, and returns the command's output.
pub async fn with_code(cli: &Cli, arguments: &[&str], approve: impl AsyncFnOnce(&str)) -> String {
    let mut child = cli.command(arguments).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    let line = lines.next_line().await.unwrap().unwrap();
    approve(line.split_once("enter the code ").unwrap_or_else(|| panic!("{line}")).1).await;
    let output = child.wait_with_output().await.unwrap();
    assert!(output.status.success(), "{:?}", lines.next_line().await);
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn a_command_line_logs_in_by_a_code_that_only_a_login_can_approve() {
    let (provider, runnel) = Provider::start(&[("RUNNEL_OIDC_ADMIT", "sub=*")]).await;
    let ada = client(&runnel, provider.sign_in(&runnel, None, json!({"sub": "1", "name": "Ada L"})).await);
    let script = ada.with_token(&text(&ada.post("/v1/api-tokens", json!({"name": "script"})).await.ok(), "token"));
    let approve = async |code: &str| {
        let approval = json!({"userCode": code.to_lowercase()});
        script.post("/v1/device-approvals", approval.clone()).await.refused(403);
        ada.post("/v1/device-approvals", approval.clone()).await.ok();
        runnel.admin.post("/v1/device-approvals", approval).await.refused(404);
    };
    let cli = Cli::new(runnel.database.path(""));
    assert!(with_code(&cli, &["login", &runnel.url, "--device"], approve).await.contains("as ada.l"));
    let token = with_code(&cli, &["token", "add", "ci", "--plan-only"], approve).await;
    assert_eq!(ada.with_token(token.trim()).get("/v1/me").await.ok()["username"], "ada.l");
    assert!(cli.run(&["password"]).await.failed(1).contains("change your password there"));

    let opener = runnel.write("opener", "#!/bin/sh\necho \"$1\" >opened.part && mv opened.part opened\n");
    std::fs::set_permissions(&opener, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    with_code(&cli.env("BROWSER", &opener), &["login", "--browser"], async |code: &str| {
        let opened = crate::harness::eventually("a browser opens", async || {
            std::fs::read_to_string(runnel.database.path("opened")).ok()
        });
        assert_eq!(opened.await.trim(), format!("{}/#/device?code={code}", runnel.url));
        approve(code).await;
    })
    .await;
}
