//! Software configs: text for a server's user data. They make nothing; a server that names one gets its text.

use topology::function::heat::Function as F;
use topology::{Expr, Kind};

use super::ResourceType;
use crate::heat::declared::Declared;
use crate::heat::exports::Exports;
use crate::heat::partial;
use crate::heat::schema::{Property, list, map, text};

const FOR_DEPLOYMENTS: &str = "only a software deployment reads it";
const GROUP: Property = text("group");

const fn config(name: &'static str, properties: &'static [Property], lower: fn(&Declared) -> Exports) -> ResourceType {
    ResourceType { makes: "text for user data", lower, ..ResourceType::new(name, Kind::Value, properties) }
}

pub(super) const TYPES: &[ResourceType] = &[
    config(
        "OS::Heat::SoftwareConfig",
        &[
            GROUP,
            text("config").or("\"\""),
            map("options").ignored(FOR_DEPLOYMENTS),
            list("inputs").ignored(FOR_DEPLOYMENTS),
            list("outputs").ignored(FOR_DEPLOYMENTS),
        ],
        |declared| keep(declared, declared.properties.value("config")),
    ),
    config("OS::Heat::CloudConfig", &[map("cloud_config").or("{}")], |declared| {
        keep(declared, declared.call(F::CloudConfig, vec![declared.properties.value("cloud_config")], "cloud_config"))
    }),
    config(
        "OS::Heat::MultipartMime",
        &[
            GROUP,
            list("parts").of(&[
                text("config").required(),
                text("filename"),
                text("type").one_of(&["text", "multipart"]),
                text("subtype"),
            ]),
        ],
        multipart,
    ),
];

fn keep(declared: &Declared, text: Expr) -> Exports {
    // `group` names the tool that a deployment would run. Heat's own examples give these two for user data.
    let group = declared.properties.get(GROUP.name).as_ref().and_then(partial::text);
    if group.is_some_and(|group| !["ungrouped", "Heat::Ungrouped"].contains(&group.as_str())) {
        declared.warning(declared.properties.place(GROUP.name), format!("`group` is ignored: {FOR_DEPLOYMENTS}"));
    }
    let reference = declared.build.uuid(&declared.path);
    declared.build.shared.borrow_mut().configs.insert(reference.clone(), text.clone());
    declared.add_anchor(reference.into(), []).with("config", text)
}

/// The text of the config that this value refers to, if it refers to one.
pub(super) fn text_of(declared: &Declared, value: &Expr) -> Option<Expr> {
    let text = declared.build.shared.borrow().configs.get(&partial::text(value)?).cloned()?;
    Some(declared.build.admit(text, declared.request.at))
}

fn multipart(declared: &Declared) -> Exports {
    let parts = declared.properties.records("parts").iter().filter_map(|part| {
        let config = text_of(declared, &part.value("config"));
        let text = partial::text(config.as_ref().unwrap_or(&part.value("config")));
        // This is how a hook is switched off: by mapping it to `OS::Heat::None`, or to an empty template.
        if declared.is(part, "type", "multipart")
            && text.is_some_and(|text| !text.to_lowercase().contains("multipart/"))
        {
            declared.warning(part.place("config"), "this part is left out: it is no multipart MIME message");
            return None;
        }
        Some(partial::map(part.values().chain(config.map(|text| ("config", text)))))
    });
    keep(declared, declared.call(F::Multipart, vec![partial::list(parts)], "parts"))
}
