//! GPUs: which a flavor has, and whether they are what a machine asks for.

use shared_models::{Catalog, Flavor, Gpus, matches_pattern};
use topology::GpuNeed;

use super::site::count;

/// Lets the site setting `gpuFlavors` override what the extra specs say. Of two patterns, the longer counts.
pub fn apply_settings(catalog: &mut Catalog) {
    for flavor in &mut catalog.flavors {
        let entries = catalog.site.gpu_flavors.iter().filter(|(pattern, _)| matches_pattern(pattern, &flavor.name));
        if let Some((_, gpus)) = entries.max_by_key(|(pattern, _)| (**pattern == flavor.name, pattern.len())) {
            flavor.gpus = Some(gpus.clone()).filter(|gpus| gpus.count > 0);
        }
    }
}

/// What a flavor's GPUs lack.
pub fn shortcoming(flavor: &Flavor, need: &GpuNeed) -> Option<&'static str> {
    let Some(gpus) = &flavor.gpus else { return Some("no GPU") };
    // Many sites say which model it is only in the flavor's name.
    let description = [gpus.vendor.as_ref(), gpus.model.as_ref(), Some(&flavor.name)].into_iter().flatten();
    let description = description.fold(String::new(), |text, part| text + " " + &part.to_lowercase());
    let vendors = need.vendor.as_deref().and_then(vendor_in).zip(vendor_in(&description));
    if gpus.count < need.count {
        Some("too few GPUs")
    } else if vendors.is_some_and(|(wanted, found)| wanted != found) {
        Some("GPUs of another vendor")
    } else if need.model.as_deref().is_some_and(|model| !is_model(&description, model)) {
        Some("GPUs of another model")
    } else {
        None
    }
}

/// The vendor that a text names, or whose products it names.
fn vendor_in(text: &str) -> Option<&'static str> {
    const WORDS: [(&str, &str); 3] = [
        ("nvidia", "nvidia tesla geforce quadro rtx gtx p100 v100 t4 a10 a30 a40 a100 l4 l40 h100 h200 b200"),
        ("amd", "amd radeon instinct mi50 mi100 mi210 mi250 mi300"),
        ("intel", "intel gaudi"),
    ];
    let text = text.to_lowercase();
    WORDS.iter().find(|(_, words)| words.split(' ').any(|word| has_word(&text, word))).map(|(vendor, _)| *vendor)
}

/// Whether a description names a model. `Tesla V100` is named by `v100`: the words with digits say which it is.
fn is_model(description: &str, model: &str) -> bool {
    let model = model.to_lowercase();
    let mut words =
        Vec::from_iter(model.split(|character: char| !character.is_alphanumeric()).filter(|w| !w.is_empty()));
    let has_digit = |word: &&str| word.contains(|character: char| character.is_ascii_digit());
    if words.iter().any(has_digit) {
        words.retain(has_digit);
    }
    words.iter().all(|word| has_word(description, word))
}

/// Whether `word` stands in `text` as no part of a longer number: `a10` is not in `a100`.
fn has_word(text: &str, word: &str) -> bool {
    let is_digit = |character: char| character.is_ascii_digit();
    text.match_indices(word).any(|(at, _)| {
        let extends_before = word.starts_with(is_digit) && text[..at].ends_with(is_digit);
        let extends_after = word.ends_with(is_digit) && text[at + word.len()..].starts_with(is_digit);
        !extends_before && !extends_after
    })
}

/// `2 GPUs (NVIDIA A100)`.
fn words(number: u32, vendor: Option<&str>, model: Option<&str>) -> String {
    let sort = Vec::from_iter(vendor.into_iter().chain(model)).join(" ");
    let number = count(number as usize, "GPU");
    if sort.is_empty() { number } else { format!("{number} ({sort})") }
}

pub fn describe(gpus: &Gpus) -> String {
    words(gpus.count, gpus.vendor.as_deref(), gpus.model.as_deref())
}

pub fn describe_need(need: &GpuNeed) -> String {
    words(need.count, need.vendor.as_deref(), need.model.as_deref())
}
