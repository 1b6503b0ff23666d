//! `runnel usage` and `runnel allocation`: what ran, what it cost, and how long a grant will last.

use std::process::ExitCode;

use anyhow::{Result, bail};
use chrono::NaiveDate;
use reqwest::Method;
use shared_models::{Allocation, AllocationRequest, UsageReport};

use super::objects::ALLOCATIONS;
use crate::context::Context;
use crate::output::{self, table, word};
use crate::{api, view};

fn day(text: &str) -> Result<NaiveDate, &'static str> {
    text.parse().map_err(|_| "give a day as YYYY-MM-DD")
}

/// Show core hours and costs, this month's unless told otherwise
#[derive(clap::Args)]
pub struct Usage {
    /// The first day, in UTC
    #[arg(long, value_name = "DATE", value_parser = day)]
    from: Option<NaiveDate>,
    /// The last day, which counts whole
    #[arg(long, value_name = "DATE", value_parser = day)]
    to: Option<NaiveDate>,
    /// What to add up by
    #[arg(long, default_value = "provision", value_parser = ["provision", "user", "cloud", "month"])]
    by: String,
    /// Only provisions that have, or had, this name
    #[arg(long)]
    name: Option<String>,
    /// Include your teams' usage and, for an admin, everyone's
    #[arg(long)]
    all: bool,
    /// Print CSV
    #[arg(long)]
    csv: bool,
}

impl Usage {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        if self.csv && context.json {
            bail!(api::Usage("give --csv or --json, not both".into()));
        }
        let api = context.api()?;
        let (from, to) = (self.from.map(|day| day.to_string()), self.to.map(|day| day.to_string()));
        let all = self.all.then_some("true");
        let query = [("from", from.as_deref()), ("to", to.as_deref()), ("name", self.name.as_deref()), ("all", all)];
        let query = query.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let query: Vec<_> = query.chain([("by", self.by.as_str())]).collect();
        if self.csv {
            let csv = api.send(api.request(Method::GET, "/v1/usage/csv").query(&query)).await?.text().await?;
            return output::write(&output::printable(&csv)).map(|()| ExitCode::SUCCESS);
        }
        let report: UsageReport = api.query("/v1/usage", &query).await?;
        let allocations: Vec<Allocation> = api.list(ALLOCATIONS.path, &[]).await?;
        context.print(&report, || view::paragraphs([totals(&report), describe_all(&allocations)]))
    }
}

fn totals(report: &UsageReport) -> String {
    let UsageReport { from, to, by, items } = report;
    if items.is_empty() {
        return format!("Nothing ran from {from} to {to}.");
    }
    let rows = items.iter().map(|item| {
        let cost = item.cost.map_or("no price".to_owned(), |cost| format!("{cost:.2} {}", word(&item.currency)));
        let [cores, machines, unpriced] =
            [item.core_hours, item.machine_hours, item.unpriced_hours].map(|hours| format!("{hours:.2}"));
        [item.name.clone(), cores, machines, unpriced, cost]
    });
    let headers = [&word(by), "core hours", "machine hours", "unpriced hours", "cost"];
    format!("From {from} to {to} (UTC):\n{}", table(&headers, rows))
}

fn describe(allocation: &Allocation) -> String {
    let Allocation { name, amount, unit, from, used, unpriced_hours, per_hour, runs_out_at, .. } = allocation;
    let outlook = match runs_out_at {
        _ if used >= amount => "It is spent.".to_owned(),
        Some(at) => format!("At {per_hour:.2} an hour, it runs out at {}.", output::time(*at)),
        None => "At today's rate it does not run out.".to_owned(),
    };
    let unpriced = format!(", not counting {unpriced_hours:.2} machine hours with no price");
    let unpriced = if *unpriced_hours > 0.0 { unpriced.as_str() } else { "" };
    format!("{name} has used {used:.2} of {amount} {unit} since {from}{unpriced}. {outlook}")
}

fn describe_all(allocations: &[Allocation]) -> String {
    allocations.iter().map(describe).collect::<Vec<_>>().join("\n")
}

/// Say how much may be used on a cloud, and see when that runs out
#[derive(clap::Subcommand)]
pub enum AllocationCommand {
    /// Set a cloud's allocation, in place of any that it has
    Set {
        cloud: String,
        /// Core hours, or an amount of --currency
        amount: f64,
        /// Count in the currency of the cloud's price list
        #[arg(long)]
        currency: Option<String>,
        /// The first day that counts against it; today unless given
        #[arg(long, value_name = "DATE", value_parser = day)]
        from: Option<NaiveDate>,
    },
    /// List the allocations, with what is left of each
    List,
    /// Delete a cloud's allocation
    Delete { cloud: String },
}

impl AllocationCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        match self {
            Self::Set { cloud, amount, currency, from } => {
                if !amount.is_finite() {
                    bail!(api::Usage(format!("an allocation must be a number, not {amount}")));
                }
                let path = format!("{}/{}", ALLOCATIONS.path, api.cloud(&cloud).await?.object.id);
                let allocation: Allocation = api.put(&path, &AllocationRequest { amount, currency, from }).await?;
                context.print(&allocation, || describe(&allocation))
            }
            Self::List => {
                let allocations: Vec<Allocation> = api.list(ALLOCATIONS.path, &[]).await?;
                let text =
                    || if allocations.is_empty() { "No allocations.".to_owned() } else { describe_all(&allocations) };
                context.print_list(&allocations, text)
            }
            Self::Delete { cloud } => ALLOCATIONS.delete(context, &api, &cloud).await,
        }
    }
}
