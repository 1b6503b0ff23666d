//! Kills the provisioner at each call of a move and of a shelve, before the call and after it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sandbox::{Call, Item, Verdict};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::harness::text;
use crate::provisioner::rig::Rig;

/// Two servers and a volume, under names that begin with `prefix`.
fn resources(prefix: &str) -> Value {
    let all = json!({
        "Xnet": {"kind": "network"},
        "Xsubnet": {"kind": "subnet", "network_id": "@Xnet", "cidr": "10.1.0.0/24"},
        "Xport": {"kind": "port", "network_id": "@Xnet", "fixed_ips": [{"subnet_id": "@Xsubnet"}]},
        "Xweb": {"kind": "server", "flavor": "m1.small", "image": "debian-12", "ports": ["@Xport"]},
        "Xdb": {"kind": "server", "flavor": "m1.small", "image": "debian-12", "_depends_on": ["Xsubnet"]},
        "Xdisk": {"kind": "volume", "size": 1, "_removal": "retain"},
        "Xplug": {"kind": "volume_attachment", "server_id": "@Xweb", "volume_id": "@Xdisk"},
    });
    serde_json::from_str(&all.to_string().replace('X', prefix)).unwrap()
}

impl Rig {
    /// Starts an operation, kills it at its call of this rank, and sees it succeed. False if it made fewer calls.
    async fn kill_at(&mut self, rank: usize, verdict: Verdict, path: &str, request: Value) -> bool {
        let (fell, seen) = (Arc::new(Notify::new()), AtomicUsize::new(0));
        let tell = fell.clone();
        self.sandbox().intercept(move |_: &Call| {
            if seen.fetch_add(1, Ordering::SeqCst) != rank {
                return Verdict::Pass;
            }
            tell.notify_one();
            verdict
        });
        let operation = self.client.post(path, request).await.ok();
        let is_killed = tokio::select! {
            biased;
            () = fell.notified() => true,
            _ = self.finished(&operation) => false,
        };
        if is_killed {
            self.crash().await;
        }
        self.succeeded(&operation).await;
        self.sandbox().stop_intercepting();
        is_killed
    }

    /// The cloud's id by path.
    async fn ids(&self) -> Value {
        self.resources().await.iter().map(|row| (text(row, "path"), row["resourceId"].clone())).collect()
    }
}

/// What a move may change of an object, and that it may change nothing else.
fn state(item: &Item) -> Value {
    json!([item.id, item.json["status"], item.json["description"], item.json["metadata"], item.json["attachments"]])
}

#[tokio::test]
async fn a_move_that_is_killed_at_any_call_ends_as_one_that_is_not() {
    let mut rig = Rig::on_sandbox().await;
    rig.apply(&resources("a")).await;
    let snapshot = async |rig: &Rig| (rig.ids().await, Vec::from_iter(rig.sandbox().inventory().iter().map(state)));
    let request = async |rig: &Rig, from: &str, to: &str| {
        let names = resources("").as_object().unwrap().clone();
        let moves: Value = names.keys().map(|name| (format!("{from}{name}"), format!("{to}{name}"))).collect();
        let preview = json!({"planId": rig.plan(&resources(to)).await, "moves": moves});
        let preview = rig.client.create("/v1/previews", preview).await;
        // A fresh preview is not read again when it is accepted, so the next call is the operation's.
        sqlx::query("UPDATE previews SET created_at = now() + interval '1 hour'").execute(&rig.core.db).await.unwrap();
        json!({"previewId": preview})
    };
    let at_a = snapshot(&rig).await;
    rig.succeeded(&rig.client.post("/v1/provisions", request(&rig, "a", "b").await).await.ok()).await;
    let at_b = snapshot(&rig).await;
    assert_eq!(at_a.0["adisk"], at_b.0["bdisk"]);
    assert_eq!(at_a.1.iter().zip(&at_b.1).filter(|(a, b)| a != b).count(), 6, "each marker is renewed");

    let mut kills = 0;
    for rank in 0.. {
        let before = kills;
        for (from, to, verdict, expected) in
            [("b", "a", Verdict::HangBefore, &at_a), ("a", "b", Verdict::HangAfter, &at_b)]
        {
            let request = request(&rig, from, to).await;
            kills += usize::from(rig.kill_at(rank, verdict, "/v1/provisions", request).await);
            assert_eq!(&snapshot(&rig).await, expected, "killed at call {rank}, {verdict:?}");
        }
        if kills == before {
            break;
        }
    }
    println!("{kills} kills");
    assert!(kills >= 40, "only {kills} kills");
}

#[tokio::test]
async fn a_shelve_and_a_start_that_are_killed_at_any_call_leave_a_true_state() {
    let mut rig = Rig::on_sandbox().await;
    rig.apply(&resources("")).await;
    let (path, ids) = (rig.at("/power").await, rig.ids().await);
    let mut kills = 0;
    for rank in 0.. {
        let before = kills;
        for verdict in [Verdict::HangBefore, Verdict::HangAfter] {
            for (action, power, status) in [("shelve", "shelved", "SHELVED_OFFLOADED"), ("start", "running", "ACTIVE")]
            {
                kills += usize::from(rig.kill_at(rank, verdict, &path, json!({"action": action})).await);
                let shown = rig.provision().await["power"].as_array().unwrap().clone();
                let shown = Vec::from_iter(shown.iter().map(|it| [text(it, "wanted"), text(it, "actual")]));
                let real = Vec::from_iter(rig.sandbox().list("server").iter().map(|it| text(&it.json, "status")));
                assert!(shown == [[power; 2]; 2] && real == [status; 2], "{action}, call {rank}: {shown:?} {real:?}");
            }
        }
        if kills == before {
            break;
        }
    }
    println!("{kills} kills");
    assert!(kills >= 40, "only {kills} kills");
    assert_eq!(rig.ids().await, ids);
}
