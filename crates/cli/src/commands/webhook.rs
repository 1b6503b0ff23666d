//! `runnel webhook`: where notifications go.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use shared_models::{Delivery, Page, Topic, WebhookFormat, WebhookRequest, WebhookResponse};

use super::objects::WEBHOOKS;
use crate::api::Api;
use crate::context::Context;
use crate::output::{table, time, word};

/// Send notifications of failures, drift, expiry and allocations
#[derive(clap::Subcommand)]
pub enum WebhookCommand {
    /// Add a webhook, and print the key that signs its requests
    Add {
        name: String,
        url: String,
        /// Send {"text": …}, as Slack, Mattermost and Rocket.Chat take it
        #[arg(long)]
        chat: bool,
        /// Send only this topic, and any others that are named so
        #[arg(long = "topic", value_name = "TOPIC", value_delimiter = ',', value_parser = topic())]
        topics: Vec<Topic>,
    },
    /// List the webhooks
    List,
    /// List what was lately sent to a webhook
    Deliveries { name: String },
    /// Send a webhook a test, and say whether it arrived
    Test { name: String },
    /// Delete a webhook
    Delete { name: String },
}

fn topic() -> impl TypedValueParser<Value = Topic> {
    let names = [
        "operation.failed",
        "provision.drifted",
        "provision.expiring",
        "provision.expired",
        "allocation.low",
        "allocation.spent",
    ];
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value(name.into()))
}

impl WebhookCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        match self {
            Self::Add { name, url, chat, topics } => {
                let format = if chat { WebhookFormat::Chat } else { WebhookFormat::Standard };
                let request = WebhookRequest { name, url, format, topics };
                let webhook: WebhookResponse = api.post(WEBHOOKS.path, &request).await?;
                context.print(&webhook, || {
                    let (name, secret) = (&webhook.name, word(&webhook.secret));
                    format!("Added the webhook {name}. This key signs its requests, and is not shown again:\n{secret}")
                })
            }
            Self::List => WEBHOOKS.list(context, &api, &[]).await,
            Self::Deliveries { name } => {
                let page: Page<Delivery> = api.get(&deliveries_of(&api, &name).await?).await?;
                context.print(&page, || {
                    let rows = page.items.iter().map(|delivery| {
                        let Delivery { notification, attempts, .. } = delivery;
                        [
                            time(notification.timestamp),
                            notification.topic.to_string(),
                            attempts.to_string(),
                            state(delivery),
                        ]
                    });
                    table(&["created", "topic", "attempts", "state"], rows)
                })
            }
            Self::Test { name } => {
                let delivery = send_test(&api, &deliveries_of(&api, &name).await?).await?;
                if let Some(error) = &delivery.error {
                    bail!("the test did not arrive: {error}");
                }
                context.print(&delivery, || format!("The test arrived at {name}."))
            }
            Self::Delete { name } => WEBHOOKS.delete(context, &api, &name).await,
        }
    }
}

async fn deliveries_of(api: &Api, name: &str) -> Result<String> {
    Ok(format!("{}/deliveries", WEBHOOKS.address(api, name).await?))
}

/// Queues a test, and waits for its one attempt.
async fn send_test(api: &Api, deliveries: &str) -> Result<Delivery> {
    let mut delivery: Delivery = api.post(deliveries, &()).await?;
    while delivery.next_attempt_at.is_some() {
        tokio::time::sleep(Duration::from_millis(200)).await;
        let page: Page<Delivery> = api.get(deliveries).await?;
        let found = page.items.into_iter().find(|other| other.id == delivery.id);
        delivery = found.context("the test is no longer among the latest deliveries")?;
    }
    Ok(delivery)
}

fn state(delivery: &Delivery) -> String {
    match (&delivery.error, delivery.next_attempt_at) {
        (None, None) => "delivered".to_owned(),
        (None, Some(_)) => "on its way".to_owned(),
        (Some(error), None) => format!("given up: {error}"),
        (Some(error), Some(next)) => format!("tried again at {}: {error}", time(next)),
    }
}
