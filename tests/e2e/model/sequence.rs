//! One sequence: its cloud, what its users know, and the course that every step takes.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sandbox::{Faults, Sandbox};
use serde_json::{Value, json};

use super::actions::Action;
use super::backup::Backup;
use super::design::{Design, GROUP};
use super::hand;
use super::judge::{Claim, Judge, Owner, Owners, Step, describe, marker};
use super::services::{Services, USERS};
use crate::harness::{Client, Reply, TIMEOUT, eventually, text};

/// The actions after the first applies, and before everything is destroyed.
const ACTIONS: usize = 12;
/// Each provision's user and name. Both users work in one project, and two provisions are namesakes.
pub const PLACES: [(usize, &str); 3] = [(0, "shop"), (1, "shop"), (0, "blog")];
/// A hidden parameter that goes into user data.
const PASSWORD: &str = "canary-in-user-data";
/// A hidden parameter that comes back from the cloud as a name.
pub const VAULT_NAME: &str = "canary-as-a-name";
/// How often the end looks again for what the sweeper is yet to remove.
const SWEEPS: usize = 60;

/// An index into [`PLACES`].
pub type Place = usize;

/// What happened, in words.
#[derive(Default)]
pub struct Story {
    lines: Vec<String>,
    pub faults: Vec<String>,
    /// Each request's verb, and how it ended.
    pub outcomes: Vec<(&'static str, String)>,
}

impl fmt::Display for Story {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(formatter, "  {line}"))?;
        self.faults.iter().try_for_each(|fault| writeln!(formatter, "  BROKEN, {fault}"))
    }
}

/// What the users remember of a provision, whether or not Runnel does.
pub struct Memory {
    pub place: Place,
    pub design: Design,
    /// Its records went by a forget or a restore.
    pub is_lost: bool,
    /// The last thing done to it was to apply `design` whole.
    pub is_whole: bool,
}

pub struct Sequence<'a> {
    pub services: &'a mut Services,
    pub sandbox: Sandbox,
    pub random: StdRng,
    pub judge: Judge,
    /// What Runnel shows at each place.
    pub provisions: [Option<Value>; PLACES.len()],
    /// By [`Owner`].
    pub memories: Vec<Memory>,
    /// By the provision's id.
    pub owners: HashMap<String, Owner>,
    /// By the plan's id.
    pub designs: HashMap<String, Design>,
    pub backup: Option<(Backup, Owners)>,
    canaries: Vec<&'static str>,
    faults: Faults,
    kill_chance: f64,
    story: &'a mut Story,
}

impl<'a> Sequence<'a> {
    pub async fn start(services: &'a mut Services, seed: u64, story: &'a mut Story) -> Self {
        services.reset().await;
        let sandbox = Sandbox::start(sandbox::Config { seed, ..Default::default() }).unwrap();
        for user in 0..USERS.len() {
            let file = json!({"text": sandbox.clouds_yaml(), "entry": "sandbox-demo"});
            services.provisioner(user).create("/v1/credentials", json!({"name": "main", "file": file})).await;
        }
        hand::make_network(&sandbox);
        let mut judge = Judge::default();
        judge.accept_changes_by_hand(&sandbox);

        let mut random = StdRng::seed_from_u64(seed);
        let chance = if random.random_bool(0.6) { random.random_range(0.0..0.06) } else { 0.0 };
        let faults = Faults {
            throttled: chance / 10.0,
            late_by: Duration::from_millis(300),
            failed_boot: chance * 2.0,
            ..Faults::each(chance)
        };
        story.lines.push(format!("each fault has a chance of {chance:.3}"));
        Self {
            services,
            sandbox,
            random,
            judge,
            provisions: Default::default(),
            memories: Vec::new(),
            owners: HashMap::new(),
            designs: HashMap::new(),
            backup: None,
            canaries: vec![PASSWORD, VAULT_NAME],
            faults,
            kill_chance: chance * 5.0,
            story,
        }
    }

    /// Plays until the end, or until a promise is broken.
    pub async fn play(mut self) {
        for place in [0, 1] {
            self.perform(Action::Edit, place).await;
        }
        let (mut done, mut place) = (0, 0);
        while done < ACTIONS && self.story.faults.is_empty() {
            // Faults lie in what follows what, so a user mostly stays with one provision.
            if self.random.random_bool(0.25) {
                place = [0, 0, 1, 1, 2][self.random.random_range(0..5)];
            }
            let action = self.choose_action(place);
            done += usize::from(self.perform(action, place).await.is_some());
        }
        if self.story.faults.is_empty() {
            self.end().await;
        }
    }

    /// Sees that there is no twin, destroys all that Runnel knows or can recover, and sees that there is no orphan.
    async fn end(&mut self) {
        (self.faults, self.kill_chance) = (Faults::default(), 0.0);
        self.say("at the end, with no more faults".into());
        self.after_sweeps(|sequence| {
            let whole = sequence.memories.iter().enumerate().filter(|(_, memory)| memory.is_whole);
            whole.flat_map(|(owner, memory)| sequence.judge.twins(&sequence.sandbox, owner, &memory.design)).collect()
        })
        .await;
        hand::wake_servers(&self.sandbox);
        self.judge.accept_changes_by_hand(&self.sandbox);
        for place in 0..PLACES.len() {
            self.clear(place).await;
        }
        for owner in 0..self.memories.len() {
            if self.story.faults.is_empty() && self.memories[owner].is_lost && self.marker_of(owner).is_some() {
                self.recover(owner, self.memories[owner].design.clone()).await;
                self.clear(self.memories[owner].place).await;
            }
        }
        self.after_sweeps(|sequence| {
            sequence.judge.orphans(&sequence.sandbox).iter().map(|item| format!("orphan: {}", describe(item))).collect()
        })
        .await;
    }

    async fn clear(&mut self, place: Place) {
        if self.provisions[place].is_none() || !self.story.faults.is_empty() {
            return;
        }
        if self.is_protected(place) {
            self.perform(Action::Protect, place).await;
        }
        self.destroy_with_consent(place).await;
        if self.provisions[place].is_some() && self.story.faults.is_empty() {
            self.say("someone deletes the servers that never booted, and detaches volumes from unmanaged ones".into());
            hand::clear_obstacles(&self.sandbox);
            self.judge.accept_changes_by_hand(&self.sandbox);
            self.destroy_with_consent(place).await;
        }
        if self.provisions[place].is_some() {
            self.story.faults.push(format!("stuck: {} cannot be destroyed", self.title(place)));
        }
    }

    /// Records the faults that `find` still gives once the sweeper has had its rounds.
    async fn after_sweeps(&mut self, find: impl Fn(&Self) -> Vec<String>) {
        for _ in 0..SWEEPS {
            if !self.story.faults.is_empty() || find(self).is_empty() {
                return;
            }
            self.services.hurry_sweeper().await;
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        let faults = find(self);
        self.story.faults.extend(faults);
    }

    /// Whether the last request did.
    pub fn has_succeeded(&self) -> bool {
        self.story.outcomes.last().is_some_and(|(_, outcome)| outcome == "succeeded")
    }

    pub fn was_never_touched_by_hand(&self) -> bool {
        !self.story.lines.iter().any(|line| line.starts_with("someone "))
    }

    pub fn fault(&mut self, line: String) {
        self.story.faults.push(line);
    }

    pub fn say(&mut self, line: String) {
        self.story.lines.push(line);
    }

    /// As `ann's shop (provision 0)`.
    pub fn title(&self, place: Place) -> String {
        let number = self.owner(place).map(|owner| format!(" (provision {owner})")).unwrap_or_default();
        format!("{}'s {}{number}", USERS[PLACES[place].0], PLACES[place].1)
    }

    pub fn client(&self, place: Place) -> Client {
        self.services.provisioner(PLACES[place].0)
    }

    pub fn owner(&self, place: Place) -> Option<Owner> {
        self.owners.get(self.provisions[place].as_ref()?["id"].as_str()?).copied()
    }

    pub fn is_protected(&self, place: Place) -> bool {
        self.provisions[place].as_ref().is_some_and(|provision| provision["protected"] == true)
    }

    /// The provision's URL, with `rest` after it.
    pub fn at(&self, place: Place, rest: &str) -> Option<String> {
        Some(format!("/v1/provisions/{}{rest}", text(self.provisions[place].as_ref()?, "id")))
    }

    /// The design behind the provision's `planId` or `lastGoodPlanId`.
    pub fn design(&self, place: Place, field: &str) -> Option<Design> {
        self.designs.get(self.provisions[place].as_ref()?[field].as_str()?).cloned()
    }

    /// The marker of one of a provision's objects, as a user reads it in the cloud.
    pub fn marker_of(&self, owner: Owner) -> Option<String> {
        let own = self.judge.cloud().iter().filter(|item| self.judge.was_made_by(&item.id, owner));
        own.filter(|item| self.judge.is_sole_owner(&item.id, owner)).find_map(marker).map(str::to_owned)
    }

    /// Runnel can mask only what a template of that provision has told it to be a secret.
    pub fn give_up_secret_name(&mut self) {
        self.canaries.retain(|canary| *canary != VAULT_NAME);
    }

    /// Looks for the canaries in a reply, and gives its body, or nothing if it is a refusal.
    pub fn hear(&mut self, reply: Reply) -> Option<Value> {
        if let Some(canary) = self.canaries.iter().find(|canary| reply.text.contains(**canary)) {
            self.story.faults.push(format!("leak: {canary} is in the reply to {}: {}", reply.request, reply.text));
        }
        if reply.status == 500 {
            self.story.faults.push(format!("error: {} answered {}", reply.request, reply.text));
        }
        if reply.status >= 300 {
            self.say(format!("    refused: {}", reply.body["detail"].as_str().unwrap_or(&reply.text)));
            return None;
        }
        Some(reply.body)
    }

    async fn read(&mut self, place: Place, path: &str) -> Vec<Value> {
        let reply = self.client(place).get(path).await;
        self.hear(reply).unwrap()["items"].as_array().unwrap().clone()
    }

    /// Plans a design, and returns the plan's id.
    pub async fn plan(&mut self, place: Place, design: &Design) -> Option<String> {
        self.plan_moving(place, design, json!({})).await
    }

    pub async fn plan_moving(&mut self, place: Place, design: &Design, moves: Value) -> Option<String> {
        let (user, name) = PLACES[place];
        let sizes: HashMap<_, _> = design.group.iter().map(|group| (GROUP, group.size)).collect();
        let request = json!({
            "name": name, "template": {"entry": "app.yaml", "files": {"app.yaml": design.template().to_string()}},
            "parameters": {"password": PASSWORD, "vault_name": VAULT_NAME}, "sizes": sizes, "moves": moves,
        });
        let reply = self.services.planner(user).post("/v1/plans", request).await;
        let id = text(&self.hear(reply)?, "id");
        self.designs.insert(id.clone(), design.clone());
        Some(id)
    }

    pub async fn preview(&mut self, place: Place, request: Value) -> Option<Value> {
        let reply = self.client(place).post("/v1/previews", request).await;
        let preview = self.hear(reply)?;
        self.tell_changes(&preview);
        Some(preview)
    }

    pub fn tell_changes(&mut self, preview: &Value) {
        let line = |change: &Value| {
            let losses = change["losses"].as_array().into_iter().flatten();
            let losses: String =
                losses.map(|it| format!(" [{} {}]", text(it, "resourceId"), text(it, "fate"))).collect();
            format!("{} {}{losses}", text(change, "action"), text(change, "path"))
        };
        let changes: Vec<_> = preview["changes"].as_array().unwrap().iter().map(line).collect();
        self.say(format!("    the preview: {}", changes.join(", ")));
    }

    /// Sends a request that starts an operation, sees that through under the faults, and has the step judged.
    pub async fn run(
        &mut self,
        verb: &'static str,
        place: Place,
        mut step: Step,
        request: impl Future<Output = Reply>,
    ) {
        (step.owner, step.was_protected) = (self.owner(place), self.is_protected(place));
        self.sandbox.set_faults(self.faults);
        let reply = request.await;
        let mut outcome = "refused".to_owned();
        if let Some(operation) = self.hear(reply) {
            let ended = self.finish(&operation).await;
            outcome = text(&ended, "state");
            self.say(format!("    {outcome} {}", ended["error"].as_str().unwrap_or_default()));
            let subject = text(&ended, "subjectId");
            if !self.owners.contains_key(&subject) {
                self.owners.insert(subject.clone(), self.memories.len());
                self.memories.push(Memory { place, design: Design::default(), is_lost: false, is_whole: false });
            }
            (step.owner, step.was_accepted) = (Some(self.owners[&subject]), true);
            step.succeeded = outcome == "succeeded" && step.design.is_some();
            let memory = &mut self.memories[self.owners[&subject]];
            memory.is_whole = step.succeeded;
            memory.design = step.design.clone().unwrap_or(memory.design.clone());
        }
        let has_succeeded = outcome == "succeeded";
        self.story.outcomes.push((verb, outcome));
        self.sandbox.set_faults(Faults::default());
        eventually("every late request has landed", async || (self.sandbox.pending() == 0).then_some(())).await;
        let before = self.judge.cloud().to_vec();
        self.judge_step(place, &step).await;
        if has_succeeded && verb != "power" {
            self.check_power_is_kept(place, &before);
        }
    }

    /// Waits for an operation, and perhaps kills the provisioner at a few random calls on the way.
    async fn finish(&mut self, operation: &Value) -> Value {
        // Drawn in advance, so that timing does not change the rest of the sequence.
        let kills = [(); 2].map(|()| (self.random.random_bool(self.kill_chance), self.random.random_range(0..25)));
        for (_, calls) in kills.into_iter().filter(|(happens, _)| *happens) {
            let call = self.sandbox.call_count() + calls;
            let reached = async {
                while self.sandbox.call_count() < call {
                    tokio::time::sleep(Duration::from_millis(5)).await;
                }
            };
            tokio::select! {
                () = reached => {}
                _ = self.services.finished(operation) => break,
            }
            self.services.crash().await;
            self.say("    the provisioner is killed".into());
        }
        tokio::time::timeout(TIMEOUT, self.services.finished(operation)).await.expect("the operation never ended")
    }

    pub fn count(&mut self, verb: &'static str, outcome: &str) {
        self.story.outcomes.push((verb, outcome.to_owned()));
    }

    /// Reads what Runnel now shows at a place, and returns all provisions' claims with this one's renewed.
    pub async fn look(&mut self, place: Place, mut claims: Vec<Claim>) -> Vec<Claim> {
        claims.retain(|claim| self.memories[claim.owner].place != place);
        self.provisions[place] = self.read(place, &format!("/v1/provisions?name={}", PLACES[place].1)).await.pop();
        let (Some(owner), Some(path)) = (self.owner(place), self.at(place, "/resources")) else { return claims };
        for resource in self.read(place, &path).await.iter().filter(|resource| resource["resourceId"].is_string()) {
            claims.push(Claim {
                owner,
                path: text(resource, "path"),
                id: text(resource, "resourceId"),
                is_ready: resource["state"] == "ready",
                is_borrowed: resource["borrowed"] == true,
            });
        }
        claims
    }

    pub async fn judge_step(&mut self, place: Place, step: &Step) {
        let claims = self.look(place, self.judge.claims().to_vec()).await;
        let retained = self.read(place, "/v1/retained").await;
        let retained: Vec<_> = retained.iter().map(|object| text(object, "resourceId")).collect();
        let faults = self.judge.judge(&self.sandbox, step, claims, retained);
        self.story.faults.extend(faults);
        if let Some(row) = self.services.row_with(&self.canaries).await {
            self.story.faults.push(format!("leak: a canary is in the database: {row}"));
        }
    }
}
