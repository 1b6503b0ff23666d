//! `runnel price-list`: what a cloud charges, and how fast its flavors are.

use std::{collections::BTreeMap, path::PathBuf, process::ExitCode};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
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
                let prices = read(&output::read_text(&file)?);
                PriceListRequest {
                    cloud,
                    prices: prices.with_context(|| format!("{} is not a price list", file.display()))?,
                }
            }
            Self::Speed { cloud, test, baseline } => measured(&api, cloud, &test, baseline).await?,
            Self::List => return PRICE_LISTS.list(context, &api, &[]).await,
            Self::Show { cloud } => return show(context, &PRICE_LISTS.find(&api, &cloud).await?),
            Self::Delete { cloud } => return PRICE_LISTS.delete(context, &api, &cloud).await,
        };
        show(context, &api.post(PRICE_LISTS.path, &request).await?)
    }
}

fn read(text: &str) -> Result<Prices> {
    let prices: Prices = serde_saphyr::from_str(text).map_err(|fault| anyhow!("{fault}"))?;
    // JSON has no NaN or infinity: one would reach the server as a price that was left out.
    let mut figures = prices.flavors.values().flat_map(|flavor| [flavor.price, flavor.speed]).flatten();
    ensure!(figures.all(f64::is_finite), "a price or a speed is not a finite number");
    Ok(prices)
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

#[cfg(test)]
mod tests {
    use super::read;

    #[test]
    fn a_list_is_yaml_or_json_and_a_misspelt_key_is_refused() {
        let yaml = read("currency: EUR\nbandwidthBytesPerSecond: 1e9\nflavors:\n  m1.small: {price: 2}\n").unwrap();
        let json =
            r#"{"currency": "EUR", "bandwidthBytesPerSecond": 1000000000, "flavors": {"m1.small": {"price": 2.0}}}"#;
        assert_eq!(yaml, read(json).unwrap());
        assert!(read("currency: EUR\nrates: {cores: 1}\n").unwrap_err().to_string().contains("cores"));
        assert!(read("currency: EUR\nflavors: {a: {price: .nan}}\n").is_err());
    }
}
