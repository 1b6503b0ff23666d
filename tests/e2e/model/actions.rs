//! What users do. A new action is a variant, its weight, and a method that gives [`Sequence::run`] a request and the
//! [`Step`] that says what the user allowed. A method gives `None` where there is nothing to do it to.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use serde_json::{Value, json};

use super::consent::{Consent, fates};
use super::design::{Design, GROUP, Group, Link, Mistake, Policy, SHARED_KEY, Volume};
use super::hand;
use super::judge::{Owner, Owners, Step, describe};
use super::sequence::{PLACES, Place, Sequence, VAULT_NAME};
use crate::harness::text;

#[derive(Debug, Clone, Copy)]
pub enum Action {
    Edit,
    Rollback,
    Scale,
    Repair,
    Adopt,
    Protect,
    Forget,
    Recover,
    Destroy,
    BackUp,
    Restore,
    ChangeByHand,
    Power,
    Replace,
    Move,
    Expire,
}

/// Ids by path.
type Adoptions = BTreeMap<&'static str, String>;

impl Sequence<'_> {
    pub fn choose_action(&mut self, place: Place) -> Action {
        let provision = self.provisions[place].as_ref();
        let has_failed = provision.is_some_and(|provision| provision["state"] == "failed");
        let owner = self.owner(place);
        let has_strays =
            self.judge.claims().iter().any(|it| Some(it.owner) == owner && it.path.starts_with("unknown/"));
        let weights = [
            (Action::Edit, 20),
            (Action::Rollback, if has_failed { 40 } else { 1 }),
            (Action::Scale, if has_strays { 50 } else { 8 }),
            (Action::Repair, 3),
            (Action::Adopt, 6),
            (Action::Protect, if self.is_protected(place) { 6 } else { 3 }),
            (Action::Forget, 4),
            (Action::Recover, 60),
            (Action::Destroy, 3),
            (Action::BackUp, if self.backup.is_some() { 1 } else { 6 }),
            (Action::Restore, 6),
            (Action::ChangeByHand, 10),
            (Action::Power, 10),
            (Action::Replace, 5),
            (Action::Move, 8),
            (Action::Expire, 3),
        ];
        weights.choose_weighted(&mut self.random, |(_, weight)| *weight).unwrap().0
    }

    pub async fn perform(&mut self, action: Action, place: Place) -> Option<()> {
        match action {
            Action::Edit => self.edit(place).await,
            Action::Rollback => self.roll_back(place).await,
            Action::Scale => self.scale(place).await,
            Action::Repair => self.repair(place).await,
            Action::Adopt => self.adopt(place).await,
            Action::Protect => self.protect(place).await,
            Action::Forget => self.forget(place).await,
            Action::Recover => self.recover_any(place).await,
            Action::Destroy => self.destroy(place).await,
            Action::BackUp => self.back_up().await,
            Action::Restore => self.restore().await,
            Action::ChangeByHand => self.change_by_hand(),
            Action::Power => self.switch_power(place).await,
            Action::Replace => self.replace(place).await,
            Action::Move => self.rename(place).await,
            Action::Expire => self.expire(place).await,
        }
    }

    /// The design that a user starts an edit from, with any mistake taken out.
    pub fn draft(&mut self, place: Place) -> Option<Design> {
        let field = if self.random.random_bool(0.3) { "lastGoodPlanId" } else { "planId" };
        let design = self.design(place, field).or_else(|| self.design(place, "planId"))?;
        // The planner remembers who was removed, whichever template it is given.
        let retired = design.retired | self.design(place, "planId").map_or(0, |current| current.retired);
        Some(Design { mistake: None, retired, ..design })
    }

    async fn edit(&mut self, place: Place) -> Option<()> {
        let Some(mut design) = self.draft(place) else {
            let design = Design::random(&mut self.random);
            self.say(format!("{} is applied as {design:?}", self.title(place)));
            self.apply(place, design, Adoptions::new()).await;
            return Some(());
        };
        let count = *[0, 1, 1, 1, 2, 2].choose(&mut self.random)?;
        let mut edits: Vec<_> = (0..count).map(|_| design.edit(&mut self.random)).collect();
        if self.random.random_bool(0.3) {
            design.mistake = [Mistake::BesideTheRest, Mistake::BeforeTheServer].choose(&mut self.random).copied();
            edits.push(format!("adds a volume that will fail, {:?}", design.mistake?));
            // A replacement that stops halfway leaves two generations, which is where the later choices are hard.
            if self.random.random_bool(0.6) {
                edits.extend(design.shrink_volume(&mut self.random));
            }
        }
        if let Some(server) = design.server.as_mut().filter(|_| self.random.random_bool(0.1)) {
            let id = hand::make_volume(&self.sandbox, 1);
            self.judge.accept_changes_by_hand(&self.sandbox);
            edits.push(format!("maps the hand-made volume {id}, to be deleted with the server"));
            server.build.foreign_volume = Some(id);
        }
        self.say(format!("{} is applied with an edit that: {}", self.title(place), edits.join("; ")));
        self.apply(place, design, Adoptions::new()).await;
        Some(())
    }

    async fn apply(&mut self, place: Place, design: Design, adopt: Adoptions) -> Option<()> {
        let plan = self.plan(place, &design).await?;
        let preview = self.preview(place, json!({"planId": plan, "adopt": adopt})).await?;
        let consent = self.answer(&preview);
        let request = match self.random.random_range(0..10) {
            0 if adopt.is_empty() => json!({"planId": plan}),
            1 => {
                self.say("    while the preview is being read,".into());
                self.change_by_hand();
                json!({"previewId": preview["id"]})
            }
            _ => json!({"previewId": preview["id"]}),
        };
        let is_free = |id: &String| self.judge.claims().iter().all(|claim| claim.id != *id || claim.is_borrowed);
        let adopts = adopt.values().map(|id| id.trim_start_matches("./").to_owned()).filter(is_free).collect();
        let step = Step {
            adopts,
            replaces: adopt.keys().next().map(ToString::to_string),
            ..step(&preview, &consent, Some(design))
        };
        let client = self.client(place);
        self.run("apply", place, step, client.post("/v1/provisions", consent.added_to(request))).await;
        Some(())
    }

    pub fn answer(&mut self, preview: &Value) -> Consent {
        let consent = Consent::random(preview, &mut self.random);
        self.say(format!("    the consent: {consent:?}"));
        consent
    }

    async fn roll_back(&mut self, place: Place) -> Option<()> {
        let (design, path) = (self.design(place, "lastGoodPlanId")?, self.at(place, "/rollback")?);
        self.say(format!("{} is rolled back", self.title(place)));
        let request = json!({"planId": self.provisions[place].as_ref()?["lastGoodPlanId"]});
        let preview = self.preview(place, request).await.unwrap_or_default();
        let (consent, client) = (self.answer(&preview), self.client(place));
        let step = step(&preview, &consent, Some(design));
        self.run("rollback", place, step, client.post(&path, consent.added_to(json!({})))).await;
        Some(())
    }

    async fn scale(&mut self, place: Place) -> Option<()> {
        let (mut design, owner) = (self.design(place, "planId")?, self.owner(place)?);
        let size = self.random.random_range(0..4);
        let named = design.members().choose(&mut self.random).filter(|_| self.random.random_bool(0.4));
        design.group.as_mut()?.size = size;
        design.retired |= named.map_or(0, |number| 1 << number);
        let remove = Vec::from_iter(named.map(|number| format!("{GROUP}/{number}")));
        self.say(format!("{} is scaled to {size}, without {remove:?}", self.title(place)));
        let mut request = json!({"provisionId": self.provisions[place].as_ref()?["id"], "group": GROUP, "size": size, "remove": remove});
        let has_left = |path: &str| path.starts_with(&format!("{GROUP}/")) && design.disk(path).is_none();
        let leaving = self.judge.disks_at(owner, has_left);

        let mut allowed = Step { design: Some(design.clone()), ..Step::default() };
        let mut consent = Consent::None;
        if self.random.random_bool(0.4) {
            let plan = self.plan(place, &design).await?;
            let preview = self.preview(place, json!({"planId": plan})).await.unwrap_or_default();
            consent = self.answer(&preview);
            allowed = step(&preview, &consent, Some(design.clone()));
            request = consent.added_to(request);
        }
        // Asking for fewer members is consent to lose those, unless the request lists the objects.
        if !matches!(consent, Consent::Objects(_)) {
            allowed.consent.extend(leaving);
        }
        let gateway = self.services.gateway(PLACES[place].0);
        self.run("scale", place, allowed, gateway.post("/v1/scalings", request)).await;
        self.designs.entry(text(self.provisions[place].as_ref()?, "planId")).or_insert(design);
        Some(())
    }

    async fn repair(&mut self, place: Place) -> Option<()> {
        let (path, client) = (self.at(place, "/drift")?, self.client(place));
        self.provisions[place].as_ref().filter(|provision| provision["state"] == "ready")?;
        self.say(format!("{} is repaired", self.title(place)));
        self.run("repair", place, Step::default(), client.post(&path, json!({"repair": true}))).await;
        Some(())
    }

    async fn adopt(&mut self, place: Place) -> Option<()> {
        let mut design = self.draft(place).unwrap_or_default();
        let policy = *[Policy::Delete, Policy::Retain].choose(&mut self.random)?;
        let mut volume = Volume { size: 2, policy, link: Link::None };
        let mut path = design.free_volume_path(&mut self.random)?;
        let mut adopt = Adoptions::new();
        let owner = self.owner(place);
        let claims = self.judge.claims();
        let is_own = |id: &str| claims.iter().any(|claim| Some(claim.owner) == owner && claim.id == id);
        let loose =
            self.judge.cloud().iter().filter(|item| item.kind == "volume" && item.json["status"] == "available");
        let existing = loose.filter(|item| !is_own(&item.id) && item.contents.is_some()).choose(&mut self.random);

        if let Some(item) = existing.cloned().filter(|_| self.random.random_bool(0.7)) {
            // It may be one that was retained, that was forgotten, or that is another provision's.
            self.say(format!("{} is to adopt {}", self.title(place), describe(&item)));
            if item.name == VAULT_NAME {
                self.give_up_secret_name();
            }
            // Into a path that is taken, as when a retained volume is wanted back.
            path = design.volumes.keys().copied().find(|taken| item.name.ends_with(taken)).unwrap_or(path);
            volume.size = item.json["size"].as_u64()?;
            adopt.insert(path, if self.random.random_bool(0.2) { format!("./{}", item.id) } else { item.id });
        } else {
            adopt.insert(path, hand::make_volume(&self.sandbox, volume.size));
            if design.add_server(&mut self.random).is_some() {
                let server = design.server.as_mut()?;
                server.build.has_key = false;
                adopt.insert(server.path, hand::make_server(&self.sandbox));
                hand::attach(&self.sandbox, &adopt[server.path], &adopt[path]);
                volume.link = *[Link::None, Link::Attached].choose(&mut self.random)?;
            }
            self.judge.accept_changes_by_hand(&self.sandbox);
            self.say(format!("{} is to adopt what was made by hand", self.title(place)));
        }
        design.volumes.insert(path, volume);
        self.say(format!("    with {adopt:?}, as {design:?}"));
        self.apply(place, design, adopt).await;
        Some(())
    }

    async fn protect(&mut self, place: Place) -> Option<()> {
        let (path, protected) = (self.at(place, "")?, !self.is_protected(place));
        self.say(format!("{} is {}", self.title(place), if protected { "protected" } else { "no longer protected" }));
        let reply = self.client(place).patch(&path, json!({"protected": protected})).await;
        self.provisions[place] = Some(self.hear(reply)?);
        assert_eq!(self.is_protected(place), protected);
        Some(())
    }

    async fn forget(&mut self, place: Place) -> Option<()> {
        let (path, owner) = (self.at(place, "/forget")?, self.owner(place)?);
        self.say(format!("{} is forgotten", self.title(place)));
        let reply = self.client(place).post(&path, json!({})).await;
        if let Some(operation) = self.hear(reply) {
            assert_eq!(self.services.finished(&operation).await["state"], "succeeded");
            (self.memories[owner].is_lost, self.memories[owner].is_whole) = (true, false);
            self.lose_records(&Owners::new(), &[place]).await;
        }
        Some(())
    }

    /// Tells the judge of other records at these places, and has it see that the cloud is as it was.
    async fn lose_records(&mut self, earlier: &Owners, places: &[Place]) {
        // Nothing in the cloud shows whose a named key pair is, or that a name is a secret.
        self.judge.excuse(SHARED_KEY);
        self.give_up_secret_name();
        let mut claims = self.judge.claims().to_vec();
        for place in places {
            claims = self.look(*place, claims).await;
        }
        let affected: Vec<_> =
            (0..self.memories.len()).filter(|it| places.contains(&self.memories[*it].place)).collect();
        self.judge.accept_other_records(&affected, earlier, claims);
        self.judge_step(places[0], &Step::default()).await;
    }

    async fn recover_any(&mut self, place: Place) -> Option<()> {
        let can_be = |owner: &Owner| self.memories[*owner].is_lost && self.memories[*owner].place == place;
        let lost: Vec<_> = (0..self.memories.len()).filter(can_be).filter(|it| self.marker_of(*it).is_some()).collect();
        let owner = *lost.choose(&mut self.random).filter(|_| self.provisions[place].is_none())?;
        let mut design = Design { mistake: None, ..self.memories[owner].design.clone() };
        // The template that is at hand may be older than the one that was applied.
        if self.random.random_bool(0.6) {
            design.volumes.pop_first();
            design.group.get_or_insert(Group { size: 0, member_gib: 1 });
        }
        self.recover(owner, design).await;
        Some(())
    }

    pub async fn recover(&mut self, owner: Owner, design: Design) -> Option<()> {
        let place = self.memories[owner].place;
        self.say(format!("provision {owner} is recovered as {}, from {design:?}", self.title(place)));
        let request = json!({"planId": self.plan(place, &design).await?, "marker": self.marker_of(owner)});
        let reply = self.client(place).post("/v1/recoveries", request).await;
        let recovery = self.hear(reply)?;
        self.count("recover", "succeeded");
        self.owners.insert(text(&recovery, "provisionId"), owner);
        (self.memories[owner].is_lost, self.memories[owner].design) = (false, design);
        self.judge_step(place, &Step { owner: Some(owner), ..Step::default() }).await;
        Some(())
    }

    async fn preview_destroy(&mut self, place: Place) -> Option<Value> {
        let path = self.at(place, "/destroy")?;
        self.say(format!("{} is destroyed", self.title(place)));
        let reply = self.client(place).get(&path).await;
        let preview = self.hear(reply);
        preview.iter().for_each(|preview| self.tell_changes(preview));
        Some(preview.unwrap_or_default())
    }

    async fn destroy(&mut self, place: Place) -> Option<()> {
        let preview = self.preview_destroy(place).await?;
        match self.answer(&preview) {
            // A plain DELETE consents to the provision's own objects, and to no other.
            Consent::None | Consent::Everything => {
                let (owner, path, client) = (self.owner(place)?, self.at(place, "")?, self.client(place));
                let own = self.judge.owners.keys().filter(|id| self.judge.belongs_to(id, owner));
                let step = Step { consent: own.cloned().collect(), fates: fates(&preview), ..Step::default() };
                self.run("destroy", place, step, client.delete(&path)).await;
                Some(())
            }
            consent => self.request_destroy(place, &preview, &consent).await,
        }
    }

    pub async fn destroy_with_consent(&mut self, place: Place) -> Option<()> {
        let preview = self.preview_destroy(place).await?;
        self.request_destroy(place, &preview, &Consent::to_all_objects(&preview)).await
    }

    async fn request_destroy(&mut self, place: Place, preview: &Value, consent: &Consent) -> Option<()> {
        let (path, client) = (self.at(place, "/destroy")?, self.client(place));
        self.run("destroy", place, step(preview, consent, None), client.post(&path, consent.added_to(json!({})))).await;
        Some(())
    }

    async fn back_up(&mut self) -> Option<()> {
        self.say("the database is backed up".into());
        self.backup = Some((self.services.back_up().await, self.judge.owners.clone()));
        Some(())
    }

    async fn restore(&mut self) -> Option<()> {
        let (backup, owners) = self.backup.take()?;
        self.say("the database is restored".into());
        self.services.restore(&backup).await;
        self.count("restore", "succeeded");
        self.judge.return_what_kept_its_marker();
        self.lose_records(&owners, &Vec::from_iter(0..PLACES.len())).await;
        let present: Vec<_> = (0..PLACES.len()).filter_map(|place| self.owner(place)).collect();
        for (owner, memory) in self.memories.iter_mut().enumerate() {
            (memory.is_lost, memory.is_whole) = (!present.contains(&owner), false);
        }
        Some(())
    }

    fn change_by_hand(&mut self) -> Option<()> {
        let words = hand::change(&self.sandbox, &mut self.random)?;
        self.say(format!("someone {words}"));
        self.judge.accept_changes_by_hand(&self.sandbox);
        Some(())
    }
}

pub fn step(preview: &Value, consent: &Consent, design: Option<Design>) -> Step {
    Step { design, consent: consent.objects(preview), fates: fates(preview), ..Step::default() }
}
