//! Interrupts a create, an update and a destroy of every kind at each cloud call, in each way.
//!
//! Calls run in parallel, so a call is named by its method, its path without ids, and its rank among those alike.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use regex::Regex;
use sandbox::{Call, Verdict};
use serde_json::Value;
use tokio::sync::Notify;

use super::everything::{Knob, everything, forwarded_and_pooled};
use super::inventory::{difference, inventory};
use super::rig::{Cloud, Rig, edited};
use crate::harness::TIMEOUT;
use crate::services::parts::{Extra, local};

const CREATE: usize = 0;
const UPDATE: usize = 1;
const DESTROY: usize = 2;
/// Changes in place of every sort, and replacements in both orders.
const EDITS: [Knob; 9] = {
    use Knob::*;
    [Labels, Rules, Flavor, VolumeSize, NextHop, Image, Key, DropGroup, Identity]
};

/// The kinds of one service, with the least that they stand on. Each call of a life costs a whole life, so several
/// small topologies take far less time than one with everything.
#[derive(Debug, Clone, Copy)]
enum Part {
    Identity,
    Network,
    Compute,
    Optional(Extra),
}

impl Part {
    const ALL: [Self; 3] = [Self::Identity, Self::Network, Self::Compute];

    fn resources(self, turned: &[Knob]) -> Value {
        const IDENTITY: [&str; 6] = ["project", "user", "role", "grant", "service", "endpoint"];
        const COMPUTE: [&str; 10] =
            ["key", "together", "web", "db", "volume", "attachment", "secret", "value", "handle", "outputs"];
        const UNDER_COMPUTE: [&str; 7] = ["net", "subnet", "group", "extra-group", "web-port", "db-port", "spare-port"];
        let mut all = match self {
            // What lives in Runnel alone makes no call, and is interrupted by the calls of the others.
            Self::Optional(extra @ Extra::Dns) => {
                edited(&extra.resources(!turned.is_empty()), local(!turned.is_empty()))
            }
            Self::Optional(extra) => extra.resources(!turned.is_empty()),
            _ => edited(&everything(turned), forwarded_and_pooled(turned)),
        };
        all.as_object_mut().unwrap().retain(|path, _| match self {
            Self::Identity => IDENTITY.contains(&path.as_str()),
            Self::Network => !IDENTITY.contains(&path.as_str()) && !COMPUTE.contains(&path.as_str()),
            Self::Compute => COMPUTE.contains(&path.as_str()) || UNDER_COMPUTE.contains(&path.as_str()),
            Self::Optional(_) => true,
        });
        all
    }

    /// Whether the call is one of this part's service. The others are struck in their own parts.
    fn strikes(self, call: &str) -> bool {
        let services: &[&str] = match self {
            Self::Identity => &["/identity"],
            Self::Network => &["/network"],
            Self::Compute => &["/compute", "/volume", "/image"],
            // Reads leave the cloud as it was, and the other parts show that the engine survives a kill at any.
            Self::Optional(_) if call.starts_with("GET") || call.starts_with("HEAD") => &[],
            Self::Optional(extra) => extra.paths(),
        };
        services.iter().any(|service| call.contains(&format!(" {service}")))
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Mishap {
    /// The process dies, and the call never arrives.
    KilledBefore,
    /// The call is carried out, and the process dies before it hears so.
    KilledAfter,
    /// The call is carried out, and the answer is a 502.
    ReplyLost,
    /// The process dies, and the call lands once its successor has finished.
    LandsLate,
    /// The answer is a 504, and the call lands once a destroy has reported success.
    LandsAfterDestroy,
}

impl Mishap {
    fn verdict(self) -> Verdict {
        match self {
            Self::KilledBefore => Verdict::HangBefore,
            Self::KilledAfter => Verdict::HangAfter,
            Self::ReplyLost => Verdict::FailAfter(502),
            Self::LandsLate => Verdict::HoldHanging,
            Self::LandsAfterDestroy => Verdict::HoldAnswering(504),
        }
    }

    fn befalls(self, call: &str) -> bool {
        match self {
            Self::KilledBefore | Self::KilledAfter => true,
            Self::ReplyLost => !call.starts_with("GET") && !call.starts_with("HEAD"),
            // A change that lands late makes neither a twin nor an orphan; it is drift.
            Self::LandsLate | Self::LandsAfterDestroy => {
                let makes = call.starts_with("POST") && !call.ends_with("/action") && !call.ends_with("/tokens");
                let puts_new = ["PUT /identity", "PUT /object-store"].iter().any(|start| call.starts_with(start));
                let is_edit =
                    ["POST /object-store", "POST /image/v2/images/"].iter().any(|start| call.starts_with(start))
                        || call.ends_with("/add_subports");
                (makes || puts_new || call.contains("/add_")) && !is_edit
            }
        }
    }
}

fn name(call: &Call) -> String {
    static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[0-9a-f-]{32,36}").unwrap());
    format!("{} {}", call.method, ID.replace_all(&call.path, "*"))
}

/// One interruption: what befalls which call.
#[derive(Debug, Clone)]
struct Blow {
    mishap: Mishap,
    call: String,
    rank: usize,
}

/// Starts a phase's operation. The sandbox's log then holds that operation's calls alone, not its preview's.
async fn begin(rig: &Rig, part: Part, phase: usize, arm: impl FnOnce()) -> Value {
    if phase == DESTROY {
        arm();
        return rig.begin_destroy().await;
    }
    let preview = rig.preview(&part.resources(if phase == UPDATE { &EDITS } else { &[] })).await.ok();
    // A fresh preview is not read again when it is accepted, so the next call is the operation's.
    sqlx::query("UPDATE previews SET created_at = now() + interval '1 hour'").execute(&rig.core.db).await.unwrap();
    arm();
    rig.client.post("/v1/provisions", serde_json::json!({"previewId": preview["id"], "allowDataLoss": true})).await.ok()
}

/// What an undisturbed run does and leaves, phase by phase.
struct CleanRun {
    part: Part,
    calls: Vec<BTreeMap<String, usize>>,
    inventories: Vec<Vec<String>>,
}

async fn clean_run(rig: &Rig, part: Part) -> CleanRun {
    let mut run = CleanRun { part, calls: Vec::new(), inventories: Vec::new() };
    for phase in [CREATE, UPDATE, DESTROY] {
        rig.succeeded(&begin(rig, part, phase, || rig.sandbox().clear_calls()).await).await;
        let mut counts = BTreeMap::new();
        rig.sandbox().calls().iter().for_each(|call| *counts.entry(name(call)).or_default() += 1);
        run.calls.push(counts);
        run.inventories.push(inventory(rig.sandbox()));
    }
    run
}

/// Runs one phase under a blow. True if the call came, and so the blow fell.
async fn suffer(rig: &mut Rig, part: Part, phase: usize, blow: Option<&Blow>) -> Result<bool, String> {
    let (fell, seen) = (Arc::new(Notify::new()), Arc::new(AtomicUsize::new(0)));
    let (aim, tell, count) = (blow.cloned(), fell.clone(), seen.clone());
    let intercept = move |call: &Call| match &aim {
        Some(blow) if name(call) == blow.call && count.fetch_add(1, Ordering::SeqCst) == blow.rank => {
            tell.notify_one();
            blow.mishap.verdict()
        }
        _ => Verdict::Pass,
    };
    let operation = begin(rig, part, phase, || rig.sandbox().intercept(intercept)).await;
    let kills = blow.is_some_and(|blow| !matches!(blow.mishap, Mishap::ReplyLost | Mishap::LandsAfterDestroy));
    let must_crash = tokio::select! {
        biased;
        () = fell.notified(), if kills => true,
        _ = rig.finished(&operation) => false,
    };
    if must_crash {
        rig.crash().await;
    }
    let ended = rig.finished(&operation).await;
    rig.sandbox().stop_intercepting();
    if ended["state"] != "succeeded" {
        return Err(format!("it failed: {}", ended["error"]));
    }
    Ok(blow.is_some_and(|blow| seen.load(Ordering::SeqCst) > blow.rank))
}

/// Waits for the sweeper, until the cloud holds what it should.
async fn compare(rig: &Rig, expected: &[String], timeout: Duration) -> Result<(), String> {
    let deadline = Instant::now() + timeout;
    loop {
        let wrong = difference(expected, &inventory(rig.sandbox()));
        if wrong.is_empty() {
            return Ok(());
        }
        if Instant::now() > deadline {
            return Err(wrong.join("\n"));
        }
        sqlx::query("UPDATE tombstones SET next_sweep = now()").execute(&rig.core.db).await.unwrap();
        tokio::time::sleep(Duration::from_millis(60)).await;
    }
}

/// One create, update and destroy, each with its own blow. Returns the blows that found no call to fall on.
async fn cycle(
    rig: &mut Rig,
    clean: &CleanRun,
    blows: [Option<Blow>; 3],
    timeout: Duration,
) -> Result<Vec<Blow>, String> {
    let mut missed = Vec::new();
    for (phase, blow) in blows.iter().enumerate() {
        let context = |problem| format!("phase {phase} under {blows:?}:\n{problem}");
        if !suffer(rig, clean.part, phase, blow.as_ref()).await.map_err(context)? {
            missed.extend(blow.clone());
        }
        if phase == DESTROY || blow.as_ref().is_some_and(|blow| blow.mishap == Mishap::LandsLate) {
            rig.sandbox().release_held();
        }
        compare(rig, &clean.inventories[phase], timeout).await.map_err(context)?;
    }
    // Nothing is on its way any more, and the next cycle should not pay for sweeping.
    sqlx::query("DELETE FROM tombstones").execute(&rig.core.db).await.unwrap();
    Ok(missed)
}

async fn interrupt_each_call(mishap: Mishap) {
    for part in Part::ALL {
        interrupt_each_call_of(part, mishap).await;
    }
}

async fn interrupt_each_call_of(part: Part, mishap: Mishap) {
    let mut rig = Rig::start(Cloud::sandbox(), "admin").await;
    let clean = clean_run(&rig, part).await;
    assert_eq!(clean.inventories[DESTROY], [""; 0]);
    let blows_of = |calls: &BTreeMap<String, usize>| -> VecDeque<Blow> {
        let calls = calls.iter().filter(|(call, _)| part.strikes(call) && mishap.befalls(call));
        calls.flat_map(|(call, count)| (0..*count).map(|rank| Blow { mishap, call: call.clone(), rank })).collect()
    };
    let mut blows: Vec<_> = clean.calls.iter().map(blows_of).collect();
    let (planned, mut missed) = (blows.iter().map(VecDeque::len).sum::<usize>(), Vec::new());
    while blows.iter().any(|left| !left.is_empty()) {
        let next = [CREATE, UPDATE, DESTROY].map(|phase| blows[phase].pop_front());
        missed.extend(cycle(&mut rig, &clean, next, TIMEOUT / 6).await.unwrap_or_else(|problem| panic!("{problem}")));
    }
    assert!(planned > 0);
    println!("{part:?}, {mishap:?}: {} of {planned} calls were struck", planned - missed.len());
    // How often something is polled, and how many creates share a bulk call, varies. Each sort of call always comes.
    missed.retain(|blow| blow.rank == 0);
    assert!(missed.is_empty(), "these calls of the clean run never came: {missed:?}");
}

#[tokio::test]
async fn a_kill_before_any_call_loses_nothing() {
    interrupt_each_call(Mishap::KilledBefore).await;
}

#[tokio::test]
async fn a_kill_after_any_call_loses_nothing() {
    interrupt_each_call(Mishap::KilledAfter).await;
}

#[tokio::test]
async fn the_lost_reply_of_any_write_duplicates_nothing() {
    interrupt_each_call(Mishap::ReplyLost).await;
}

#[tokio::test]
async fn any_create_that_lands_after_a_kill_is_swept() {
    interrupt_each_call(Mishap::LandsLate).await;
}

#[tokio::test]
async fn any_create_that_lands_after_the_destroy_is_swept() {
    interrupt_each_call(Mishap::LandsAfterDestroy).await;
}

macro_rules! optional_services {
    ($($name:ident: $extra:ident),*) => {$(
        #[tokio::test]
        async fn $name() {
            use Mishap::*;
            // A kill before a call leaves the cloud as a kill after the one before it does.
            for mishap in [KilledAfter, ReplyLost, LandsLate, LandsAfterDestroy] {
                interrupt_each_call_of(Part::Optional(Extra::$extra), mishap).await;
            }
        }
    )*};
}

mod nothing_is_lost_or_doubled {
    use super::*;

    optional_services!(
        in_a_balancer: Balancer, in_dns: Dns, in_containers: Containers, in_shares: Shares, in_images: Images,
        in_secrets: Secrets, in_alarms: Alarms, in_trunks: Trunks, in_qos_policies: Qos, in_groups: Groups
    );
}

#[tokio::test]
async fn without_the_marker_search_the_same_check_finds_a_twin() {
    let mut rig = Rig::start(Cloud::sandbox(), "admin").await;
    let clean = clean_run(&rig, Part::Network).await;
    rig.settings.search_markers = false;
    rig.crash().await;
    let blow = Blow { mishap: Mishap::ReplyLost, call: "POST /network/v2.0/routers".into(), rank: 0 };
    let problem = cycle(&mut rig, &clean, [Some(blow), None, None], Duration::from_secs(2)).await.unwrap_err();
    assert!(problem.contains("\n+ router "), "{problem}");
}

#[tokio::test]
async fn a_kill_after_a_create_was_sent_again_does_not_forget_the_first_request() {
    let mut rig = Rig::on_sandbox().await;
    let (creates, hanging) = (AtomicUsize::new(0), Arc::new(Notify::new()));
    let tell = hanging.clone();
    // The second request is answered, and the process dies before the group has its rule.
    rig.sandbox().intercept(move |call| match name(call).as_str() {
        "POST /network/v2.0/security-groups" if creates.fetch_add(1, Ordering::SeqCst) == 0 => {
            Verdict::HoldAnswering(504)
        }
        "POST /network/v2.0/security-group-rules" => {
            tell.notify_one();
            Verdict::HangBefore
        }
        _ => Verdict::Pass,
    });
    let group = serde_json::json!({"kind": "security_group", "name": "web", "rules": [{"protocol": "tcp"}]});
    let apply = rig.begin(&serde_json::json!({"group": group})).await;
    hanging.notified().await;
    rig.sandbox().stop_intercepting();
    rig.crash().await;
    rig.succeeded(&apply).await;

    let expected = inventory(rig.sandbox());
    rig.sandbox().release_held();
    compare(&rig, &expected, TIMEOUT / 6).await.unwrap();
    assert_eq!(
        rig.sandbox().calls().iter().filter(|call| name(call) == "DELETE /network/v2.0/security-groups/*").count(),
        1
    );
}
