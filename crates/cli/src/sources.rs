//! Gathers a template and every file that it needs, since the server reads none itself.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use shared_models::{Diagnostic, TemplateBundle};
use template::{Bundle, Options, Reading, limits};

use crate::{api::Refusal, arguments, fetch::Fetcher, output};

/// The options of every command that reads a template.
#[derive(Debug, Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Template options")]
pub struct TemplateOptions {
    /// Set a parameter; it overrides --params and --env
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = arguments::pair)]
    parameters: Vec<(String, String)>,
    /// Read parameters from a JSON or YAML map; a later file overrides an earlier one
    #[arg(long = "params", value_name = "FILE")]
    parameter_files: Vec<PathBuf>,
    /// Use a Heat environment; a later one overrides an earlier one
    #[arg(long = "env", value_name = "FILE")]
    environments: Vec<PathBuf>,
    /// Merge a TOSCA add-on into the template; a later one overrides an earlier one
    #[arg(long = "add-on", value_name = "FILE")]
    add_ons: Vec<PathBuf>,
    /// Supply a file that the template names by a URL, or by a path where it is not. `PREFIX/=FOLDER/` supplies all
    /// under a prefix
    #[arg(long = "file", value_name = "URL=PATH", value_parser = arguments::pair_from_end)]
    files: Vec<(String, String)>,
    /// Download the files that the template names by HTTPS URLs, and its roles from Ansible Galaxy
    #[arg(long)]
    fetch: bool,
}

/// A template with its files. They are named from the template's folder, so that a plan is the same wherever the
/// command is run.
pub struct Sources {
    pub bundle: Bundle,
    pub options: Options,
    /// The template's folder as the user wrote it.
    folder: PathBuf,
    /// Prefixes of names, each with the folder that stands for it.
    prefixes: Vec<(String, PathBuf)>,
    /// Present under `--fetch`.
    fetcher: Option<Fetcher>,
    /// What has been downloaded from Ansible Galaxy.
    from_galaxy: BTreeSet<template::GalaxyItem>,
}

impl TemplateOptions {
    /// Reads the template at `path`, for the provision `name`, and whatever it names.
    pub fn gather(&self, path: &Path, name: Option<&str>) -> Result<Sources> {
        let mut sources = self.open(path, name)?;
        sources.read(&Options { partial: true, ..sources.options.clone() })?;
        Ok(sources)
    }

    /// Reads the template at `path` and the files that these options name, but not yet those that it names.
    pub fn open(&self, path: &Path, name: Option<&str>) -> Result<Sources> {
        let entry = path.file_name().with_context(|| format!("{} is not a file", path.display()))?;
        let mut sources = Sources {
            bundle: Bundle::new(entry.to_string_lossy(), output::read_bytes(path)?),
            options: Options::default(),
            folder: path.parent().unwrap_or(Path::new("")).to_owned(),
            prefixes: Vec::new(),
            fetcher: self.fetch.then(Fetcher::new).transpose()?,
            from_galaxy: BTreeSet::new(),
        };
        if let Some(name) = name {
            name.clone_into(&mut sources.options.name);
        }
        for file in &self.parameter_files {
            let read = template::parse_parameters(&file.to_string_lossy(), &output::read_bytes(file)?);
            let parameters =
                read.map_err(|fault| Refusal::in_files(format!("{} is not a parameter file", file.display()), fault));
            sources.options.parameters.extend(parameters?);
        }
        sources
            .options
            .parameters
            .extend(self.parameters.iter().map(|(name, text)| (name.clone(), Value::from(&**text))));
        for file in &self.environments {
            let name = sources.name_of(file)?;
            sources.bundle.files.insert(name.clone(), output::read_bytes(file)?);
            sources.options.environments.push(name);
        }
        for file in &self.add_ons {
            let name = sources.name_of(file)?;
            sources.bundle.files.insert(name.clone(), output::read_bytes(file)?);
            sources.options.add_ons.push(name);
        }
        for (name, file) in &self.files {
            let (resolved, is_folder) = (template::resolve("", name), Path::new(file).is_dir());
            if name.ends_with('/') {
                ensure!(is_folder, "--file {name}={file}: a prefix needs a folder, and {file} is not one");
                sources.prefixes.push((format!("{}/", resolved.trim_end_matches('/')), file.into()));
            } else {
                ensure!(!is_folder, "--file {name}={file}: {file} is a folder, so end the prefix with `/`");
                sources.bundle.files.insert(resolved, output::read_bytes(file)?);
            }
        }

        Ok(sources)
    }
}

impl Sources {
    fn name_of(&self, file: &Path) -> Result<String> {
        let absolute = |path: &Path| anyhow::Ok(template::resolve("", &std::path::absolute(path)?.to_string_lossy()));
        let (file, folder) = (absolute(file)?, absolute(&self.folder.join("."))?);
        Ok(Path::new(&file).strip_prefix(folder).map_or(file.clone(), |inside| inside.to_string_lossy().into_owned()))
    }

    /// Reads the template, adding the files that it names. Those can name further ones, so this goes on until a reading
    /// asks for nothing that is there to be had.
    pub fn read(&mut self, options: &Options) -> Result<Reading> {
        loop {
            let before = self.bundle.files.len();
            let reading = template::read(&self.bundle, options);
            for name in &reading.missing_files {
                if let Some(content) = self.find(name)? {
                    self.bundle.files.insert(name.clone(), content);
                }
            }
            self.add_needed(&reading.needs)?;
            if self.bundle.files.len() == before {
                self.explain_missing(&reading);
                return Ok(reading);
            }
        }
    }

    fn add_needed(&mut self, needs: &template::Needs) -> Result<()> {
        for name in &needs.folders {
            let Some(path) = self.path_of(name).filter(|path| path.is_dir()) else { continue };
            let before = self.bundle.files.len();
            crate::needs::add_folder(&mut self.bundle.files, name, &path)?;
            if self.bundle.files.len() > before {
                self.note_if_outside(name, &path)?;
            }
        }
        // A role can be installed under another name than the template expects, and would then be asked for again.
        if self.fetcher.is_some() && !needs.galaxy.is_subset(&self.from_galaxy) {
            crate::needs::add_from_galaxy(&mut self.bundle.files, &(&needs.galaxy - &self.from_galaxy))?;
            self.from_galaxy.extend(needs.galaxy.iter().cloned());
        }
        Ok(())
    }

    /// The content of a file that the template names, from this machine or, under `--fetch`, from its URL.
    fn find(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let files = &self.bundle.files;
        let room = limits::BUNDLE_BYTES.saturating_sub(files.values().map(Vec::len).sum());
        let path = match (self.path_of(name), &self.fetcher) {
            (Some(path), _) if path.is_file() => path,
            (None, Some(fetcher)) if self.prefix_of(name).is_none() && !name.starts_with("file:") => {
                ensure!(files.len() < limits::FILES, "the template has more than {} files", limits::FILES);
                return fetcher.download(name, room).map(Some);
            }
            _ => return Ok(None),
        };
        if path.metadata()?.len() > room as u64 {
            bail!("with {}, the template's files exceed {} MiB", path.display(), limits::BUNDLE_BYTES >> 20);
        }
        self.note_if_outside(name, &path)?;
        output::read_bytes(path).map(Some)
    }

    /// Someone else's template could name a private file, which would then be sent along.
    fn note_if_outside(&self, name: &str, path: &Path) -> Result<()> {
        let is_url = name.starts_with("file:");
        let is_outside = is_url || name.starts_with('/') || name.split('/').next() == Some("..");
        if !is_outside || self.prefix_of(name).is_some() {
            return Ok(());
        }
        // Whoever chose the template has not seen a downloaded file, which can reach this machine only by such a URL.
        let has_downloads = self.fetcher.is_some() && self.bundle.files.keys().any(|it| self.path_of(it).is_none());
        ensure!(
            !(is_url && has_downloads),
            "with downloaded files, a local one is not read by its URL; supply {} with --file URL=PATH",
            output::printable(name)
        );
        output::note(format_args!("note: the template reads {}, outside its folder", path.display()));
        Ok(())
    }

    /// Says where each file under a prefix was looked for in vain.
    fn explain_missing(&self, reading: &Reading) {
        for name in reading.missing_files.iter().filter(|name| self.prefix_of(name).is_some()) {
            let reason = match self.path_of(name) {
                Some(path) if path.exists() => continue,
                Some(path) => format!("stands for {}, which does not exist", path.display()),
                None => "leads out of the folder that --file gives for it".to_owned(),
            };
            output::note(output::printable(&format!("note: {name} {reason}")));
        }
    }

    /// The longest prefix of a name that `--file` maps; of two equal ones, the later.
    fn prefix_of(&self, name: &str) -> Option<&(String, PathBuf)> {
        self.prefixes.iter().filter(|(prefix, _)| name.starts_with(prefix)).max_by_key(|(prefix, _)| prefix.len())
    }

    /// Where a file of the bundle is on this machine; nowhere, if it is named by a remote URL that is not mapped.
    fn path_of(&self, name: &str) -> Option<PathBuf> {
        if let Some((prefix, folder)) = self.prefix_of(name) {
            let rest = &name[prefix.len()..];
            let inside = match name.contains("://") {
                true => PathBuf::from(&*percent_decode_str(rest.split(['?', '#']).next()?).decode_utf8().ok()?),
                false => PathBuf::from(rest),
            };
            let stays = inside.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
            return stays.then(|| folder.join(inside));
        }
        if name.contains("://") {
            return url::Url::parse(name).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok();
        }
        Some(self.folder.join(name))
    }

    fn shown_name(&self, name: &str) -> String {
        let path = self.path_of(name).filter(|_| self.bundle.files.contains_key(name));
        path.map_or_else(|| name.to_owned(), |path| path.to_string_lossy().into_owned())
    }

    /// Renames each diagnostic's file to its path from the working folder, where an editor can open it.
    pub fn localise(&self, diagnostics: &mut [Diagnostic]) {
        for diagnostic in diagnostics {
            diagnostic.file = self.shown_name(&diagnostic.file);
        }
    }

    /// Prints diagnostics with their source lines on standard error.
    pub fn report(&self, diagnostics: &[Diagnostic]) {
        if diagnostics.is_empty() {
            return;
        }
        let mut diagnostics = diagnostics.to_vec();
        self.localise(&mut diagnostics);
        let files = self.bundle.files.iter().map(|(name, content)| (self.shown_name(name), content.clone())).collect();
        let bundle = Bundle { entry: self.shown_name(&self.bundle.entry), files };
        // There is nowhere left to report that this failed.
        let _ = io::stderr().write_all(template::render(&diagnostics, &bundle, output::colour()).as_bytes());
    }

    /// Prints the diagnostics of a server's refusal with their source lines, and passes the refusal on.
    pub fn explain(&self, mut error: anyhow::Error) -> anyhow::Error {
        if let Some(problem) = error.downcast_mut::<Refusal>().filter(|problem| !problem.diagnostics.is_empty()) {
            self.report(&problem.diagnostics);
            self.localise(&mut problem.diagnostics);
            problem.diagnostics_shown = true;
        }
        error
    }

    /// The files as the API takes them.
    pub fn for_upload(&self) -> TemplateBundle {
        let (entry, environments) = (self.bundle.entry.clone(), self.options.environments.clone());
        let mut upload =
            TemplateBundle { entry, environments, add_ons: self.options.add_ons.clone(), ..TemplateBundle::default() };
        for (name, content) in &self.bundle.files {
            match str::from_utf8(content).ok().filter(|text| !text.contains('\0')) {
                Some(text) => upload.files.insert(name.clone(), text.to_owned()),
                None => upload.binary_files.insert(name.clone(), STANDARD.encode(content)),
            };
        }
        upload
    }
}
