//! `runnel cloud check`.

use std::process::ExitCode;

use anyhow::Result;
use shared_models::{CloudCheck, CloudFinding, CloudFindingStatus};

use crate::{
    api::Api,
    commands::objects::CLOUDS,
    context::Context,
    output::{table, word},
    view,
};

/// Prints the findings, and fails if a plain machine could not be made.
pub async fn run(context: &Context, api: &Api, name: &str) -> Result<ExitCode> {
    let check: CloudCheck = api.get(&format!("{}/check", CLOUDS.address(api, name).await?)).await?;
    context.print(&check, || describe(&check, name))?;
    Ok(if check.usable { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe(check: &CloudCheck, name: &str) -> String {
    let row = |finding: &CloudFinding| {
        let option = finding.setting.as_deref().map(|setting| format!(" ({})", option(setting))).unwrap_or_default();
        [word(&finding.status), finding.topic.clone(), format!("{}{option}", finding.message)]
    };
    let mut verdict = format!("Machines {} be made on {name}.", if check.usable { "can" } else { "cannot" });
    if check.findings.iter().any(|finding| finding.status != CloudFindingStatus::Ok && finding.setting.is_some()) {
        verdict += &format!(" The options in brackets are those of `runnel cloud set {name}`.");
    }
    view::paragraphs([table(&[], check.findings.iter().map(row)), verdict])
}

/// The option of `cloud set` for a site setting.
fn option(setting: &str) -> String {
    match setting {
        "systems" => "--system".to_owned(),
        "flavorAliases" => "--flavor-alias".to_owned(),
        _ => setting.chars().fold("--".to_owned(), |mut option, letter| {
            option.extend(letter.is_uppercase().then_some('-'));
            option.extend(letter.to_lowercase());
            option
        }),
    }
}
