//! What a plan remembers for the next one, so that replanning leaves good choices alone.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use shared_models::{Flavor, Image, Login, PlanRequest};
use template::KnownMachine;
use topology::{ImageNeed, Need, Path};

/// A plan's choices, with the catalog's entries as they were: the cloud may retire them while servers still use them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    /// By the place of the choice: a resource's path, or that with the attribute and the need.
    pub flavors: BTreeMap<String, Flavor>,
    pub images: BTreeMap<String, ChosenImage>,
    /// The size of the volume that the planner gave a server to boot from.
    pub boot_volumes: BTreeMap<Path, u64>,
    /// The machine of each placed component.
    pub placement: BTreeMap<String, String>,
    pub logins: BTreeMap<String, Login>,
    /// The group sizes that requests have set.
    pub sizes: BTreeMap<String, Scaled>,
    /// The numbers that each resource group skips. Plans of version 0.1.0 lack it, and their templates are read again.
    pub removed_members: Option<BTreeMap<Path, BTreeSet<u64>>>,
    /// The numbers of the members that were removed from each group by name, which are never given out again.
    pub retired: BTreeMap<Path, BTreeSet<u64>>,
    /// The machine that carries the floating address, where there is to be only one.
    pub entrance: Option<String>,
    /// The id of the network that the planner's router and floating addresses use.
    pub external_network: Option<String>,
    /// The flavors that an apply may have given a server in place of its own.
    pub fallbacks: BTreeMap<Path, Vec<Flavor>>,
    /// The number of each machine that the template counts.
    pub numbers: BTreeMap<String, u32>,
    /// What each priced resource takes.
    pub usage: BTreeMap<Path, Usage>,
}

impl Choices {
    /// Notes the flavor that a server really has, if that is one of its fallbacks.
    pub fn note_flavor(&mut self, server: &str, name: &str) {
        let Some(flavor) = self.fallbacks.get(server).into_iter().flatten().find(|it| it.name == name) else { return };
        self.flavors.insert(server.to_owned(), flavor.clone());
        if let Some(usage) = self.usage.get_mut(server) {
            usage.item = Item::Server(flavor.clone());
        }
    }

    /// Adds the choices of an earlier plan for what this one lacks. After a failed apply, a server that this plan
    /// dropped may still be there.
    pub fn fall_back_on(&mut self, earlier: Self) {
        fn fill<V>(ours: &mut BTreeMap<String, V>, earlier: BTreeMap<String, V>) {
            *ours = earlier.into_iter().chain(std::mem::take(ours)).collect();
        }
        fill(&mut self.flavors, earlier.flavors);
        fill(&mut self.images, earlier.images);
        fill(&mut self.boot_volumes, earlier.boot_volumes);
        fill(&mut self.placement, earlier.placement);
        fill(&mut self.numbers, earlier.numbers);
        fill(&mut self.fallbacks, earlier.fallbacks);
        if let Some((ours, earlier)) = self.removed_members.as_mut().zip(earlier.removed_members) {
            fill(ours, earlier);
        }
    }
}

/// A group's size as a request set it, and as the template had it then.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Scaled {
    pub size: u32,
    pub declared: u32,
}

/// An image with what it was chosen for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ChosenImage {
    pub asked: Asked,
    pub image: Image,
    /// The login user that the site settings gave with it.
    pub user: Option<String>,
}

impl ChosenImage {
    /// Whether it was chosen for exactly this need.
    pub fn was_for(&self, need: &ImageNeed) -> bool {
        matches!(&self.asked, Asked::Need(Need::Image(asked)) if asked == need)
    }
}

/// How a template asks for a flavor or an image.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Asked {
    Need(Need),
    /// A name or an id.
    Named(String),
}

/// Something that is paid for, and the cloud that charges for it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// The plan's own cloud when absent.
    pub cloud: Option<String>,
    pub item: Item,
}

/// What a price list can price.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Item {
    Server(Flavor),
    Volume { gib: u64 },
    FloatingIp,
}

/// The plan that a provision follows now.
#[derive(Debug, Clone, Default)]
pub struct Previous {
    pub choices: Choices,
    /// The resources that the provision really has. A failed apply leaves some of its plan unmade.
    pub existing: BTreeSet<Path>,
    /// The cloud's id for each of those.
    pub ids: BTreeMap<Path, String>,
    /// What the plan was made from. Parameters may be secret, so they are read from here and never kept in `choices`.
    pub request: PlanRequest,
    /// The server's id and the addresses of each machine that it has.
    pub aliases: BTreeMap<String, Vec<String>>,
}

impl Previous {
    /// The machines that the provision has.
    pub fn machines(&self) -> BTreeMap<String, KnownMachine> {
        let known = |name: &String| {
            let aliases = self.aliases.get(name).cloned().unwrap_or_default();
            (name.clone(), KnownMachine { number: self.choices.numbers.get(name).copied(), aliases })
        };
        let numbered = self.choices.numbers.keys().filter(|name| self.existing.contains(*name));
        self.aliases.keys().chain(numbered).map(known).collect()
    }
}
