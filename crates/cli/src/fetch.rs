//! Downloads the files that a template names by URL. Only the command line does, and only under `--fetch`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::{Client, redirect::Policy};
use template::limits;

use crate::output;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// For one file, however slowly its server sends it.
const TIMEOUT: Duration = Duration::from_secs(300);
const REDIRECTS: usize = 5;

pub struct Fetcher(Client);

impl Fetcher {
    pub fn new() -> Result<Self> {
        let client = Client::builder()
            .user_agent(concat!("runnel/", env!("CARGO_PKG_VERSION")))
            .https_only(true)
            .redirect(Policy::limited(REDIRECTS))
            .referer(false)
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(TIMEOUT);
        Ok(Self(client.build().context("cannot set up HTTPS")?))
    }

    /// The content at a URL, which may have at most `room` bytes.
    pub fn download(&self, url: &str, room: usize) -> Result<Vec<u8>> {
        let shown = output::printable(url);
        let is_https = url::Url::parse(url).is_ok_and(|url| url.scheme() == "https");
        ensure!(is_https, "--fetch downloads only over HTTPS; supply {shown} with --file URL=PATH");
        output::note(format_args!("downloading {shown}"));
        // Templates are read in plain functions, which the commands call from the runtime's main thread.
        let content = tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(self.get(url, room)));
        content.with_context(|| format!("cannot download {shown}"))
    }

    async fn get(&self, url: &str, room: usize) -> Result<Vec<u8>> {
        let mut response = self.0.get(url).send().await.map_err(reqwest::Error::without_url)?;
        ensure!(response.status() == 200, "the server answers {}", response.status());
        let too_large = || format!("with it, the template's files exceed {} MiB", limits::BUNDLE_BYTES >> 20);
        ensure!(response.content_length().is_none_or(|length| length <= room as u64), too_large());
        // It is drawn only on a terminal, and is cleared when it is dropped.
        let bar = match response.content_length() {
            Some(length) => {
                ProgressBar::new(length).with_style(ProgressStyle::with_template("{bar:40} {bytes}/{total_bytes}")?)
            }
            None => ProgressBar::no_length().with_style(ProgressStyle::with_template("{spinner} {bytes}")?),
        };
        let mut content = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
            ensure!(content.len() + chunk.len() <= room, too_large());
            content.extend_from_slice(&chunk);
            bar.inc(chunk.len() as u64);
        }
        Ok(content)
    }
}
