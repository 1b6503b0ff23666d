//! The kinds of resource. Each is defined once, here, whatever the dialects call it.
//!
//! Attributes carry the names of OpenStack's own fields. Where `name` is absent, the provisioner derives one from
//! the provision and the path.

mod attribute;
mod compute;
mod firewall;
mod identity;
mod local;
mod network;
mod routing;
mod storage;

pub use attribute::{Attribute, Effect, Shape, Target};
pub use firewall::Rule;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A resource's known attributes.
pub type Values = Map<String, Value>;

/// The definition of a [`Kind`].
pub struct Spec {
    pub name: &'static str,
    pub attributes: &'static [Attribute],
    /// What is lost for good when one is deleted.
    pub data: Option<&'static str>,
    /// Whether [`Removal::Snapshot`](crate::Removal) applies.
    pub snapshots: bool,
    /// The kinds that keep the cloud from deleting one while they use it.
    pub held_by: &'static [Kind],
    /// What one takes that no other can have at the same time.
    pub claims: fn(&Values) -> Vec<Claim>,
}

impl Spec {
    const fn new(name: &'static str, attributes: &'static [Attribute]) -> Self {
        Self { name, attributes, data: None, snapshots: false, held_by: &[], claims: |_| Vec::new() }
    }

    /// The attribute of this name.
    pub fn attribute(&self, name: &str) -> Option<&'static Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }
}

/// Something exclusive. A resource whose claim collides with that of its successor has to go first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Claim {
    pub key: String,
    /// When present, the claim is on these addresses within `key`.
    pub range: Option<IpNet>,
}

impl Claim {
    /// Whether the two cannot be held at once.
    pub fn collides(&self, other: &Self) -> bool {
        self.key == other.key
            && match (self.range, other.range) {
                (Some(ours), Some(theirs)) => ours.contains(&theirs) || theirs.contains(&ours),
                _ => true,
            }
    }

    fn new(what: &str, value: &Value) -> Self {
        Self { key: format!("{what} {value}"), range: None }
    }

    /// A claim on the combination of these attributes, if all are known.
    fn on(what: &str, values: &Values, attributes: &[&str]) -> Vec<Self> {
        let parts: Option<Value> = attributes.iter().map(|name| values.get(*name).cloned()).collect();
        parts.iter().map(|parts| Self::new(what, parts)).collect()
    }
}

/// The items of a list attribute; none if it is absent.
pub fn items<'a>(values: &'a Values, attribute: &str) -> &'a [Value] {
    values.get(attribute).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

macro_rules! kinds {
    ($($kind:ident => $spec:path,)*) => {
        /// A kind of resource.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Kind { $($kind,)* }

        impl Kind {
            pub const ALL: &[Kind] = &[$(Self::$kind,)*];

            /// Its definition.
            pub fn spec(self) -> &'static Spec {
                match self { $(Self::$kind => &$spec,)* }
            }
        }
    };
}

kinds! {
    Project => identity::PROJECT,
    User => identity::USER,
    Role => identity::ROLE,
    RoleAssignment => identity::ROLE_ASSIGNMENT,
    Service => identity::SERVICE,
    Endpoint => identity::ENDPOINT,
    Network => network::NETWORK,
    Subnet => network::SUBNET,
    Port => network::PORT,
    Router => routing::ROUTER,
    RouterGateway => routing::ROUTER_GATEWAY,
    RouterInterface => routing::ROUTER_INTERFACE,
    Route => routing::ROUTE,
    FloatingIp => routing::FLOATING_IP,
    FloatingIpAssociation => routing::FLOATING_IP_ASSOCIATION,
    SecurityGroup => firewall::SECURITY_GROUP,
    SecurityGroupRule => firewall::SECURITY_GROUP_RULE,
    KeyPair => compute::KEY_PAIR,
    ServerGroup => compute::SERVER_GROUP,
    Server => compute::SERVER,
    Volume => storage::VOLUME,
    VolumeAttachment => storage::VOLUME_ATTACHMENT,
    Value => local::VALUE,
    RandomString => local::RANDOM_STRING,
    WaitHandle => local::WAIT_HANDLE,
    WaitCondition => local::WAIT_CONDITION,
}

impl Kind {
    /// The kind of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.spec().name == name)
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.spec().name.replace('_', " "))
    }
}
