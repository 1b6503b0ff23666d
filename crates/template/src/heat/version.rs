//! The versions of the two dialects: their words, sections and functions.

use topology::function::heat::{Function as F, Strictness};

use crate::did_you_mean;
use crate::document::Node;
use crate::reader::Reader;

/// A version of CloudFormation or HOT.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Version {
    /// `HeatTemplateFormatVersion: 2012-12-12`.
    HeatCfn,
    /// `AWSTemplateFormatVersion: 2010-09-09`, which adds conditions.
    AwsCfn,
    Hot(Release),
}

/// The OpenStack releases that changed HOT.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Release {
    Icehouse,
    Juno,
    Kilo,
    Liberty,
    Mitaka,
    Newton,
    Ocata,
    Pike,
    Queens,
    Wallaby,
}

pub(super) const AWS_KEY: &str = "AWSTemplateFormatVersion";
pub(super) const HEAT_KEY: &str = "HeatTemplateFormatVersion";
pub(super) const HOT_KEY: &str = "heat_template_version";

pub(super) const VERSIONS: &[(&str, &[&str], Version)] = &[
    (AWS_KEY, &["2010-09-09"], Version::AwsCfn),
    (HEAT_KEY, &["2012-12-12"], Version::HeatCfn),
    (HOT_KEY, &["2013-05-23"], Version::Hot(Release::Icehouse)),
    (HOT_KEY, &["2014-10-16"], Version::Hot(Release::Juno)),
    (HOT_KEY, &["2015-04-30"], Version::Hot(Release::Kilo)),
    (HOT_KEY, &["2015-10-15"], Version::Hot(Release::Liberty)),
    (HOT_KEY, &["2016-04-08"], Version::Hot(Release::Mitaka)),
    (HOT_KEY, &["2016-10-14", "newton"], Version::Hot(Release::Newton)),
    (HOT_KEY, &["2017-02-24", "ocata"], Version::Hot(Release::Ocata)),
    (HOT_KEY, &["2017-09-01", "pike"], Version::Hot(Release::Pike)),
    (HOT_KEY, &["2018-03-02", "queens", "2018-08-31", "rocky"], Version::Hot(Release::Queens)),
    (HOT_KEY, &["2021-04-16", "wallaby"], Version::Hot(Release::Wallaby)),
];

/// CloudFormation's words and HOT's for the same things.
pub(super) const WORDS: &[(&str, &str)] = &[
    ("Description", "description"),
    ("Parameters", "parameters"),
    ("Conditions", "conditions"),
    ("Resources", "resources"),
    ("Outputs", "outputs"),
    ("Type", "type"),
    ("Properties", "properties"),
    ("Metadata", "metadata"),
    ("DependsOn", "depends_on"),
    ("DeletionPolicy", "deletion_policy"),
    ("UpdatePolicy", "update_policy"),
    ("Condition", "condition"),
    ("Value", "value"),
    ("Default", "default"),
    ("Label", "label"),
    ("NoEcho", "hidden"),
    ("String", "string"),
    ("Number", "number"),
    ("CommaDelimitedList", "comma_delimited_list"),
    ("Json", "json"),
    ("Boolean", "boolean"),
];

/// What a function's name stands for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Op {
    /// One that needs nothing but its arguments.
    Pure(F),
    Ref,
    Parameter,
    Resource,
    Attribute,
    File,
    Facade,
    Zones,
    If,
    Not,
    And,
    Or,
    FindFlavor,
    FindImage,
    GetOutput,
    Yaql,
    /// A function that this version of HOT no longer has.
    Removed,
}

/// Each is in HOT too until the release given.
pub(super) const CFN_FUNCTIONS: &[(&str, Op, Option<Release>)] = &[
    ("Ref", Op::Ref, Some(Release::Juno)),
    ("Fn::GetAtt", Op::Attribute, None),
    ("Fn::GetAZs", Op::Zones, Some(Release::Juno)),
    ("Fn::Select", Op::Pure(F::Select), Some(Release::Liberty)),
    ("Fn::Join", Op::Pure(F::Join), Some(Release::Juno)),
    ("Fn::Split", Op::Pure(F::Split), Some(Release::Juno)),
    ("Fn::Replace", Op::Pure(F::Replace(Strictness::Cfn)), Some(Release::Juno)),
    ("Fn::Base64", Op::Pure(F::Base64), Some(Release::Juno)),
    ("Fn::FindInMap", Op::Pure(F::FindInMap), None),
    ("Fn::MemberListToMap", Op::Pure(F::MemberListToMap), Some(Release::Juno)),
    ("Fn::ResourceFacade", Op::Facade, Some(Release::Juno)),
];

/// Each is in HOT from the release given. A later entry for a name overrides an earlier one.
pub(super) const HOT_FUNCTIONS: &[(&str, Op, Release)] = &[
    ("get_param", Op::Parameter, Release::Icehouse),
    ("get_resource", Op::Resource, Release::Icehouse),
    ("get_attr", Op::Attribute, Release::Icehouse),
    ("get_file", Op::File, Release::Icehouse),
    ("resource_facade", Op::Facade, Release::Icehouse),
    ("list_join", Op::Pure(F::ListJoin { json: false }), Release::Icehouse),
    ("list_join", Op::Pure(F::ListJoin { json: true }), Release::Liberty),
    ("str_replace", Op::Pure(F::Replace(Strictness::Scalars)), Release::Icehouse),
    ("str_replace", Op::Pure(F::Replace(Strictness::Json)), Release::Liberty),
    ("digest", Op::Pure(F::Digest), Release::Kilo),
    ("repeat", Op::Pure(F::Repeat { over_maps: false, permutations: true }), Release::Kilo),
    ("repeat", Op::Pure(F::Repeat { over_maps: true, permutations: true }), Release::Newton),
    ("str_split", Op::Pure(F::StrSplit), Release::Liberty),
    ("map_merge", Op::Pure(F::MapMerge), Release::Mitaka),
    ("map_replace", Op::Pure(F::MapReplace), Release::Newton),
    ("if", Op::If, Release::Newton),
    ("yaql", Op::Yaql, Release::Newton),
    ("filter", Op::Pure(F::Filter), Release::Ocata),
    ("str_replace_strict", Op::Pure(F::Replace(Strictness::AllUsed)), Release::Ocata),
    ("str_replace_vstrict", Op::Pure(F::Replace(Strictness::NoneEmpty)), Release::Pike),
    ("make_url", Op::Pure(F::MakeUrl), Release::Pike),
    ("list_concat", Op::Pure(F::ListConcat { unique: false }), Release::Pike),
    ("list_concat_unique", Op::Pure(F::ListConcat { unique: true }), Release::Pike),
    ("contains", Op::Pure(F::Contains), Release::Pike),
];

/// The functions that only conditions have, as CloudFormation and HOT name them.
pub(super) const LOGIC: &[(&str, &str, Op)] = &[
    ("Fn::Equals", "equals", Op::Pure(F::Equals)),
    ("Fn::Not", "not", Op::Not),
    ("Fn::And", "and", Op::And),
    ("Fn::Or", "or", Op::Or),
];

impl Version {
    /// The version that a template states, or an error.
    pub fn of(reader: &Reader, root: &Node) -> Option<Self> {
        let stated = |key| Some((key, root.get(key)?));
        let stated: Vec<(&str, &Node)> = [AWS_KEY, HEAT_KEY, HOT_KEY].into_iter().filter_map(stated).collect();
        let mut as_text = stated.iter().filter(|(_, node)| node.as_str().is_some());
        let Some((key, node)) = as_text.next().or(stated.first()) else {
            reader.error(&root.at, format!("a Heat template needs one of {AWS_KEY}, {HEAT_KEY} and {HOT_KEY}"));
            return None;
        };
        if let Some((second, node)) = as_text.next() {
            reader.error(&node.at, format!("a template has one version, and this has both `{key}` and `{second}`"));
            return None;
        }
        let text = node.as_str().unwrap_or_default();
        Self::named(key, text).or_else(|| {
            let names = VERSIONS.iter().filter(|(known, ..)| known == key).flat_map(|(_, names, _)| names.iter());
            let names: Vec<&str> = names.copied().collect();
            reader.error(&node.at, format!("`{key}` must be {}{}", one_of(&names), did_you_mean(text, &names)));
            None
        })
    }

    /// The version that this key and value state.
    pub fn named(key: &str, value: &str) -> Option<Self> {
        VERSIONS.iter().find(|(known, names, _)| *known == key && names.contains(&value)).map(|(.., version)| *version)
    }

    pub fn is_hot(self) -> bool {
        matches!(self, Self::Hot(_))
    }

    /// Whether this is HOT of that release or a later one.
    pub fn since(self, release: Release) -> bool {
        matches!(self, Self::Hot(own) if own >= release)
    }

    pub fn has_conditions(self) -> bool {
        self == Self::AwsCfn || self.since(Release::Newton)
    }

    /// This dialect's word for what CloudFormation calls `word`.
    pub fn word(self, word: &'static str) -> &'static str {
        WORDS.iter().find(|(cfn, _)| self.is_hot() && *cfn == word).map_or(word, |(_, hot)| hot)
    }

    /// Those words, and `Condition` where there are conditions.
    pub fn keys(self, words: &[&'static str]) -> Vec<&'static str> {
        let condition = self.has_conditions().then_some(&"Condition");
        words.iter().chain(condition).map(|word| self.word(word)).collect()
    }

    pub fn sections(self) -> Vec<&'static str> {
        let own: &[&str] =
            if self.is_hot() { &[HOT_KEY, "parameter_groups"] } else { &[AWS_KEY, HEAT_KEY, "Mappings"] };
        let conditions = self.has_conditions().then_some("Conditions");
        let shared = ["Description", "Parameters", "Resources", "Outputs"].into_iter().chain(conditions);
        shared.map(|word| self.word(word)).chain(own.iter().copied()).collect()
    }

    /// The function that this name calls outside conditions.
    pub fn function(self, name: &str) -> Option<Op> {
        let cfn = CFN_FUNCTIONS.iter().find(|(known, ..)| *known == name);
        match (self, name, cfn) {
            (_, "find_flavor", _) => Some(Op::FindFlavor),
            (_, "find_image", _) => Some(Op::FindImage),
            (Self::Hot(_), "get_output", _) | (Self::AwsCfn | Self::HeatCfn, "Fn::GetOutput", _) => Some(Op::GetOutput),
            (Self::AwsCfn, "Fn::If", _) => Some(Op::If),
            (Self::AwsCfn | Self::HeatCfn, ..) => cfn.map(|(_, op, _)| *op),
            (Self::Hot(release), _, Some((_, op, until))) => {
                until.map(|until| if release < until { *op } else { Op::Removed })
            }
            (Self::Hot(release), ..) => HOT_FUNCTIONS
                .iter()
                .rfind(|(known, _, since)| *known == name && *since <= release)
                .map(|(_, op, _)| *op),
        }
    }

    /// The function that this name calls within a condition.
    pub fn condition_function(self, name: &str) -> Option<Op> {
        let logic = LOGIC.iter().find(|(cfn, hot, _)| name == if self.is_hot() { *hot } else { *cfn });
        let op = match name {
            "Ref" if !self.is_hot() => Some(Op::Ref),
            "get_param" | "Fn::FindInMap" | "contains" => self.function(name),
            _ => logic.map(|(.., op)| *op),
        };
        op.filter(|_| self.has_conditions())
    }

    /// Why a map with this one key, which is data here, looks as if its author meant a call.
    pub fn mistaken_call(self, name: &str) -> Option<String> {
        let later = HOT_FUNCTIONS.iter().find(|(known, ..)| *known == name && self.is_hot());
        if let Some((.., since)) = later {
            let (_, dates, _) = VERSIONS.iter().find(|(.., version)| *version == Self::Hot(*since))?;
            return Some(format!("`{name}` needs {HOT_KEY} {} or later", dates[0]));
        }
        if self.condition_function(name).is_some() {
            return Some(format!("`{name}` is a function only within a condition"));
        }
        let hot = HOT_FUNCTIONS.iter().map(|(name, ..)| *name).filter(|name| name.contains('_'));
        let names = CFN_FUNCTIONS.iter().map(|(name, ..)| *name).chain(hot);
        let is_foreign = name.starts_with("Fn::") || names.clone().any(|known| known == name);
        let hint = match name.contains([':', '_']) || name.eq_ignore_ascii_case("ref") {
            true => did_you_mean(name, names.filter(|known| self.function(known).is_some_and(|op| op != Op::Removed))),
            false => String::new(),
        };
        (is_foreign || !hint.is_empty()).then(|| format!("this version has no function `{name}`{hint}"))
    }
}

/// `a`, or `one of a, b`.
pub(super) fn one_of(names: &[impl AsRef<str>]) -> String {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    format!("{}{}", if names.len() == 1 { "" } else { "one of " }, names.join(", "))
}
