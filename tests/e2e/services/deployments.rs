//! Software deployments, with the test in the part of the guest's agent.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sandbox::{Config, Sandbox};
use serde_json::{Value, json};

use super::on_sandbox;
use crate::harness::{Client, text};

const TEMPLATE: &str = r##"
heat_template_version: wallaby
parameters:
  word: {type: string}
  password: {type: string, hidden: true, default: a-hidden-password}
  key: {type: string, hidden: true, default: a-hidden-key}
resources:
  token: {type: OS::Heat::RandomString}
  server:
    type: OS::Nova::Server
    properties: {flavor: m1.small, image: debian-12, user_data_format: SOFTWARE_CONFIG}
  config:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      inputs: [{name: word}, {name: password}]
      outputs: [{name: result}]
      config:
        str_replace: {template: "login -pWORD -tTOKEN", params: {WORD: {get_param: key}, TOKEN: {get_attr: [token, value]}}}
  deployment:
    type: OS::Heat::SoftwareDeployment
    properties:
      config: {get_resource: config}
      server: {get_resource: server}
      actions: [CREATE, UPDATE, DELETE]
      input_values: {word: {get_param: word}, password: {get_param: password}}
  volume:
    type: OS::Cinder::Volume
    properties: {size: 1, name: {get_attr: [deployment, result]}}
"##;

pub fn input<'a>(config: &'a Value, name: &str) -> &'a str {
    let found = config["inputs"].as_array().unwrap().iter().find(|input| input["name"] == name);
    found.and_then(|input| input["value"].as_str()).unwrap_or_default()
}

/// Plays the agent of every server: polls the URL in its user data, and answers each new config once.
pub async fn play_agents(sandbox: &Sandbox, url: &str, run: impl Fn(&Value) -> Value) -> ! {
    let (runnel, mut done) = (Client::new(url), HashSet::new());
    let polled = regex::Regex::new(r"/v1/signals/[\w.-]+/metadata(\?server=\d+)?").unwrap();
    loop {
        for server in sandbox.list("server") {
            let encoded = server.json["OS-EXT-SRV-ATTR:user_data"].as_str().unwrap_or_default();
            let user_data = String::from_utf8(STANDARD.decode(encoded).unwrap()).unwrap();
            let Some(path) = polled.find(&user_data) else { continue };
            let metadata = runnel.get(path.as_str()).await.body;
            for config in metadata["deployments"].as_array().into_iter().flatten() {
                let signal = input(config, "deploy_signal_id");
                if let Some(start) = signal.find("/v1/").filter(|_| done.insert(text(config, "id"))) {
                    runnel.post(&signal[start..], run(config)).await;
                }
            }
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

#[tokio::test]
async fn a_deployment_runs_once_for_each_action_and_its_output_is_read() {
    let (sandbox, mut project) = on_sandbox(Config::default()).await;
    project.furnish().await;
    let ran = Mutex::new(Vec::new());
    let run = |config: &Value| {
        let word = input(config, "word");
        ran.lock().unwrap().push(format!("{} {word}", input(config, "deploy_action")));
        let (code, said) = (u8::from(word == "bad"), format!("logged in with {}", input(config, "password")));
        let secrets: Vec<_> = text(config, "config").split(' ').skip(1).map(|option| option[2..].to_owned()).collect();
        json!({"deploy_status_code": code, "deploy_stdout": secrets.join(" and "), "deploy_stderr": said, "result": word.to_uppercase()})
    };
    let life = async {
        let apply = async |word| project.apply_text("shop", TEMPLATE, json!({"word": word})).await;
        for word in ["one", "one", "two"] {
            apply(word).await.unwrap();
            assert_eq!(sandbox.list("volume")[0].name, word.to_uppercase());
        }
        let printed = apply("bad").await.unwrap_err();
        assert!(printed.contains("it exited with status 1: logged in with ******"), "{printed}");
        let results =
            project.client().await.list(&format!("{}/software-deployments", project.path_of("shop").await)).await;
        let shown = ["server", "state", "stdout", "stderr"].map(|field| text(&results[0], field));
        assert_eq!(shown, ["server", "failed", "****** and ******", "logged in with ******"]);
        let logs = project.cli.run(&["results", "shop", "--agents"]).await.ok();
        assert!(logs.contains("--- deployment\n****** and ******\nlogged in with ******\n"), "{logs}");
        apply("three").await.unwrap();
        project.destroy("shop").await;
    };
    tokio::select! {
        () = life => {}
        never = play_agents(&sandbox, &project.runnel.url, run) => never,
    }
    assert_eq!(*ran.lock().unwrap(), ["CREATE one", "UPDATE two", "UPDATE bad", "UPDATE three", "DELETE three"]);
    assert_eq!(sandbox.list("server"), []);
}

#[tokio::test]
async fn a_server_without_an_agent_is_refused() {
    let (_sandbox, project) = on_sandbox(Config::default()).await;
    let printed = project.apply_text("shop", &TEMPLATE.replace("SOFTWARE_CONFIG", "RAW"), json!({"word": "a"})).await;
    assert!(printed.unwrap_err().contains("`user_data_format: SOFTWARE_CONFIG`"));
}

#[tokio::test]
async fn a_server_that_was_made_without_an_agent_is_left_so_until_it_is_replaced() {
    let (sandbox, mut project) = on_sandbox(Config::default()).await;
    project.furnish().await;
    let template = TEMPLATE.replace("SOFTWARE_CONFIG}", "SOFTWARE_CONFIG, user_data_update_policy: IGNORE}");
    let (bare, parameters) = (&template[..template.find("  config:").unwrap()], json!({"word": "one"}));
    project.apply_text("shop", &bare.replace("SOFTWARE_CONFIG", "RAW"), parameters.clone()).await.unwrap();
    project.apply_text("shop", bare, parameters.clone()).await.unwrap();
    let resources = project.client().await.list(&format!("{}/resources", project.path_of("shop").await)).await;
    assert!(resources.iter().all(|resource| resource["kind"] != "agent"));
    let printed = project.apply_text("shop", &template, parameters).await.unwrap_err();
    assert!(printed.contains("must be replaced") && printed.contains("`--replace server`"), "{printed}");
    assert_eq!(sandbox.list("server").len(), 1);
}
