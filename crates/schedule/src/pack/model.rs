//! What is packed, onto what, and the result.

/// Amounts that add up when components share a machine.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Size {
    /// A container may ask for part of a core.
    pub cores: f64,
    pub ram_mib: u64,
    pub disk_gib: u64,
}

/// Something that needs room on a machine.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Component {
    pub name: String,
    pub size: Size,
    /// The flavors that it may use (after pinned CPUs, node filters and the like); all of them when absent.
    pub allowed: Option<Vec<String>>,
    /// Components of different classes (operating systems, say) never share a machine. Absent goes with any class.
    pub class: Option<String>,
}

/// A size of machine with its price.
#[derive(Debug, Clone, PartialEq)]
pub struct Flavor {
    pub name: String,
    pub size: Size,
    pub price: f64,
}

/// What the packed machines may use in all, kept ones included. Absent is unlimited.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Quota {
    pub instances: Option<usize>,
    pub cores: Option<f64>,
    pub ram_mib: Option<u64>,
}

/// A machine of the previous plan. It keeps its flavor and those of its components that it still suits.
#[derive(Debug, Clone, PartialEq)]
pub struct Existing {
    pub name: String,
    pub flavor: String,
    /// Names that are no longer components are left out.
    pub components: Vec<String>,
}

/// Components, flavors and the rules between them. Components and flavors are referred to by name.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Request {
    pub components: Vec<Component>,
    pub flavors: Vec<Flavor>,
    /// Groups whose components all share one machine.
    pub together: Vec<Vec<String>>,
    /// Groups of which no two components share a machine.
    pub apart: Vec<Vec<String>>,
    pub max_machines: Option<usize>,
    /// The most that the machines' prices may add up to.
    pub budget: Option<f64>,
    pub quota: Quota,
    /// Leave empty to optimise afresh.
    pub existing: Vec<Existing>,
}

/// The chosen machines.
#[derive(Debug, Clone, PartialEq)]
pub struct Packing {
    pub cost: f64,
    /// No packing costs less, whatever is kept.
    pub lower_bound: f64,
    /// Whether the search ruled out every cheaper packing that keeps the same machines.
    pub optimal: bool,
    /// Kept machines first, then new ones in the order of their first component.
    pub machines: Vec<Machine>,
}

/// One chosen machine.
#[derive(Debug, Clone, PartialEq)]
pub struct Machine {
    pub flavor: String,
    pub components: Vec<String>,
    /// The sum of its components' sizes.
    pub used: Size,
    pub class: Option<String>,
    /// The name of the [`Existing`] machine that this is.
    pub existing: Option<String>,
}

/// The requirement that cannot be met.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// An unknown or repeated name, or a negative amount.
    #[error("{0}")]
    Invalid(String),
    /// `components` must share a machine, and `requirement` says what no flavor offers.
    #[error("no flavor fits `{}`: {requirement}", .components.join("` with `"))]
    NoFlavor { components: Vec<String>, requirement: String },
    /// Two components must share a machine and must not.
    #[error("`{0}` and `{1}` must share a machine, but {2}")]
    Conflict(String, String, String),
    #[error("the limit of {limit} machines cannot be met; the smallest packing found has {needed}")]
    MachineLimit { limit: usize, needed: usize },
    /// `resource` is `instances`, `cores` or `MiB of memory`.
    #[error("the quota leaves {available} {resource}, but {needed} are needed")]
    Quota { resource: &'static str, available: f64, needed: f64 },
    #[error("the budget of {budget} cannot be met; the cheapest packing found costs {cheapest}")]
    Budget { budget: f64, cheapest: f64 },
}
