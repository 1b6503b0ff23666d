//! `runnel price-list`: what a cloud charges, and how fast its flavors are.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use anyhow::{Result, bail, ensure};
use shared_models::{Benchmark, PriceList, PriceListRequest, Prices};

use super::objects::PRICE_LISTS;
use crate::{api::Api, context::Context, output, view};

/// Store what a cloud charges, so that plans are costed in money
#[derive(clap::Subcommand)]
pub enum PriceListCommand {
    /// Store a cloud's prices from a YAML or JSON file, in place of any that it has
    Set { cloud: String, file: PathBuf },
    /// Set flavors' speeds from the latest sysbench result on each
    Speed {
        cloud: String,
        /// The sysbench test to go by
        #[arg(long, default_value = "cpu")]
        test: String,
        /// The result that counts as speed 1; that of the slowest flavor when absent
        #[arg(long, value_name = "EVENTS_PER_SECOND")]
        baseline: Option<f64>,
    },
    /// List the clouds that have prices
    List,
    /// Show a cloud's prices
    Show { cloud: String },
    /// Delete a cloud's prices
    Delete { cloud: String },
}

impl PriceListCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let request = match self {
            Self::Set { cloud, file } => {
                let prices = planner::price_file::read(&file.to_string_lossy(), &output::read_bytes(&file)?)?;
                PriceListRequest { cloud, prices }
            }
            Self::Speed { cloud, test, baseline } => measured(&api, cloud, &test, baseline).await?,
            Self::List => return PRICE_LISTS.list(context, &api, &[]).await,
            Self::Show { cloud } => return show(context, &PRICE_LISTS.find(&api, &cloud).await?),
            Self::Delete { cloud } => return PRICE_LISTS.delete(context, &api, &cloud).await,
        };
        show(context, &api.post(PRICE_LISTS.path, &request).await?)
    }
}

/// A cloud's stored list, with the speeds that its benchmarks show.
async fn measured(api: &Api, cloud: String, test: &str, baseline: Option<f64>) -> Result<PriceListRequest> {
    let PriceList { cloud_id, mut prices, .. } = PRICE_LISTS.find(api, &cloud).await?;
    let mut benchmarks: Vec<Benchmark> = api.list("/v1/benchmarks", &[]).await?;
    benchmarks.retain(|found| found.cloud_id == Some(cloud_id) && found.figures.test == test);
    benchmarks.sort_by_key(|found| found.object.id);
    let results = benchmarks.into_iter().filter_map(|found| Some((found.flavor?, found.figures.events_per_second)));
    let latest: BTreeMap<String, f64> = results.filter(|(_, result)| *result > 0.0).collect();
    let Some(slowest) = latest.values().copied().reduce(f64::min) else {
        bail!(
            "`{cloud}` has no benchmark of the test `{test}`; deploy a script or a playbook that runs sysbench there"
        );
    };
    let baseline = baseline.unwrap_or(slowest);
    ensure!(baseline.is_finite() && baseline > 0.0, "the baseline must be a number above 0");
    for (flavor, result) in &latest {
        prices.flavors.entry(flavor.clone()).or_default().speed = Some(result / baseline);
    }
    output::note(format_args!("Speed 1 is {baseline} events a second. Flavors with no benchmark keep their speed."));
    Ok(PriceListRequest { cloud, prices })
}

fn show(context: &Context, list: &PriceList) -> Result<ExitCode> {
    context.print(list, || {
        let Prices { currency, billing_seconds, boot_seconds, bandwidth_bytes_per_second, flavors, rates } = &list.prices;
        let terms = format!(
            "{}: {currency} for each started {billing_seconds} s; boot {boot_seconds} s; {bandwidth_bytes_per_second} bytes/s",
            list.name
        );
        let rows = flavors.iter().map(|(name, entry)| [name.clone(), output::word(&entry.price), output::word(&entry.speed)]);
        let flavors = if flavors.is_empty() { String::new() } else { output::table(&["flavor", "price", "speed"], rows) };
        view::paragraphs([terms, flavors, output::fields(&serde_json::json!({ "rates": rates }))])
    })
}
