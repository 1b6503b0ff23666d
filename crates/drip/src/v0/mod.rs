//! The XML models of v0.0. Those that hold secrets have no `Debug`.
//!
//! A request's `user` and `pwd` mean nothing but in [`Register`]: every call carries HTTP Basic credentials.

use std::collections::BTreeMap;

use roxmltree::{Document, Node, ParsingOptions};
use utoipa::ToSchema;

use crate::{Error, Result, yaml};

/// The parser recurses, so this also bounds its use of the stack.
const MOST_NODES: u32 = 400;

/// The body of a request.
pub trait Request: Sized {
    /// Reads it from XML. A DTD, and so any entity but XML's own five, is refused.
    fn read(xml: &str) -> Result<Self>;
}

/// A named text: the type of `file` and `userKey` entries.
#[derive(Debug, Clone, Default, PartialEq, ToSchema)]
#[schema(as = attribute)]
pub struct Attribute {
    #[schema(xml(attribute))]
    pub name: Option<String>,
    /// `0` for the top level of a plan, `1` for a sub-topology.
    #[schema(xml(attribute))]
    pub level: Option<String>,
    /// The element's own text.
    pub content: String,
}

/// A key that logs in to the machines of one region.
#[derive(Clone, ToSchema)]
#[schema(as = loginKey0)]
pub struct LoginKey {
    #[schema(xml(attribute))]
    pub domain_name: Option<String>,
    /// The element's own text.
    pub content: String,
}

/// A new user.
#[derive(ToSchema)]
#[schema(as = register, xml(name = "register"))]
pub struct Register {
    pub user: String,
    pub pwd: String,
}

/// Credentials for a cloud.
#[derive(Default, ToSchema)]
#[schema(as = configure, xml(name = "configure"), rename_all = "camelCase")]
pub struct Configure {
    /// An access key's id. For OpenStack, a user name or an application credential's id.
    pub keyid: Option<String>,
    /// Its secret.
    pub key: Option<String>,
    pub login_key: Vec<LoginKey>,
    /// A keystore in base64.
    pub geni_key: Option<String>,
    pub geni_key_alias: Option<String>,
    pub login_pub_key: Vec<LoginKey>,
    pub geni_key_pass: Option<String>,
    pub login_pri_key: Vec<LoginKey>,
    /// Every other child by its name, such as OpenStack's `authUrl` and `projectName`.
    #[schema(ignore)]
    pub attributes: BTreeMap<String, String>,
}

/// A template to plan.
#[derive(ToSchema)]
#[schema(as = plan, xml(name = "plan"))]
pub struct Plan {
    /// TOSCA.
    pub file: String,
}

/// The files of a plan.
#[derive(Debug, ToSchema)]
#[schema(as = upload, xml(name = "upload"))]
pub struct Upload {
    pub file: Vec<Attribute>,
}

/// Public keys to install on an action's machines.
#[derive(Debug, ToSchema)]
#[schema(as = confUserKey, xml(name = "confUserKey"), rename_all = "camelCase")]
pub struct ConfUserKey {
    pub action: String,
    pub user_key: Vec<Attribute>,
}

/// A script to run on an action's machines.
#[derive(ToSchema)]
#[schema(as = confScript, xml(name = "confScript"))]
pub struct ConfScript {
    pub action: String,
    pub script: String,
}

/// Provisions an action.
#[derive(Debug, ToSchema)]
#[schema(as = execute, xml(name = "execute"))]
pub struct Execute {
    pub action: String,
}

/// Forms a cluster of an action's machines.
#[derive(Debug, ToSchema)]
#[schema(as = deploy, xml(name = "deploy"))]
pub struct Deploy {
    pub action: String,
}

/// A reply with files.
#[derive(ToSchema)]
#[schema(as = result, xml(name = "result"))]
pub struct Outcome {
    /// Always `Success`.
    pub status: String,
    /// Always `INFO`.
    pub info: String,
    pub file: Vec<Attribute>,
}

impl Attribute {
    /// A YAML document at a level of a plan, put on one line.
    pub fn document(name: &str, level: u8, document: &serde_json::Value) -> Self {
        let content = yaml::escape(&yaml::write(document));
        Self { name: Some(name.to_owned()), level: Some(level.to_string()), content }
    }
}

impl Outcome {
    /// A success with these files.
    pub fn new(file: Vec<Attribute>) -> Self {
        Self { status: "Success".to_owned(), info: "INFO".to_owned(), file }
    }

    /// The XML text.
    pub fn write(&self) -> String {
        let text = |raw: &str| raw.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let attribute = |name: &str, value: &Option<String>| match value {
            Some(value) => format!(" {name}=\"{}\"", text(value).replace('"', "&quot;")),
            None => String::new(),
        };
        let file = |file: &Attribute| {
            let (name, level) = (attribute("name", &file.name), attribute("level", &file.level));
            format!("<file{name}{level}>{}</file>", text(&file.content))
        };
        format!(
            r#"<?xml version="1.0" encoding="UTF-8" standalone="yes"?><result><status>{}</status><info>{}</info>{}</result>"#,
            self.status,
            self.info,
            self.file.iter().map(file).collect::<String>()
        )
    }
}

/// One child of the root element.
struct Child {
    name: String,
    line: u32,
    attributes: BTreeMap<String, String>,
    text: String,
}

/// The children of the root element that have not been taken yet.
struct Children {
    root: &'static str,
    left: Vec<Child>,
}

impl Children {
    fn read(xml: &str, root: &'static str) -> Result<Self> {
        let options = ParsingOptions { allow_dtd: false, nodes_limit: MOST_NODES, ..ParsingOptions::default() };
        let document = Document::parse_with_options(xml.trim_start(), options).map_err(|fault| match fault {
            roxmltree::Error::DtdDetected => Error("a DTD is not accepted, and neither are entities".to_owned()),
            roxmltree::Error::NodesLimitReached => Error(format!("the XML has more than {MOST_NODES} nodes")),
            fault => Error(format!("not valid XML: {fault}")),
        })?;
        let element = document.root_element();
        if element.tag_name().name() != root {
            return Err(Error(format!("the root element is <{}>, and must be <{root}>", element.tag_name().name())));
        }
        let child = |node: Node<'_, '_>| {
            let (name, line) = (node.tag_name().name().to_owned(), document.text_pos_at(node.range().start).row);
            if node.children().any(|inner| inner.is_element()) {
                return Err(Error(format!("line {line}: <{name}> holds an element; write `<` in a text as `&lt;`")));
            }
            let attributes = node.attributes().map(|it| (it.name().to_owned(), it.value().to_owned())).collect();
            let text = node.children().filter(Node::is_text).filter_map(|part| part.text()).collect();
            Ok(Child { name, line, attributes, text })
        };
        Ok(Self { root, left: element.children().filter(Node::is_element).map(child).collect::<Result<_>>()? })
    }

    /// Every child of this name that is not blank.
    fn all(&mut self, name: &str) -> Vec<Child> {
        let named = self.left.extract_if(.., |child| child.name == name);
        named.filter(|child| !child.text.trim().is_empty()).collect()
    }

    fn exact(&mut self, name: &str) -> Result<Option<String>> {
        let mut found = self.all(name);
        match found.get(1) {
            Some(second) => Err(Error(format!("line {}: <{name}> is repeated", second.line))),
            None => Ok(found.pop().map(|child| child.text)),
        }
    }

    fn word(&mut self, name: &str) -> Result<Option<String>> {
        Ok(self.exact(name)?.map(|text| text.trim().to_owned()))
    }

    fn missing(&self, name: &str) -> Error {
        Error(format!("<{}> needs a <{name}> that is not empty", self.root))
    }

    fn action(&mut self) -> Result<String> {
        self.word("action")?.ok_or_else(|| self.missing("action"))
    }

    /// A text of several lines, which may have been put on one.
    fn lines(&mut self, name: &str) -> Result<String> {
        Ok(yaml::unescape(&self.exact(name)?.ok_or_else(|| self.missing(name))?).into_owned())
    }

    fn attributes(&mut self, name: &str) -> Result<Vec<Attribute>> {
        let attribute = |mut child: Child| Attribute {
            name: child.attributes.remove("name"),
            level: child.attributes.remove("level"),
            content: yaml::unescape(&child.text).into_owned(),
        };
        let found = Vec::from_iter(self.all(name).into_iter().map(attribute));
        if found.is_empty() { Err(self.missing(name)) } else { Ok(found) }
    }

    fn keys(&mut self, name: &str) -> Vec<LoginKey> {
        let key = |mut child: Child| LoginKey {
            domain_name: child.attributes.remove("domain_name"),
            content: yaml::unescape(&child.text).into_owned(),
        };
        self.all(name).into_iter().map(key).collect()
    }

    fn others(&self) -> impl Iterator<Item = &Child> {
        self.left.iter().filter(|child| !["user", "pwd"].contains(&child.name.as_str()))
    }
}

/// Builds a model from the children of `root`, and refuses any child that it leaves.
fn read<T>(xml: &str, root: &'static str, build: impl FnOnce(&mut Children) -> Result<T>) -> Result<T> {
    let mut children = Children::read(xml, root)?;
    let model = build(&mut children)?;
    let unknown =
        children.others().next().map(|child| format!("line {}: <{root}> has no <{}>", child.line, child.name));
    unknown.map_or(Ok(model), |message| Err(Error(message)))
}

impl Request for Register {
    fn read(xml: &str) -> Result<Self> {
        read(xml, "register", |children| {
            Ok(Self {
                user: children.word("user")?.ok_or_else(|| children.missing("user"))?,
                pwd: children.exact("pwd")?.ok_or_else(|| children.missing("pwd"))?,
            })
        })
    }
}

impl Request for Configure {
    fn read(xml: &str) -> Result<Self> {
        read(xml, "configure", |children| {
            let mut model = Self {
                keyid: children.word("keyid")?,
                key: children.exact("key")?,
                login_key: children.keys("loginKey"),
                geni_key: children.word("geniKey")?,
                geni_key_alias: children.word("geniKeyAlias")?,
                login_pub_key: children.keys("loginPubKey"),
                geni_key_pass: children.exact("geniKeyPass")?,
                login_pri_key: children.keys("loginPriKey"),
                attributes: BTreeMap::new(),
            };
            for name in Vec::from_iter(children.others().map(|child| child.name.clone())) {
                let value = children.word(&name)?.map(|text| yaml::unescape(&text).into_owned());
                model.attributes.extend(value.map(|value| (name, value)));
            }
            Ok(model)
        })
    }
}

impl Request for Plan {
    fn read(xml: &str) -> Result<Self> {
        read(xml, "plan", |children| Ok(Self { file: children.lines("file")? }))
    }
}

impl Request for Upload {
    fn read(xml: &str) -> Result<Self> {
        read(xml, "upload", |children| Ok(Self { file: children.attributes("file")? }))
    }
}

impl Request for ConfUserKey {
    fn read(xml: &str) -> Result<Self> {
        read(xml, "confUserKey", |children| {
            Ok(Self { action: children.action()?, user_key: children.attributes("userKey")? })
        })
    }
}

impl Request for ConfScript {
    fn read(xml: &str) -> Result<Self> {
        read(xml, "confScript", |children| Ok(Self { action: children.action()?, script: children.lines("script")? }))
    }
}

impl Request for Execute {
    fn read(xml: &str) -> Result<Self> {
        read(xml, "execute", |children| Ok(Self { action: children.action()? }))
    }
}

impl Request for Deploy {
    fn read(xml: &str) -> Result<Self> {
        read(xml, "deploy", |children| Ok(Self { action: children.action()? }))
    }
}

#[cfg(test)]
mod tests;
