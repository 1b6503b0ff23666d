//! What deployments leave behind: files, benchmarks, the agents' output, and a host key that has changed.

use serde_json::{Value, json};

use super::{GROUP, Rig, card, state};
use crate::harness::{Runnel, text};
use crate::services::deployments::play_agents;

const MEASURE: &str = r"
- hosts: all
  gather_facts: false
  tasks:
    - ansible.builtin.shell: |
        printf 'sysbench 1.0.20\nNumber of threads: 1\nPrime numbers limit: 10000\n'
        printf ' total time: 10.0s\n total number of events: 95\n'
        printf '\357\273\277measured' >/tmp/report.txt
    - ansible.builtin.fetch: {src: /tmp/report.txt, dest: reports}
    - ansible.builtin.fail:
      tags: broken
";

#[tokio::test]
async fn a_playbooks_file_is_downloaded_its_benchmark_is_used_and_a_new_host_key_is_accepted() {
    let rig = Rig::with_guests().await;
    let prices = json!({"cloud": "sky", "prices": {"currency": "EUR", "flavors": {"m1.medium": {"price": 3}}}});
    rig.ann.post("/v1/price-lists", prices).await.ok();
    let provision = rig.provide(GROUP, json!({})).await;
    let browser = rig.browser(&format!("/#/provisions/{provision}")).await;
    browser.click("Deploy").await;
    browser.fill("Playbook", MEASURE).await;
    browser.click("Options").await;
    browser.fill("Skip these tags", "broken").await;
    browser.click("Deploy").await;
    browser.finds(&state("Succeeded")).await;
    browser.click("Download").await;
    assert_eq!(browser.downloaded("report.txt").await, "\u{feff}measured");

    for label in ["Clouds", "sky", "Prices", "Use measured speeds", "Save"] {
        browser.click(label).await;
    }
    browser.holds("The speed of m1.medium", "1").await;
    browser.holds("The price of m1.medium", "3").await;

    let deploy = async |contents: &str| {
        let request = json!({"provisionId": provision, "once": true, "script": {"contents": contents, "become": true}});
        rig.ann.finished(&rig.ann.post("/v1/deployments", request).await.ok()).await
    };
    deploy("rm /etc/ssh/host_key; ssh-keygen -qt ed25519 -N '' -f /etc/ssh/host_key").await;
    let refused = deploy("true").await;
    browser.open(&format!("/#/deployments/{}", text(&refused, "subjectId"))).await;
    for label in ["Accept it under SSH", "SSH", "If its host key has changed", "Accept the new key"] {
        browser.click(label).await;
    }
    browser.sees("The new host key is pinned").await;
    browser.click("Run again").await;
    browser.finds(&state("Succeeded")).await;
    browser.close().await;
}

const WITH_AGENT: &str = "
heat_template_version: wallaby
resources:
  net: {type: OS::Neutron::Net}
  subnet: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: 10.1.0.0/24}}
  web:
    type: OS::Nova::Server
    properties:
      flavor: m1.small
      image: debian-12
      networks: [subnet: {get_resource: subnet}]
      user_data_format: SOFTWARE_CONFIG
  config: {type: OS::Heat::SoftwareConfig, properties: {group: script, config: install-site}}
  site:
    type: OS::Heat::SoftwareDeployment
    properties: {config: {get_resource: config}, server: {get_resource: web}}
";

#[tokio::test]
async fn what_an_agent_printed_is_shown() {
    let rig = Rig::on(Runnel::start().await).await;
    let answer = |_: &Value| json!({"deploy_status_code": 0, "deploy_stdout": "the site is up", "deploy_stderr": ""});
    let provision = tokio::select! {
        provision = rig.provide(WITH_AGENT, json!({})) => provision,
        never = play_agents(&rig.sandbox, &rig.runnel.url, answer) => never,
    };
    let browser = rig.browser(&format!("/#/provisions/{provision}/deployments")).await;
    browser.finds(&card("Software deployments", "Succeeded")).await;
    browser.click("Output").await;
    browser.sees("the site is up").await;
    browser.close().await;
}

#[tokio::test]
async fn deployments_that_ran_in_one_operation_each_show_their_own_tasks() {
    let rig = Rig::with_guests().await;
    let provision = rig.provide(GROUP, json!({})).await;
    for name in ["first", "second"] {
        let play = format!("- {{hosts: all, gather_facts: false, tasks: [{{name: Task of {name}, debug: }}]}}");
        let playbook = rig.runnel.write(&format!("{name}.yaml"), play);
        rig.runnel.cli(&rig.ann).run(&["deploy", "shop", "--playbook", &playbook]).await.ok();
    }
    rig.runnel.cli(&rig.ann).run(&["scale", "shop", "web", "2", "--yes"]).await.ok();
    let newest = &rig.ann.list(&format!("/v1/deployments?provisionId={provision}")).await[..2];
    assert_eq!(newest[0]["operationId"], newest[1]["operationId"]);
    let browser = rig.browser("/").await;
    for (own, other) in [(&newest[0], &newest[1]), (&newest[1], &newest[0])] {
        let task = |deployment: &Value| format!("Task of {}", text(deployment, "name").trim_end_matches(".yaml"));
        browser.open(&format!("/#/deployments/{}", text(own, "id"))).await;
        browser.finds(&format!("//table[contains(., '{}')][not(contains(., '{}'))]", task(own), task(other))).await;
    }
    browser.close().await;
}

#[tokio::test]
async fn a_machines_failure_is_not_hidden_by_its_later_success() {
    let runnel = Runnel::start().await;
    let browser = super::Browser::signed_in(&runnel, "admin", "/").await;
    let events = ["failed", "started", "succeeded"].map(|status| json!({"subject": "web", "status": status}));
    let module = "new URL('ui/timeline.js', document.querySelector('script[type=module]').src)";
    let lane = format!("import({module}).then((it) => it.spansOf({}).get('web').status)", json!(events));
    assert_eq!(browser.evaluate(&lane).await, "failed");
    browser.close().await;
}
