//! The actions on a living provision: power, replacing, moving and expiry.

use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use sandbox::Item;
use serde_json::{Value, json};

use super::actions::step;
use super::design::{Design, Mistake};
use super::judge::{Step, describe};
use super::sequence::{PLACES, Place, Sequence};
use crate::harness::{eventually, text};

impl Sequence<'_> {
    /// The one object that a provision lists at a path, as the cloud has it.
    fn object_at(&self, place: Place, path: &str) -> Option<Item> {
        let claims = self.judge.claims().iter().filter(|it| Some(it.owner) == self.owner(place) && it.path == path);
        let [claim] = claims.collect::<Vec<_>>()[..] else { return None };
        self.judge.cloud().iter().find(|item| item.id == claim.id).cloned()
    }

    fn power(&self, place: Place) -> Vec<Value> {
        self.provisions[place].iter().flat_map(|it| it["power"].as_array().unwrap().clone()).collect()
    }

    /// A machine that is wanted asleep does not run after a step, unless it ran before.
    pub fn check_power_is_kept(&mut self, place: Place, before: &[Item]) {
        for machine in self.power(place).iter().filter(|machine| machine["wanted"] != "running") {
            let Some(server) = self.object_at(place, &text(machine, "server")) else { continue };
            let ran = before.iter().any(|old| old.id == server.id && old.json["status"] == "ACTIVE");
            if server.json["status"] == "ACTIVE" && !ran {
                self.fault(format!("woken: {} is wanted {}, and runs", describe(&server), machine["wanted"]));
            }
        }
    }

    pub async fn switch_power(&mut self, place: Place) -> Option<()> {
        let (path, client) = (self.at(place, "/power")?, self.client(place));
        let name = text(self.power(place).first()?, "name");
        let action = *["stop", "shelve", "shelve", "start", "start", "reboot"].choose(&mut self.random)?;
        self.say(format!("{} is told to {action} {name}", self.title(place)));
        self.run("power", place, Step::default(), client.post(&path, json!({"action": action, "machines": [name]})))
            .await;
        let server = self.object_at(place, &name).filter(|_| self.has_succeeded())?;
        let real = match server.json["status"].as_str()? {
            "SHUTOFF" => "stopped",
            "SHELVED_OFFLOADED" => "shelved",
            _ => "running",
        };
        let is_as_asked = match action {
            "stop" => real != "running",
            "shelve" => real == "shelved",
            _ => real == "running",
        };
        if !is_as_asked || self.power(place)[0]["actual"] != real {
            self.fault(format!("untrue: {} is {real}, and is shown as {}", describe(&server), self.power(place)[0]));
        }
        Some(())
    }

    async fn apply_previewed(
        &mut self,
        verb: &'static str,
        place: Place,
        design: Design,
        request: Value,
    ) -> Option<()> {
        let replaces = request["replace"][0].as_str().map(str::to_owned);
        let preview = self.preview(place, request).await?;
        let (consent, client) = (self.answer(&preview), self.client(place));
        let step = Step { replaces, ..step(&preview, &consent, Some(design)) };
        self.run(
            verb,
            place,
            step,
            client.post("/v1/provisions", consent.added_to(json!({"previewId": preview["id"]}))),
        )
        .await;
        Some(())
    }

    pub async fn replace(&mut self, place: Place) -> Option<()> {
        let design = self.draft(place)?;
        let paths = design.volumes.keys().copied().chain(design.server.as_ref().map(|server| server.path));
        let path = paths.choose(&mut self.random)?;
        let old = self.object_at(place, path)?;
        self.say(format!("{} has {path} replaced", self.title(place)));
        let request = json!({"planId": self.plan(place, &design).await?, "replace": [path]});
        self.apply_previewed("replace", place, design, request).await?;
        if self.has_succeeded() && self.object_at(place, path).is_none_or(|new| new.id == old.id) {
            self.fault(format!("not replaced: {}", describe(&old)));
        }
        Some(())
    }

    pub async fn rename(&mut self, place: Place) -> Option<()> {
        let was_whole = self.memories[self.owner(place)?].is_whole;
        let mut design = Design { mistake: None, ..self.design(place, "planId")? };
        let (old, new) = design.rename(&mut self.random)?;
        // A failure halfway is what a rollback then has to move back from.
        design.mistake = self.random.random_bool(0.3).then_some(Mistake::BesideTheRest);
        let before = self.object_at(place, old)?;
        self.say(format!("{} has {old} moved to {new}, with the mistake {:?}", self.title(place), design.mistake));
        let request = json!({"planId": self.plan_moving(place, &design, json!({old: new})).await?});
        self.apply_previewed("move", place, design, request).await?;
        // A server may still be replaced for what someone has done to it, and a volume for having been grown.
        let is_sound = was_whole && before.kind == "volume" && self.was_never_touched_by_hand();
        if is_sound && self.has_succeeded() && self.object_at(place, new).is_none_or(|after| after.id != before.id) {
            self.fault(format!("not moved: {}", describe(&before)));
        }
        Some(())
    }

    pub async fn expire(&mut self, place: Place) -> Option<()> {
        let (path, owner, client) = (self.at(place, "")?, self.owner(place)?, self.client(place));
        let then = *["shelve", "destroy"].choose(&mut self.random)?;
        self.say(format!("{} expires, and is to {then}", self.title(place)));
        let gateway = self.services.gateway(PLACES[place].0);
        let newest = async || gateway.get("/v1/operations?limit=1").await.ok()["items"][0]["id"].take();
        let before = newest().await;
        let reply = client.put(&format!("{path}/expiry"), json!({"inSeconds": 1, "then": then})).await;
        self.hear(reply)?;
        eventually("it has expired", async || {
            let reply = client.get(&path).await;
            (reply.status == 404 || reply.body["expiry"]["expired"] == true).then_some(())
        })
        .await;
        let own = self.judge.owners.keys().filter(|id| then == "destroy" && self.judge.belongs_to(id, owner));
        let step = Step { consent: own.cloned().collect(), ..Step::default() };
        // With no machine to shelve, there is no operation.
        let operation = Some(newest().await).filter(|id| *id != before)?;
        self.run("expire", place, step, gateway.get(&format!("/v1/operations/{}", operation.as_str()?))).await;
        // What could not be destroyed is shelved, which must not fall into the next step.
        eventually("the timer has acted", async || (!self.services.is_shelving_due().await).then_some(())).await;
        if let Some(shelving) = newest().await.as_str().filter(|id| *id != operation) {
            self.run("expire", place, Step::default(), gateway.get(&format!("/v1/operations/{shelving}"))).await;
        }
        Some(())
    }
}
