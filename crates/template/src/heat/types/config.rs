//! Software configs. They make nothing: a server that names one gets its text, and a deployment all of it.

use topology::function::heat::Function as F;
use topology::{Expr, Kind};

use super::ResourceType;
use crate::heat::declared::Declared;
use crate::heat::exports::Exports;
use crate::heat::partial;
use crate::heat::schema::{Property, any, flag, list, map, text};

const GROUP: Property = text("group");
const OPTIONS: Property = map("options");
const NAME: Property = text("name").required();
const TYPE: Property = text("type").one_of(&["String", "Number", "CommaDelimitedList", "Json", "Boolean"]);
const INPUTS: Property =
    list("inputs").of(&[NAME, TYPE, text("description"), any("default"), flag("replace_on_change")]);
const OUTPUTS: Property = list("outputs").of(&[NAME, TYPE, text("description"), flag("error_output")]);

const fn config(name: &'static str, properties: &'static [Property], lower: fn(&Declared) -> Exports) -> ResourceType {
    ResourceType {
        makes: "a config for user data or a deployment",
        lower,
        ..ResourceType::new(name, Kind::Value, properties)
    }
}

pub(super) const TYPES: &[ResourceType] = &[
    config("OS::Heat::SoftwareConfig", &[GROUP, text("config").or("\"\""), OPTIONS, INPUTS, OUTPUTS], |declared| {
        keep(declared, declared.properties.value("config"))
    }),
    config("OS::Heat::StructuredConfig", &[GROUP, map("config").or("{}"), OPTIONS, INPUTS, OUTPUTS], |declared| {
        define(declared, declared.properties.get("group"), declared.properties.value("config"))
    }),
    config(
        "OS::Heat::SoftwareComponent",
        &[
            list("configs").required().of(&[
                list("actions").or(r#"["CREATE", "UPDATE"]"#),
                text("config").required(),
                text("tool").required(),
            ]),
            OPTIONS,
            INPUTS,
            OUTPUTS,
        ],
        |declared| {
            let parts = declared.properties.records("configs").iter().map(|part| partial::map(part.values()));
            define(declared, Some("component".into()), partial::map([("configs", partial::list(parts))]))
        },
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

/// Notes a config for the deployments that name it.
fn define(declared: &Declared, group: Option<Expr>, config: Expr) -> Exports {
    let stated =
        ["options", "inputs", "outputs"].into_iter().filter_map(|name| Some((name, declared.properties.get(name)?)));
    let definition =
        partial::map(stated.chain(group.map(|group| ("group", group))).chain([("config", config.clone())]));
    let reference = declared.build.uuid(&declared.path);
    declared.build.shared.borrow_mut().definitions.insert(reference.clone(), definition);
    declared.add_anchor(reference.into(), []).with("config", config)
}

/// The same for one that is text, which a server can boot with too.
fn keep(declared: &Declared, text: Expr) -> Exports {
    declared.build.shared.borrow_mut().configs.insert(declared.build.uuid(&declared.path), text.clone());
    define(declared, declared.properties.get(GROUP.name), text)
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
