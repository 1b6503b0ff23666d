//! The options of a preview: what to take over, and what to replace.

use anyhow::Result;
use shared_models::{PlanId, Preview, PreviewRequest};

use super::setup::SetupOptions;
use crate::{api::Api, arguments, output};

/// Existing resources to take over or to replace.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Adoptions {
    /// Take over an existing resource instead of creating one
    #[arg(long = "adopt", value_name = "PATH=ID", value_parser = arguments::pair)]
    pub resources: Vec<(String, String)>,
    /// Read an adopted random string's value, or a generated key's private half, from a file
    #[arg(long = "adopt-secret", value_name = "PATH=FILE", value_parser = arguments::pair)]
    secrets: Vec<(String, String)>,
    /// Also adopt what carries the marker of another installation of Runnel
    #[arg(long)]
    take_over: bool,
    /// Replace a resource, or all of a group or a nested template, although it is as declared
    #[arg(long, value_name = "PATH")]
    replace: Vec<String>,
}

impl Adoptions {
    /// Holds a plan against the live cloud, and prints the warnings.
    pub async fn preview(&self, api: &Api, plan_id: PlanId, setup: &SetupOptions) -> Result<Preview> {
        let mut request = PreviewRequest {
            take_over: self.take_over,
            replace: self.replace.clone(),
            script_id: setup.script_id(api).await?,
            key_pair_ids: setup.key_pair_ids(api).await?,
            ..PreviewRequest::new(plan_id)
        };
        request.adopt.extend(self.resources.iter().cloned());
        for (path, file) in &self.secrets {
            let secret = output::read_text(file)?.trim_end_matches(['\r', '\n']).to_owned();
            request.adopt_secrets.insert(path.clone(), secret);
        }
        let preview: Preview = api.post("/v1/previews", &request).await?;
        preview.warnings.iter().for_each(output::warn);
        Ok(preview)
    }
}
