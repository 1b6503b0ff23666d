//! Reads a price list from YAML or JSON.

use shared_models::Prices;

pub fn read(text: &str) -> anyhow::Result<Prices> {
    serde_saphyr::from_str(text).map_err(|fault| anyhow::anyhow!("{fault}"))
}
