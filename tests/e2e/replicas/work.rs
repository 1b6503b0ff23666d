//! A round of work of every kind, caught in the middle, with clients who follow it.

use std::process::Output;
use std::time::Duration;

use regex::Regex;
use reqwest::Method;
use sandbox::{Call, Verdict};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::apply;
use super::fleet::{Fleet, census};
use crate::harness::{Client, Process, TIMEOUT, eventually, text};

/// Three applies and a rollout.
const PROVISIONS: usize = 4;

pub struct Work {
    pub applies: Vec<Value>,
    pub rollout: Value,
    pub script: Value,
    pub playbook: Value,
    /// The command line, waiting for the rollout.
    command: AbortOnDropHandle<std::io::Result<Output>>,
    /// The events that each stream of the first apply has had.
    streams: Vec<AbortOnDropHandle<Vec<Value>>>,
}

fn makes_a_server(call: &Call) -> bool {
    call.is_write() && call.path.ends_with("/servers")
}

impl Work {
    /// Returns once each provision has asked for its server, with no answer, and both deployments are running.
    pub async fn begin(fleet: &Fleet) -> Self {
        let ann = &fleet.ann;
        fleet.sky.clear_calls();
        fleet.sky.intercept(|call| if makes_a_server(call) { Verdict::HoldHanging } else { Verdict::Pass });
        fleet.on_host("rm -f /tmp/script /tmp/task /tmp/go-on").await;
        let waiting = |name: &str| format!("echo run >>/tmp/{name}; until [ -e /tmp/go-on ]; do sleep 0.2; done");
        let deploy = async |kind: &str, contents: String| {
            ann.post("/v1/deployments", json!({"provisionId": fleet.host, kind: {"contents": contents}})).await.ok()
        };
        let script = deploy("script", waiting("script")).await;
        let play = json!([{"hosts": "all", "gather_facts": false, "tasks": [{"raw": waiting("task")}]}]);
        let playbook = deploy("playbook", play.to_string()).await;
        fleet.on_host("until [ -e /tmp/script ] && [ -e /tmp/task ]; do sleep 0.2; done").await;

        let asked = async |count: usize| {
            let has_asked = || fleet.sky.calls().iter().filter(|call| makes_a_server(call)).count() >= count;
            eventually("the servers are asked for", async || has_asked().then_some(())).await;
        };
        let applies = futures::future::join_all(["a", "b", "c"].map(|name| apply(ann, name, "sky", 1))).await;
        asked(applies.len()).await;
        let command = fleet.cli.command(&["up", "d", "one.yaml", "--cloud", "sky", "--yes"]).spawn().unwrap();
        let command = AbortOnDropHandle::new(tokio::spawn(command.wait_with_output()));
        asked(PROVISIONS).await;
        let running = ann.list("/v1/operations?name=d&state=running").await;
        let rollout = running.into_iter().find(|operation| operation["parentId"].is_null()).unwrap();

        let mut streams = Vec::new();
        for gateway in &fleet.processes[..2] {
            let path = format!("/v1/operations/{}/events", text(&applies[0], "id"));
            let stream = open(&ann.at(&gateway.url), &path, 0).await.unwrap();
            streams.push(AbortOnDropHandle::new(tokio::spawn(follow(stream, ann.clone(), path))));
        }
        Self { applies, rollout, script, playbook, command, streams }
    }

    /// Lets the cloud carry out the requests that it holds, whether or not their senders are still there.
    pub fn release_cloud(fleet: &Fleet) {
        fleet.sky.stop_intercepting();
        fleet.sky.release_held();
    }

    /// Lets everything end, and sees that nothing was lost or done twice. Returns the state of the script's step.
    pub async fn finish(self, fleet: &Fleet) -> String {
        let ann = &fleet.ann;
        Self::release_cloud(fleet);
        fleet.on_host("touch /tmp/go-on").await;
        for operation in self.applies.iter().chain([&self.rollout, &self.playbook]) {
            ann.succeeded(operation).await;
        }
        // A request that lands late leaves a twin until the sweeper comes, but nothing may ever be missing.
        let expected = fleet.one_provision.iter().map(|(kind, count)| (*kind, count * PROVISIONS)).collect();
        let found = census(&fleet.sky);
        assert!(fleet.one_provision.iter().all(|(kind, count)| found[kind] >= count * PROVISIONS), "{found:?}");
        eventually("the cloud has no twins", async || (census(&fleet.sky) == expected).then_some(())).await;

        let events = ann.events(&self.applies[0]).await;
        assert!(events.iter().zip(1..).all(|(event, id)| event["id"] == id), "{events:#?}");
        for stream in self.streams {
            assert_eq!(tokio::time::timeout(TIMEOUT, stream).await.unwrap().unwrap(), events);
        }
        let output = tokio::time::timeout(TIMEOUT, self.command).await.unwrap().unwrap().unwrap();
        assert_showed_each_event_once(ann, &self.rollout, output).await;

        ann.finished(&self.script).await;
        assert_eq!(fleet.on_host("wc -l </tmp/script").await, "1");
        let deployment = ann.get(&format!("/v1/deployments/{}", text(&self.script, "subjectId"))).await.ok();
        fleet.clear_sky().await;
        text(&deployment["results"][0], "state")
    }
}

/// Whether this process has taken up the operation at any time.
pub fn has_run(process: &Process, operation: &Value) -> bool {
    let id = text(operation, "id");
    process.log().lines().any(|line| line.contains(&id) && line.contains("the operation is running"))
}

async fn open(client: &Client, path: &str, after: i64) -> reqwest::Result<reqwest::Response> {
    let request = client.request(Method::GET, path).header("accept", "text/event-stream");
    request.header("last-event-id", after).send().await?.error_for_status()
}

/// Reads events to the end as a browser does, connecting again whenever the stream breaks.
async fn follow(mut stream: reqwest::Response, client: Client, path: String) -> Vec<Value> {
    let (mut events, mut last_id) = (Vec::new(), 0);
    loop {
        let mut unread = Vec::new();
        while let Ok(Some(chunk)) = stream.chunk().await {
            unread.extend(chunk);
            while let Some(end) = unread.windows(2).position(|pair| pair == b"\n\n") {
                let message = String::from_utf8(unread.drain(..end + 2).collect()).unwrap();
                let field = |name: &str| message.lines().find_map(|line| line.strip_prefix(name));
                if field("event: ") == Some("end") {
                    return events;
                }
                last_id = field("id: ").map_or(last_id, |id| id.parse().unwrap());
                events.extend(field("data: ").map(|data| serde_json::from_str::<Value>(data).unwrap()));
            }
        }
        stream = loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            if let Ok(stream) = open(&client, &path, last_id).await {
                break stream;
            }
        };
    }
}

async fn assert_showed_each_event_once(ann: &Client, rollout: &Value, output: Output) {
    let shown = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{shown}");
    let [child] = &ann.list(&format!("/v1/operations?parentId={}", text(rollout, "id"))).await[..] else {
        panic!("the rollout has not just one child");
    };
    let words = |event: &Value| match event["subject"].as_str() {
        Some(subject) => format!("{subject}: {}", text(event, "message")),
        None => text(event, "message"),
    };
    let mut expected: Vec<_> =
        [ann.events(rollout).await, ann.events(child).await].concat().iter().map(words).collect();
    let line = Regex::new(r"(?m)^.{7}  (.*?)( \([\d.]+ s\))?$").unwrap();
    let mut lines: Vec<_> = line.captures_iter(&shown).map(|found| found[1].to_owned()).collect();
    lines.retain(|line| expected.contains(line));
    expected.sort();
    lines.sort();
    assert_eq!(lines, expected, "{shown}");
}
