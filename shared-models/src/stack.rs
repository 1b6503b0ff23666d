//! What the services tell each other of Heat's stacks. It is no part of the public API.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Diagnostic, HeatStack, PlanId, PlanRequest, StackIdentities, TemplateBundle};

/// What Heat and Runnel both show in place of a hidden value.
pub const HIDDEN: &str = "******";

/// A bundle of a template and an environment, under names that none of its `files` has.
pub fn bundle(template: String, environment: &Value, mut files: BTreeMap<String, String>) -> TemplateBundle {
    let mut add = |name: &str, text: String| {
        let mut name = name.to_owned();
        while files.contains_key(&name) {
            name.insert(0, '_');
        }
        files.insert(name.clone(), text);
        name
    };
    let (entry, environment) = (add("template.yaml", template), add("environment.yaml", format!("{environment:#}")));
    TemplateBundle { entry, files, environments: vec![environment], ..TemplateBundle::default() }
}

impl HeatStack {
    /// The `heldBy` of a provision that has adopted this stack.
    pub fn hold(&self) -> String {
        let Self { name, id } = self;
        format!("Heat's stack `{name}` ({id}) still owns its resources; import it again with --release")
    }

    /// The stack that a [`hold`](Self::hold) names.
    pub fn holding(hold: &str) -> Option<Self> {
        let (name, rest) = hold.strip_prefix("Heat's stack `")?.split_once("` (")?;
        Some(Self { name: name.to_owned(), id: rest.split_once(')')?.0.to_owned() })
    }
}

/// Asks for a live stack.
#[derive(Clone, Serialize, Deserialize)]
pub struct StackQuery {
    pub stack: HeatStack,
    /// Values of hidden parameters, to be held against the ones that Heat has.
    pub parameters: Map<String, Value>,
}

/// All that a member of its project can read of a stack.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LiveStack {
    pub template: Value,
    pub files: BTreeMap<String, String>,
    /// Without its hidden values.
    pub environment: Value,
    /// The names that were hidden among the environment's `parameters`.
    pub hidden_parameters: Vec<String>,
    /// The same for its `parameter_defaults`.
    pub hidden_defaults: Vec<String>,
    /// Whether each of its own resources has the policy Retain, as a release leaves them.
    pub retains_all: bool,
    pub identities: StackIdentities,
    /// How many members each scaling group has.
    pub sizes: BTreeMap<String, u32>,
    pub resources: Vec<LiveResource>,
    pub obstacles: Vec<String>,
    pub warnings: Vec<String>,
}

/// A resource of a live stack or of one that is nested in it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LiveResource {
    /// The path that Runnel gives it.
    pub path: String,
    /// Its name in `stack`.
    pub name: String,
    pub stack: HeatStack,
    pub type_name: String,
    pub physical_id: String,
    pub status: String,
    pub nested: Option<HeatStack>,
}

/// Asks which of a plan's resources each of a stack's is.
#[derive(Serialize, Deserialize)]
pub struct AdoptionRequest {
    pub plan_id: PlanId,
    pub resources: Vec<LiveResource>,
}

/// What a preview needs to adopt a stack.
#[derive(Default, Serialize, Deserialize)]
pub struct Adoption {
    pub ids: BTreeMap<String, String>,
    pub secrets: BTreeMap<String, String>,
    /// The paths that are made anew, since they are nothing but a value.
    pub remade: Vec<String>,
    pub obstacles: Vec<String>,
    pub warnings: Vec<String>,
}

/// Where a release stands after one more step.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReleaseStep {
    /// Heat is at work.
    Waiting,
    Abandoning,
    /// Heat has been asked to give every resource the policy Retain.
    Retaining,
    Deleting,
    Released {
        lingering: Vec<HeatStack>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct KeystoneToken {
    pub token: String,
}

/// Whom Keystone says that a token stands for.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TokenHolder {
    pub user_name: String,
    pub project_id: String,
    pub roles: Vec<String>,
}

/// Asks for the outline of a stored plan, or of a template.
#[derive(Clone, Serialize, Deserialize)]
pub struct OutlineRequest {
    pub source: OutlineSource,
    pub project_id: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum OutlineSource {
    Plan(PlanId),
    /// A plan that is yet to be made. Parameters may lack values.
    Request(Box<PlanRequest>),
}

/// A template as Heat's API presents it: stacks that hold resources, without what Runnel implies of them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outline {
    /// By the path of the resource that each one is; the root's is empty.
    pub stacks: BTreeMap<String, StackOutline>,
    pub resources: Vec<ResourceOutline>,
    /// The other clouds and provisions that it names, in words.
    pub foreign: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StackOutline {
    pub name: String,
    pub id: String,
    /// Absent for a group.
    pub file: Option<String>,
    pub description: Option<String>,
    pub parameters: Vec<(String, Deferred)>,
    pub outputs: Vec<OutputOutline>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct OutputOutline {
    pub name: String,
    pub value: Deferred,
    pub description: Option<String>,
    pub error: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ResourceOutline {
    pub path: String,
    pub type_name: String,
    pub description: Option<String>,
    /// Heat's physical id, where that is not the id of a cloud's object.
    pub physical_id: Option<String>,
    pub properties: Vec<(String, Deferred)>,
    pub attributes: Vec<(String, Deferred)>,
    /// The cloud's whole object, where it has one.
    pub object: Option<Deferred>,
    /// Where signals to it go, if it is of a kind that may take any.
    pub signal_url: Option<Deferred>,
    /// Where a server's agent asks for its software deployments.
    pub agent_url: Option<Deferred>,
    pub metadata: Deferred,
    /// The paths of the resources of its own stack that it waits for.
    pub needs: Vec<String>,
}

/// A value that may take a provision to work out.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Deferred {
    /// Null if it is not known yet, and masked if it is sensitive.
    pub shown: Value,
    /// For an [`Evaluation`]; absent where `shown` is all that there is to it.
    pub expression: Option<Value>,
}

/// Asks a provision for the values of expressions.
#[derive(Serialize, Deserialize)]
pub struct Evaluation {
    pub expressions: Vec<Value>,
    /// Unmasks sensitive values, and records the read under this name.
    pub reveal: Option<String>,
}
