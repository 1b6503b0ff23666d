//! A flavor's GPUs, from its extra specs.

use serde_json::Value;
use shared_models::Gpus;

/// Parts of the PCI aliases of other devices. An alias is the operator's own word, and most name a GPU's model.
const OTHER_DEVICES: &str = "nic sriov sr-iov vf pf eth net ib infiniband mlx connectx mellanox nvme ssd fpga alveo qat \
    usb audio hba";

pub fn of_flavor(extra_specs: &Value) -> Option<Gpus> {
    let specs = extra_specs.as_object().into_iter().flatten();
    let specs: Vec<_> = specs.filter_map(|(key, value)| Some((key.to_lowercase(), value.as_str()?))).collect();
    let spec = |name: &str| specs.iter().find(|(key, _)| key == name).map(|(_, value)| *value);
    let number = |text: &str| text.trim().parse::<f64>().ok().map(|number| number.ceil() as u32);

    let aliases = spec("pci_passthrough:alias").unwrap_or_default().split(',').filter_map(|request| {
        let (alias, count) = request.split_once(':')?;
        Some((alias.trim(), number(count)?)).filter(|(alias, _)| is_gpu(alias))
    });
    let (mut models, mut counts): (Vec<&str>, Vec<u32>) = aliases.unzip();
    for (key, value) in &specs {
        // A group of a request has a suffix: `resources1:VGPU`.
        match key.split_once(':') {
            Some((group, class)) if group.starts_with("resources") && class.contains("gpu") => {
                counts.extend(number(value).filter(|_| !class.contains("display")));
            }
            Some((group, name)) if group.starts_with("trait") && *value == "required" => {
                models.extend(name.strip_prefix("custom_"));
            }
            _ => {}
        }
    }
    let mut count = counts.into_iter().fold(0, u32::saturating_add);
    // The sites of the EGI federation describe their GPUs, and Cyborg's profiles only have a name.
    if spec("accelerator:type").is_some_and(|kind| kind.eq_ignore_ascii_case("gpu")) {
        count = spec("accelerator:number").and_then(number).unwrap_or(count.max(1));
    } else if let Some(profile) = spec("accel:device_profile").filter(|profile| count == 0 && is_gpu(profile)) {
        (count, models) = (1, vec![profile]);
    }
    let model = spec("accelerator:model").map_or_else(|| models.join(" "), str::to_owned);
    let vendor = spec("accelerator:vendor").map(str::to_owned);
    (count > 0).then(|| Gpus { count, vendor, model: Some(model).filter(|model| !model.is_empty()) })
}

fn is_gpu(alias: &str) -> bool {
    let alias = alias.to_lowercase();
    let is_word = |word: &str| alias.split(|character: char| !character.is_ascii_alphabetic()).any(|part| part == word);
    let is_other = OTHER_DEVICES.split_whitespace().any(|word| is_word(word) || word.len() > 3 && alias.contains(word));
    !is_other || alias.contains("gpu") && !alias.contains("audio")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_way_to_ask_nova_for_a_gpu_is_read() {
        let egi = json!({"Accelerator:Type": "GPU", "Accelerator:Number": "2.0", "Accelerator:Model": "Tesla T4"});
        for (specs, expected) in [
            (json!({"pci_passthrough:alias": "a100:2"}), Some((2, "a100"))),
            (json!({"pci_passthrough:alias": "t4:1, gpu-audio:1, mlx5_vf:2"}), Some((1, "t4"))),
            (json!({"resources:VGPU": "1", "trait:CUSTOM_NVIDIA_V100": "required"}), Some((1, "nvidia_v100"))),
            (json!({"resources1:PGPU": "1", "resources2:PGPU": "1"}), Some((2, ""))),
            (json!({"accel:device_profile": "l40s"}), Some((1, "l40s"))),
            (egi, Some((2, "Tesla T4"))),
            (json!({"pci_passthrough:alias": "sriov-nic:1,nvme0:1"}), None),
            (json!({"resources:VGPU": "0", "trait:CUSTOM_FAST": "required"}), None),
            (Value::Null, None),
        ] {
            let found = of_flavor(&specs).map(|gpus| (gpus.count, gpus.model.unwrap_or_default()));
            assert_eq!(found, expected.map(|(count, model)| (count, model.to_owned())), "{specs}");
        }
    }
}
