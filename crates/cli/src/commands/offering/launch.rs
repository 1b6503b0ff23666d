//! `runnel launch`.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context as _, Result, ensure};
use serde_json::{Map, Value};
use shared_models::LaunchRequest;

use super::{find, launches, price};
use crate::{arguments, context::Context, output};

#[derive(clap::Args)]
pub struct Launch {
    /// As `runnel offering list` names it
    offering: String,
    /// Your public SSH key [default: the first of id_ed25519.pub, id_ecdsa.pub and id_rsa.pub in ~/.ssh]
    #[arg(long, value_name = "FILE", alias = "ssh-key", alias = "public-key")]
    key: Option<PathBuf>,
    #[command(flatten)]
    answers: Answers,
}

#[derive(clap::Args)]
pub struct Answers {
    /// Answer one of the offering's questions
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = arguments::pair)]
    parameters: Vec<(String, String)>,
}

impl Answers {
    pub fn into_map(self) -> Map<String, Value> {
        self.parameters.into_iter().map(|(name, value)| (name, value.into())).collect()
    }
}

impl Launch {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        let offering = find(context, &api, &self.offering).await?;
        let public_key = public_key(&self.key.map_or_else(usual_key, Ok)?)?;
        let request =
            LaunchRequest { offering_id: offering.object.id, public_key, parameters: self.answers.into_map() };
        let launch: shared_models::Launch = api.post("/v1/launches", &request).await?;
        output::note(format_args!("Launching {} ({}).", launch.name, price(offering.cost.as_ref())));
        launches::follow(context, &api, &launch).await
    }
}

fn usual_key() -> Result<PathBuf> {
    let folder = std::env::home_dir().unwrap_or_default().join(".ssh");
    let mut usual = ["id_ed25519.pub", "id_ecdsa.pub", "id_rsa.pub"].into_iter().map(|name| folder.join(name));
    usual
        .find(|path| path.exists())
        .context("you have no public key in ~/.ssh; make one with `ssh-keygen`, or name one with --key")
}

/// The key in a file. A private one is refused here, so that it never leaves this machine.
pub fn public_key(path: &Path) -> Result<String> {
    let text = output::read_text(path)?;
    ensure!(
        !text.contains("PRIVATE KEY") && !text.contains("Private-Lines"),
        "{} is a private key; give its public half, which ends in .pub",
        path.display()
    );
    Ok(text.trim().to_owned())
}
