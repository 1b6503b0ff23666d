//! `runnel script`: stored scripts.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use shared_models::{Script, ScriptRequest};

use super::objects::SCRIPTS;
use crate::{context::Context, output};

/// Store scripts to run on new machines
#[derive(clap::Subcommand)]
pub enum ScriptCommand {
    /// Store a script
    Add { name: String, file: PathBuf },
    /// List the scripts
    List,
    /// Print a script's text; the server logs this
    Show { name: String },
    /// Delete a script
    Delete { name: String },
}

impl ScriptCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let api = context.api()?;
        match self {
            Self::Add { name, file } => {
                let request = ScriptRequest { name, contents: output::read_text(file)? };
                let script: Script = api.post(SCRIPTS.path, &request).await?;
                context.print(&script, || format!("Stored the script {}.", script.name))
            }
            Self::List => SCRIPTS.list(context, &api, &[]).await,
            Self::Show { name } => {
                let script: Script = api.get(&format!("{}/source", SCRIPTS.address(&api, &name).await?)).await?;
                context.print(&script, || script.contents.clone().unwrap_or_default())
            }
            Self::Delete { name } => SCRIPTS.delete(context, &api, &name).await,
        }
    }
}
