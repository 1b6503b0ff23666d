//! What a node asks of its machine: by its `host` and `os` capabilities, or by a node filter.

use topology::{FlavorNeed, GpuNeed, ImageNeed};

use super::Lowering;
use crate::did_you_mean;
use crate::document::Node;
use crate::expression::flag;
use crate::tosca::filter::Clause;
use crate::tosca::model::Template;
use crate::tosca::properties::Holder;
use crate::tosca::syntax::Parts;
use crate::units::{Dimension, GIB, MIB};

const FILTERED: &str = "num_cpus mem_size disk_size pinned cpu_frequency num_gpus gpu_vendor gpu_model distribution \
    version type architecture";
const NO_CLOCKS: &str = "a flavor does not tell its clock rate";

/// Rounds up, but not for the last bit of a product such as 0.3 × 10⁹.
pub(super) fn whole_units(bytes: f64, unit: f64) -> u64 {
    (bytes / unit - 1e-9).ceil() as u64
}

impl<'m> Lowering<'m> {
    pub(super) fn needs(&self, node: &'m Template) -> (FlavorNeed, ImageNeed) {
        let model = self.model;
        let (mut flavor, mut image) = (FlavorNeed::default(), ImageNeed::default());
        if let Some(host) = model.capability(node, "host", 0).filter(|host| !host.definition("num_cpus").is_null()) {
            flavor.vcpus = host.at_least("num_cpus").unwrap_or(0);
            flavor.ram_mib = host.amount("mem_size", Dimension::Size).map_or(0, |bytes| whole_units(bytes, MIB));
            flavor.disk_gib = host.amount("disk_size", Dimension::Size).map_or(0, |bytes| whole_units(bytes, GIB));
            flavor.pinned = host.flag("pinned").unwrap_or(false);
            flavor.name = host.text("instance_type");
            flavor.gpus = gpus(&host);
            host.ignore("cpu_frequency", NO_CLOCKS);
        }
        if let Some(os) = model.capability(node, "os", 0) {
            let lower = |name| os.text(name).map(|text| text.to_lowercase());
            image = ImageNeed {
                distribution: lower("distribution"),
                version: os.text("version"),
                architecture: lower("architecture"),
                os_type: lower("type"),
            };
        }
        for clause in &node.wishes {
            if let Some(operand) = model.operand(clause, node.place(0))
                && let Err(reason) = self.grant(clause, &operand, &mut flavor, &mut image)
            {
                model.log.error(&clause.at, reason);
            }
        }
        flavor.gpus = flavor.gpus.filter(|gpus| gpus.count > 0);
        (flavor, image)
    }

    /// Placement counts cores and memory but not GPUs, so components with GPUs share a machine only where told to.
    pub(super) fn keep_gpus_apart(&mut self) {
        let workload = &mut self.out.topology.workload;
        let mut apart: Vec<String> = Vec::new();
        for (name, _) in workload.components.iter().filter(|(_, component)| component.need.gpus.is_some()) {
            let mut neighbours = workload.together.iter().filter(|group| group.contains(name)).flatten();
            if !neighbours.any(|other| apart.contains(other)) {
                apart.push(name.clone());
            }
        }
        workload.apart.extend((apart.len() > 1).then_some(apart));
    }

    fn grant(
        &self,
        clause: &Clause,
        operand: &Node,
        flavor: &mut FlavorNeed,
        image: &mut ImageNeed,
    ) -> Result<(), String> {
        let log = self.model.log;
        let system = match clause.property.as_str() {
            "num_cpus" => {
                let (min, max) = bounds(clause, operand, None)?;
                let cores = |count: u64| u32::try_from(count).unwrap_or(u32::MAX);
                flavor.vcpus = flavor.vcpus.max(cores(min));
                flavor.max_vcpus = max.map(cores).or(flavor.max_vcpus);
                return Ok(());
            }
            "mem_size" | "disk_size" => {
                let (least, most, unit) = match clause.property.as_str() {
                    "mem_size" => (&mut flavor.ram_mib, &mut flavor.max_ram_mib, MIB),
                    _ => (&mut flavor.disk_gib, &mut flavor.max_disk_gib, GIB),
                };
                let (min, max) = bounds(clause, operand, Some(unit))?;
                (*least, *most) = (min.max(*least), max.or(*most));
                return Ok(());
            }
            "num_gpus" => {
                let least = u32::try_from(bounds(clause, operand, None)?.0).unwrap_or(u32::MAX);
                flavor.gpus.get_or_insert_default().count = least;
                return Ok(());
            }
            "gpu_vendor" => &mut flavor.gpus.get_or_insert(GpuNeed { count: 1, ..GpuNeed::default() }).vendor,
            "gpu_model" => &mut flavor.gpus.get_or_insert(GpuNeed { count: 1, ..GpuNeed::default() }).model,
            "pinned" => {
                flavor.pinned = flag(&operand.to_value()).ok_or("`pinned` must be true or false")?;
                return Ok(());
            }
            "cpu_frequency" => {
                log.warning(&clause.at, format!("`cpu_frequency` has no effect: {NO_CLOCKS}"));
                return Ok(());
            }
            "distribution" => &mut image.distribution,
            "version" | "os_version" => &mut image.version,
            "type" => &mut image.os_type,
            "architecture" => &mut image.architecture,
            other => {
                let hint = did_you_mean(other, FILTERED.split_whitespace());
                let message = format!("a machine cannot be chosen by `{other}`{hint}");
                if hint.is_empty() {
                    log.unfit(&clause.at, message);
                    return Ok(());
                }
                return Err(message);
            }
        };
        let wanted = match (clause.operator.as_str(), operand.items()) {
            ("equal" | "valid_values", [only]) => only,
            ("valid_values" | "in_range" | "greater_or_equal" | "less_or_equal", [first, ..]) => {
                log.warning(
                    &clause.at,
                    format!("a machine is chosen by one `{}`, so the first value is used", clause.property),
                );
                first
            }
            _ => {
                log.unfit(&clause.at, format!("`{}` cannot be chosen by `{}`", clause.property, clause.operator));
                return Ok(());
            }
        };
        *system = wanted.written().map(|text| text.to_lowercase());
        Ok(())
    }
}

/// The GPUs that a `host` asks for. A vendor or a model with no count means one.
fn gpus(host: &Holder) -> Option<GpuNeed> {
    let (vendor, model) = (host.text("gpu_vendor"), host.text("gpu_model"));
    let count = host.at_least("num_gpus").unwrap_or(u32::from(vendor.is_some() || model.is_some()));
    if count == 0 {
        host.ignore("gpu_vendor gpu_model", "`num_gpus` is 0");
    }
    (count > 0).then_some(GpuNeed { count, vendor, model })
}

/// The least and the most that a clause allows, in whole `unit`s of a size, or else as a count. A plain value is a
/// least, as it is in a `host` capability.
fn bounds(clause: &Clause, operand: &Node, unit: Option<f64>) -> Result<(u64, Option<u64>), String> {
    let name = &clause.property;
    let amount = |node: &Node| {
        let text = node.written().unwrap_or_default();
        match unit {
            _ if text == "UNBOUNDED" => Ok(f64::INFINITY),
            Some(unit) => {
                Dimension::Size.parse(&text).map(|bytes| bytes / unit).map_err(|why| format!("`{name}` {why}"))
            }
            None => {
                let count = text.parse::<f64>().ok().filter(|count| count.is_finite() && *count >= 0.0);
                count.ok_or_else(|| format!("`{name}` must be a number"))
            }
        }
    };
    let amounts = operand.items().iter().map(amount).collect::<Result<Vec<_>, _>>()?;
    let up = |amount: f64| whole_units(amount, 1.0);
    // A flavor of "4 GB" has 4096 MiB, so an upper bound in decimal units is read as people mean it.
    let down = |amount: f64, node: &Node| {
        let text = node.written().unwrap_or_default().to_lowercase();
        let steps = ["kb", "mb", "gb", "tb"].iter().position(|unit| text.ends_with(unit)).map_or(0, |index| index + 1);
        amount.is_finite().then(|| (amount * 1.024_f64.powi(steps as i32) + 1e-6).floor() as u64)
    };
    let last = operand.items().iter().zip(&amounts).max_by(|a, b| a.1.total_cmp(b.1));
    let most = last.and_then(|(node, amount)| down(*amount, node));
    match (clause.operator.as_str(), &amounts[..]) {
        ("equal" | "greater_or_equal", [least]) => Ok((up(*least), None)),
        ("greater_than", [_]) => Ok((most.unwrap_or(u64::MAX).saturating_add(1), None)),
        ("less_or_equal", [_]) => Ok((0, most)),
        ("less_than", [_]) => Ok((0, most.map(|most| most.saturating_sub(1)))),
        ("in_range", [least, highest]) if least <= highest => Ok((up(*least), most)),
        ("valid_values", [_, ..]) => Ok((up(amounts.iter().copied().fold(f64::INFINITY, f64::min)), most)),
        _ => Err(format!("`{name}` cannot be bounded by this `{}`", clause.operator)),
    }
}
