//! Taking a stack over from Heat.

mod files;

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use client::provisioner::PROVISIONS;
use client::{Client, gateway};
use serde_json::{Map, Value};
use shared_models::{Import, ImportPreview, ImportRequest};

use crate::api::{Api, Refusal};
use crate::context::Context;
use crate::{arguments, output, progress, view};

#[derive(clap::Subcommand)]
pub enum ImportCommand {
    /// Take a live stack over from Heat
    Import(ImportOptions),
}

#[derive(clap::Args)]
pub struct ImportOptions {
    /// The name to give the provision
    name: String,
    /// The stack's name or id
    #[arg(long, value_name = "STACK")]
    heat_stack: String,
    /// The stored cloud whose Heat has the stack
    #[arg(long)]
    cloud: String,
    /// Then make Heat let go. Until it has, the provision refuses changes
    #[arg(long)]
    release: bool,
    /// The value of a hidden parameter, which is otherwise asked for
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = arguments::pair)]
    parameters: Vec<(String, String)>,
    /// Read the values of hidden parameters from a JSON or YAML map
    #[arg(long = "params", value_name = "FILE")]
    parameter_files: Vec<PathBuf>,
    /// Also change in place what differs from the template, where that loses no data
    #[arg(long)]
    allow_changes: bool,
    /// Write the stack's template, files and environment into this folder
    #[arg(long, value_name = "FOLDER")]
    write: Option<PathBuf>,
    /// Only show what would be adopted
    #[arg(long, conflicts_with = "release")]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

impl ImportCommand {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let (Self::Import(options), api) = (self, context.api()?);
        let mut request = options.request()?;
        let found = options.survey(&api, &mut request).await?;
        let shown = found.preview.as_ref().map(view::changes::preview).unwrap_or_default();
        if options.dry_run {
            return context.print(&found, || shown);
        }
        let stack = &found.stack.name;
        output::note(shown);
        if options.release && !found.nested_stacks.is_empty() {
            let nested = output::count(found.nested_stacks.len(), "nested stack");
            output::note(format_args!("Unless it allows abandoning, Heat will keep {nested}, never to be deleted."));
        }
        let question = if options.release { "Import it, and remove it from Heat?" } else { "Import it?" };
        output::confirm_unless(options.yes, &format!("The stack is {stack}. {question}"))?;
        request.preview_id = found.preview.map(|preview| preview.object.id);
        let import: Import = progress::result(&api, api.call(gateway::import(&request)).await?).await?;
        let provision = api.call(PROVISIONS.get(import.provision_id)).await?;
        if !import.released {
            output::note(format_args!("Heat still owns {stack}, so change it nowhere until you have added --release."));
        }
        context.print(&import, || view::provision::summary(&provision))
    }
}

impl ImportOptions {
    fn request(&self) -> Result<ImportRequest> {
        let mut parameters = Map::new();
        for file in &self.parameter_files {
            let read = template::parse_parameters(&file.to_string_lossy(), &output::read_bytes(file)?);
            let refusal = |fault| Refusal::in_files(format!("{} is not a parameter file", file.display()), fault);
            parameters.extend(read.map_err(refusal)?);
        }
        parameters.extend(self.parameters.iter().map(|(name, text)| (name.clone(), Value::from(&**text))));
        Ok(ImportRequest {
            name: self.name.clone(),
            cloud: self.cloud.clone(),
            stack: self.heat_stack.clone(),
            parameters,
            allow_changes: self.allow_changes,
            release: self.release,
            preview_id: None,
        })
    }

    /// Previews the import, asking for what is hidden, and fails if anything stands in its way.
    async fn survey(&self, api: &Api, request: &mut ImportRequest) -> Result<ImportPreview> {
        let mut found = api.call(gateway::preview_import(request)).await?;
        // The files come first: they are what it takes to mend a stack that cannot be imported.
        match (&self.write, &found.template) {
            (Some(folder), Some(template)) => output::note(files::write(template, folder)?),
            (Some(_), None) => bail!("there are no files to write: a release has changed the stack's template already"),
            (None, _) => {}
        }
        if found.obstacles.is_empty() && !found.missing_parameters.is_empty() {
            if !io::stdin().is_terminal() {
                let names = found.missing_parameters.join(", ");
                bail!("Heat hides the values of these parameters, so give them with --param or --params: {names}");
            }
            for name in &found.missing_parameters {
                let value = rpassword::prompt_password(format!("Enter the hidden parameter {name}: "))?;
                request.parameters.insert(name.clone(), value.into());
            }
            found = api.call(gateway::preview_import(request)).await?;
        }
        found.warnings.iter().for_each(output::warn);
        if !found.obstacles.is_empty() {
            found.preview.iter().for_each(|preview| output::note(view::changes::list(&preview.changes)));
            let (stack, each) = (&found.stack.name, found.obstacles.join("\n  "));
            let mut problem = Refusal::new(format!("{stack} cannot be imported, and nothing was changed:\n  {each}"));
            problem.document.extensions.insert("obstacles".into(), found.obstacles.into());
            bail!(problem);
        }
        Ok(found)
    }
}
