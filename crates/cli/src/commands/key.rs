//! `runnel key`: stored SSH key pairs.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use shared_models::{Key, KeyPair, KeyPairRequest};

use super::objects::KEY_PAIRS;
use crate::{context::Context, output};

/// Store, generate and read SSH key pairs
#[derive(clap::Subcommand)]
pub enum KeyCommand {
    /// Store a key pair, or generate one if no file is given
    Add {
        name: String,
        /// A public key, to install on machines
        #[arg(long, value_name = "FILE")]
        public: Option<PathBuf>,
        /// A private key without a passphrase, if Runnel is to log in with it
        #[arg(long, value_name = "FILE")]
        private: Option<PathBuf>,
    },
    /// List the key pairs
    List,
    /// Print a pair's public key
    Show { name: String },
    /// Print a pair's private key; the server logs this
    Private { name: String },
    /// Delete a key pair
    Delete { name: String },
}

impl KeyCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        match self {
            Self::Add { name, public, private } => {
                let public_key = public.map(output::read_text).transpose()?;
                let private_key = private.map(output::read_text).transpose()?;
                let pair: KeyPair = api
                    .post(KEY_PAIRS.path, &KeyPairRequest { name, public_key, private_key, ..Default::default() })
                    .await?;
                context.print(&pair, || format!("Stored the key pair {} ({}).", pair.name, pair.fingerprint))
            }
            Self::List => KEY_PAIRS.list(context, &api, &[]).await,
            Self::Show { name } => {
                let pair: KeyPair = KEY_PAIRS.find(&api, &name).await?;
                context.print(&pair, || pair.public_key.key.clone())
            }
            Self::Private { name } => {
                let key: Key = api.get(&format!("{}/private-key", KEY_PAIRS.address(&api, &name).await?)).await?;
                context.print(&key, || key.key.clone())
            }
            Self::Delete { name } => KEY_PAIRS.delete(context, &api, &name).await,
        }
    }
}
