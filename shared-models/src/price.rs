//! Price lists, costs and schedules.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{CloudId, OwnedObject, PriceListId};

/// Stores or replaces a cloud's prices. A cloud has one list at most.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PriceListRequest {
    /// A stored cloud's name or id.
    pub cloud: String,
    pub prices: Prices,
}

/// Stores or replaces a cloud's prices from a file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct PriceImportRequest {
    /// A stored cloud's name or id.
    pub cloud: String,
    /// The prices, in YAML or JSON.
    pub text: String,
}

/// A cloud's stored prices.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PriceList {
    #[serde(flatten)]
    pub object: OwnedObject<PriceListId>,
    /// The name of its cloud.
    pub name: String,
    pub cloud_id: CloudId,
    pub prices: Prices,
}

/// What a cloud charges for each started billing interval, and how fast it is.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Prices {
    /// `EUR`, `credits` or the like. Only prices in the same one are added up or compared.
    #[schema(required)]
    pub currency: String,
    pub billing_seconds: f64,
    /// How long a new machine takes before it can work.
    pub boot_seconds: f64,
    /// Between two machines.
    pub bandwidth_bytes_per_second: f64,
    /// By the flavor's name.
    pub flavors: BTreeMap<String, FlavorPrice>,
    pub rates: Rates,
}

impl Default for Prices {
    fn default() -> Self {
        Self {
            currency: String::new(),
            billing_seconds: 3600.0,
            boot_seconds: 0.0,
            bandwidth_bytes_per_second: 125e6,
            flavors: BTreeMap::new(),
            rates: Rates::default(),
        }
    }
}

/// One flavor's entry in a price list.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct FlavorPrice {
    /// From the rates when absent.
    pub price: Option<f64>,
    /// A run time is divided by this; the number of cores when absent.
    pub speed: Option<f64>,
}

/// Prices by size. The first three price the flavors that have no price of their own.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Rates {
    pub core: f64,
    pub ram_gib: f64,
    pub disk_gib: f64,
    pub volume_gib: f64,
    pub floating_ip: f64,
}

impl Rates {
    /// What a machine of this size costs for one billing interval, unless these rates price no machine.
    pub fn of_machine(&self, cores: u32, ram_mib: u64, disk_gib: u64) -> Option<f64> {
        let price =
            self.core * f64::from(cores) + self.ram_gib * ram_mib as f64 / 1024.0 + self.disk_gib * disk_gib as f64;
        (self.core + self.ram_gib + self.disk_gib > 0.0).then_some(price)
    }
}

/// What keeping a plan's resources costs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    pub per_hour: f64,
    /// The price list's currency, or `size units`.
    pub unit: String,
    /// False when there is no price list: the figures then only rank resources by size, and are not money.
    pub from_price_list: bool,
    /// How much more an hour costs than under the previous plan, at today's prices. Null for a new provision.
    pub difference_per_hour: Option<f64>,
    pub items: Vec<CostItem>,
    /// The resources that the total leaves out, because their price is not known.
    pub unpriced: Vec<String>,
}

/// One resource's part in a cost.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct CostItem {
    pub path: String,
    pub description: String,
    pub per_hour: f64,
}

/// Asks for the cheapest schedule of a workflow. Give `machines` or `cloud`. Nothing is stored.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ScheduleRequest {
    /// The text of a Pegasus DAX or WfFormat file.
    pub workflow: String,
    pub deadline_seconds: f64,
    /// Machine types, as in the file that `runnel schedule --machines` takes.
    #[serde(default)]
    #[schema(value_type = Option<Object>)]
    pub machines: Option<serde_json::Value>,
    /// A stored cloud's name or id, whose flavors and prices are used.
    #[serde(default)]
    pub cloud: Option<String>,
    #[serde(default)]
    pub max_machines: Option<u32>,
    #[serde(default)]
    pub seed: Option<u64>,
}

/// Which machine runs each task, and when. Times are seconds from the start.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScheduleResponse {
    /// Of one run, with each machine leased only for as long as it is needed.
    pub cost: f64,
    pub makespan: f64,
    /// No schedule that meets the deadline costs less.
    pub lower_bound: f64,
    /// The share of the cost that lies above the lower bound.
    pub gap: f64,
    /// Whether it is proved that no cheaper schedule exists.
    pub optimal: bool,
    /// Null where only single tasks have deadlines.
    pub deadline: Option<f64>,
    /// The chain of tasks, each waiting for the one before, that ends nearest to its deadline.
    pub critical_path: Vec<String>,
    /// How much later that chain could end; null where no deadline binds it.
    pub slack: Option<f64>,
    /// What other deadlines would cost.
    pub alternatives: Vec<DeadlineCost>,
    pub machines: Vec<ScheduledMachine>,
    /// What was odd about the workflow's file. A plan has these among its diagnostics.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// The cost under another deadline.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeadlineCost {
    pub deadline: f64,
    /// Null if no schedule was found that meets it.
    pub cost: Option<f64>,
}

/// One machine of a schedule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScheduledMachine {
    /// Its name in the plan.
    pub name: String,
    /// Its flavor or machine type.
    #[serde(rename = "type")]
    pub type_name: String,
    /// Its lease: from its boot to its last task's finish.
    pub start: f64,
    pub finish: f64,
    /// How many billing intervals are paid.
    pub intervals: u64,
    pub cost: f64,
    pub tasks: Vec<ScheduledTask>,
}

/// One task of a schedule.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScheduledTask {
    pub id: String,
    pub start: f64,
    pub finish: f64,
}
