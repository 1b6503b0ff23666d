//! Reads a price list from YAML or JSON, and says in a user's words what is wrong with one.

use anyhow::{Error, Result, anyhow};
use shared_models::{Diagnostic, FlavorPrice, Prices, Rates};
use template::document::{Keys, Node, load};

pub fn read(file: &str, bytes: &[u8]) -> Result<Prices> {
    let located = |fault: &Diagnostic| anyhow!("{file}:{}:{}: {}", fault.line, fault.column, fault.message);
    let loaded = load(file, bytes, Keys::AsWritten).map_err(|fault| located(&fault))?;
    if let Some(repeat) = loaded.repeated_keys.first() {
        return Err(located(&repeat.warning()));
    }
    prices(&loaded.root).map_err(|fault| anyhow!("{fault}{}", odd_space(bytes)))
}

/// Text from a web page or a word processor has spaces that look like any other, and that YAML takes for letters.
fn odd_space(bytes: &[u8]) -> String {
    let text = user_text::decode(bytes).unwrap_or_default();
    let line = text.lines().position(|line| line.contains(|it: char| it.is_whitespace() && !it.is_ascii()));
    line.map(|line| format!("; line {} has a no-break space, so type a plain space there", line + 1))
        .unwrap_or_default()
}

fn fault(node: &Node, message: &str) -> Error {
    anyhow!("{}:{}:{}: {message}", node.at.file, node.at.line, node.at.column)
}

/// The entries of a map. With `known` keys, any other is refused.
fn entries<'n>(node: &'n Node, what: &str, known: &[&str]) -> Result<Vec<(&'n str, &'n Node)>> {
    if node.as_map().is_none() && !node.is_null() {
        return Err(fault(node, &format!("{what} must be a map of names to values, not {}", node.describe())));
    }
    if let Some((key, entry)) = node.entries().find(|(key, _)| !known.is_empty() && !known.contains(key)) {
        return Err(fault(&entry.key, &format!("{what} has no `{key}`; it takes {}", known.join(", "))));
    }
    Ok(node.entries().map(|(key, entry)| (key, &entry.value)).collect())
}

/// A number as it is written, in quotes or not.
fn number(node: &Node, key: &str) -> Result<f64> {
    let written =
        node.written().ok_or_else(|| fault(node, &format!("`{key}` must be a number, not {}", node.describe())))?;
    let number = written.trim().replace('_', "").parse::<f64>().ok().filter(|number| number.is_finite());
    number.ok_or_else(|| fault(node, &format!("`{key}` must be a number such as 0.25, with no unit, not `{written}`")))
}

fn prices(root: &Node) -> Result<Prices> {
    let mut prices = Prices::default();
    let keys = ["currency", "billingSeconds", "bootSeconds", "bandwidthBytesPerSecond", "flavors", "rates"];
    for (key, value) in entries(root, "a price list", &keys)? {
        match key {
            "currency" => prices.currency = value.written().unwrap_or_default().trim().to_owned(),
            "billingSeconds" => prices.billing_seconds = number(value, key)?,
            "bootSeconds" => prices.boot_seconds = number(value, key)?,
            "bandwidthBytesPerSecond" => prices.bandwidth_bytes_per_second = number(value, key)?,
            "rates" => prices.rates = rates(value)?,
            _ => {
                for (name, entry) in entries(value, "`flavors`", &[])? {
                    prices.flavors.insert(name.to_owned(), flavor(entry, name)?);
                }
            }
        }
    }
    if prices.currency.is_empty() {
        return Err(fault(root.get("currency").unwrap_or(root), "`currency` needs a name, such as EUR or credits"));
    }
    Ok(prices)
}

fn rates(node: &Node) -> Result<Rates> {
    let mut rates = Rates::default();
    for (key, value) in entries(node, "`rates`", &["core", "ramGib", "diskGib", "volumeGib", "floatingIp"])? {
        let rate = match key {
            "core" => &mut rates.core,
            "ramGib" => &mut rates.ram_gib,
            "diskGib" => &mut rates.disk_gib,
            "volumeGib" => &mut rates.volume_gib,
            _ => &mut rates.floating_ip,
        };
        *rate = number(value, key)?;
    }
    Ok(rates)
}

fn flavor(node: &Node, name: &str) -> Result<FlavorPrice> {
    entries(node, &format!("the flavor `{name}`"), &["price", "speed"])?;
    let figure = |key| node.get(key).filter(|value| !value.is_null()).map(|value| number(value, key)).transpose();
    Ok(FlavorPrice { price: figure("price")?, speed: figure("speed")? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn yaml_json_and_quoted_numbers_give_the_same_list() {
        let yaml =
            "currency: NO\nbandwidthBytesPerSecond: 1e9\nrates: {core: '0.01'}\nflavors:\n  1.10: {price: 010}\n";
        let json = r#"{"currency": "NO", "bandwidthBytesPerSecond": 1000000000, "rates": {"core": 0.01},
            "flavors": {"1.10": {"price": 10.0, "speed": null}}}"#;
        let expected: Prices = serde_json::from_str(json).unwrap();
        assert_eq!(read("p", yaml.as_bytes()).unwrap(), expected);
        assert_eq!(read("p", json.as_bytes()).unwrap(), expected);
    }

    #[test]
    fn a_mistake_is_named_with_its_place() {
        for (text, words) in [
            ("currency:\nrates: {core: 1}", "`currency` needs a name"),
            ("", "`currency` needs a name"),
            ("currency:\u{a0}EUR\nrates: {core: 1}", "line 1 has a no-break space"),
            ("currency: EUR\nrates: {core:\u{a0}1}", "line 2 has a no-break space"),
            ("currency: EUR\nrates: {cores: 1}", "p:2:9: `rates` has no `cores`"),
            ("currency: EUR\nrates:\n  core: 0,01", "p:3:9: `core` must be a number such as 0.25"),
            ("currency: EUR\nflavors: {a: {price: .nan}}", "`price` must be a number"),
            ("currency: EUR\nflavors: {a: 2}", "the flavor `a` must be a map"),
            ("currency: EUR\nflavors: {a: {price: 1}, a: {price: 2}}", "p:2:26"),
        ] {
            let message = read("p", text.as_bytes()).unwrap_err().to_string();
            assert!(message.contains(words), "{text}: {message}");
        }
    }
}
