//! The options by which a user consents to losing data.

use anyhow::{Result, bail};
use shared_models::{Change, Consent};

/// What may be lost.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct ConsentOptions {
    /// Allow changes that lose data: all of them, or only those of these paths (`group/` is all below `group`)
    #[arg(long, value_name = "PATH,...", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    allow_data_loss: Option<Vec<String>>,
    /// Delete machines although their software could not be stopped, or they could not leave their cluster
    #[arg(long)]
    pub ignore_drain_failure: bool,
}

impl ConsentOptions {
    /// What `--allow-data-loss` consents to, if it was given.
    pub fn given(&self) -> Option<Consent> {
        let paths = self.allow_data_loss.clone()?;
        Some(Consent { paths: Some(paths).filter(|paths| !paths.is_empty()), objects: None })
    }

    /// Consent to exactly the objects that these changes lose, unless the options do not allow them all.
    pub fn to(&self, changes: &[Change]) -> Result<Consent> {
        let given = self.given();
        let unallowed = shared_models::losses(changes).filter(|loss| !given.as_ref().is_some_and(|it| it.allows(loss)));
        let mut paths: Vec<_> = unallowed.map(|loss| loss.path.as_str()).collect();
        paths.dedup();
        if !paths.is_empty() {
            bail!("nothing was changed: {} would lose data; allow that with --allow-data-loss", paths.join(", "));
        }
        Ok(Consent::to(shared_models::losses(changes)))
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Command {
        name: String,
        #[command(flatten)]
        consent: ConsentOptions,
    }

    #[test]
    fn the_flag_takes_paths_only_after_an_equals_sign() {
        let given = |flag: &str| Command::parse_from(["runnel", flag, "shop"]).consent.given().map(|it| it.paths);
        assert_eq!(given("--ignore-drain-failure"), None);
        assert_eq!(given("--allow-data-loss"), Some(None));
        assert_eq!(given("--allow-data-loss=a,b/"), Some(Some(vec!["a".into(), "b/".into()])));
        // A script's variable that turns out empty must not widen the consent to everything.
        assert_eq!(given("--allow-data-loss="), Some(Some(vec![String::new()])));
    }
}
