//! The variables of a playbook, a script or a Compose file.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::Result;
use serde_json::{Map, Value};

use crate::{api::Refusal, arguments, output};

type Values = Map<String, Value>;
type Texts = BTreeMap<String, String>;

#[derive(clap::Args)]
#[group(requires = "what", conflicts_with_all = ["kubernetes", "lifecycle"])]
pub struct Variables {
    /// Set a variable to a text
    #[arg(long = "var", short = 'e', value_name = "NAME=VALUE", value_parser = arguments::pair)]
    pairs: Vec<(String, String)>,
    /// Set variables from a JSON or YAML map
    #[arg(long = "vars", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Set a variable that is never shown. Without a value, it is taken from the environment, or asked for
    #[arg(long = "secret", value_name = "NAME[=VALUE]")]
    secrets: Vec<String>,
    /// Set such variables from a JSON or YAML map
    #[arg(long = "secrets", value_name = "FILE")]
    secret_files: Vec<PathBuf>,
}

impl Variables {
    /// The plain ones and the secret ones.
    pub fn read(&self) -> Result<(Values, Values)> {
        let (mut plain, mut secret) = (read_files(&self.files)?, read_files(&self.secret_files)?);
        plain.extend(self.pairs.iter().map(|(name, value)| (name.clone(), value.as_str().into())));
        for given in &self.secrets {
            let (name, value) = match given.split_once('=') {
                Some((name, value)) => (name, value.to_owned()),
                None => (given.as_str(), std::env::var(given).or_else(|_| output::ask_secret(given))?),
            };
            secret.insert(name.to_owned(), value.into());
        }
        Ok((plain, secret))
    }

    /// The same for an environment, in which whatever is not text is JSON.
    pub fn as_text(&self) -> Result<(Texts, Texts)> {
        let text = |value: Value| if value.is_null() { String::new() } else { output::word(&value) };
        let texts = |values: Values| values.into_iter().map(|(name, value)| (name, text(value))).collect();
        self.read().map(|(plain, secret)| (texts(plain), texts(secret)))
    }
}

fn read_files(files: &[PathBuf]) -> Result<Values> {
    let mut values = Map::new();
    for file in files {
        let read = template::parse_parameters(&file.to_string_lossy(), &output::read_bytes(file)?);
        values.extend(
            read.map_err(|fault| Refusal::in_files(format!("{} is not a map of variables", file.display()), fault))?,
        );
    }
    Ok(values)
}
