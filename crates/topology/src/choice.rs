//! A flavor or image that the template describes and the planner picks.

use serde::{Deserialize, Serialize};

/// What was asked for, kept beside what was chosen so that replanning can leave a good choice alone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub need: Need,
    /// The stored cloud whose catalog is searched; that of the resource, or of the provision, when absent.
    pub cloud: Option<String>,
    /// A flavor's name or an image's id. Absent until the planner has run.
    pub chosen: Option<String>,
}

/// What a [`Choice`] must satisfy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Need {
    /// The cheapest flavor that is large enough.
    Flavor(FlavorNeed),
    /// `find_flavor`: the large enough flavor that is nearest in cores and GiB.
    NearestFlavor(FlavorNeed),
    /// The newest image that fits.
    Image(ImageNeed),
    /// `find_image`: the last updated public image, snapshots aside, that is tagged with this system.
    PublicImage(ImageNeed),
}

/// Lower and upper bounds on a flavor.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FlavorNeed {
    pub vcpus: u32,
    pub ram_mib: u64,
    pub disk_gib: u64,
    /// Whether the flavor must have (or must not have) dedicated CPUs.
    pub pinned: bool,
    pub max_vcpus: Option<u32>,
    pub max_ram_mib: Option<u64>,
    pub max_disk_gib: Option<u64>,
    /// Absent for a machine that must not take a flavor with GPUs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gpus: Option<GpuNeed>,
    /// The name or id of the flavor, or a pattern in which `*` stands for any text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// The least number of GPUs, and their sort.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GpuNeed {
    pub count: u32,
    pub vendor: Option<String>,
    pub model: Option<String>,
}

/// An operating system. An absent field matches anything.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ImageNeed {
    pub distribution: Option<String>,
    /// Text, so that `20.10` stays apart from `20.1`.
    pub version: Option<String>,
    pub architecture: Option<String>,
    /// `linux`, `windows` and the like.
    pub os_type: Option<String>,
}
