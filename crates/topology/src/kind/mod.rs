//! The kinds of resource. Each is defined once, here, whatever the dialects call it.
//!
//! Attributes carry the names of OpenStack's own fields. Where `name` is absent, the provisioner derives one from
//! the provision and the path.

mod attribute;
mod balancing;
mod compute;
mod dns;
mod firewall;
mod home;
mod identity;
mod local;
mod network;
mod routing;
mod scaling;
mod secrets;
mod sharing;
mod storage;

pub use attribute::{Attribute, Effect, Shape, Target};
pub use firewall::Rule;
pub use home::{Collection, Home, IdScope, Identity, MarkerPlace, REGION, Service, States, UpdateVerb};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A resource's known attributes.
pub type Values = Map<String, Value>;

/// The definition of a [`Kind`]. The provisioner's engine knows a kind only by this, and by its driver.
pub struct Spec {
    pub name: &'static str,
    pub home: Home,
    pub attributes: &'static [Attribute],
    /// What is lost for good when one is deleted.
    pub data: Option<&'static str>,
    /// Whether [`Removal::Snapshot`](crate::Removal) applies.
    pub snapshots: bool,
    /// Whether it runs software, which is stopped before its disk goes.
    pub is_machine: bool,
    /// The kinds that keep the cloud from deleting one while they use it.
    pub held_by: &'static [Kind],
    /// What one takes that no other can have at the same time.
    pub claims: fn(&Values) -> Vec<Claim>,
    /// The attributes that the cloud fills in if the template does not. What it picks is claimed just the same.
    pub assigned: &'static [&'static str],
    /// The attribute that names the object whose deletion also deletes this one.
    pub deleted_with: Option<&'static str>,
    /// The attribute that names an object which the cloud deletes along with this one.
    pub cascades_to: Option<&'static str>,
    /// For an attachment: the attribute that names what it is attached to. A failed host lets go of nothing, but
    /// deleting the host ends the attachment.
    pub host: Option<&'static str>,
    pub routing: Routing,
    /// The attributes that bind it to a port, if it can be unbound and bound again in place.
    pub binding: &'static [&'static str],
    /// For a relation that its parent can also declare as an attribute.
    pub inline: Option<Inline>,
    /// Set if what uses one reads it only as it is made, and so does not need it to stay. The text is what a preview
    /// says when one is replaced under the same name.
    pub read_once: Option<&'static str>,
    /// Fields that the provisioner computes, and the attribute whose change moves them.
    pub derived: Option<(&'static [&'static str], &'static str)>,
    /// Whether any of its fields may repeat any of its attributes, so that all are as sensitive as one of those.
    pub outputs_repeat_inputs: bool,
    /// The extension of Neutron's that a cloud needs for it.
    pub extension: Option<&'static str>,
}

/// Whether a kind provides or needs a route from a subnet to an external network.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Routing {
    None,
    Provides,
    /// The cloud keeps what provides the way from being deleted while one of these uses it.
    Needs,
}

/// How a relation is recognised among its parent's attributes.
pub struct Inline {
    /// The attribute that names the parent.
    pub parent: &'static str,
    /// Given the parent's attributes and the relation's, whether the parent declares that relation inline.
    pub is_declared: fn(&Values, &Values) -> bool,
}

impl Spec {
    const fn new(name: &'static str, home: Home, attributes: &'static [Attribute]) -> Self {
        Self {
            name,
            home,
            attributes,
            data: None,
            snapshots: false,
            is_machine: false,
            held_by: &[],
            claims: |_| Vec::new(),
            assigned: &[],
            deleted_with: None,
            cascades_to: None,
            host: None,
            routing: Routing::None,
            binding: &[],
            inline: None,
            read_once: None,
            derived: None,
            outputs_repeat_inputs: false,
            extension: None,
        }
    }

    pub const fn collection(&self) -> Option<&Collection> {
        match &self.home {
            Home::Collection(collection) => Some(collection),
            Home::Relation(_) | Home::Local => None,
        }
    }

    /// The id of the object with these attributes, for a kind whose [`Identity`] is natural.
    pub fn natural_id(&self, values: &Values) -> Option<String> {
        match &self.home {
            Home::Collection(collection) => collection.natural_id(values),
            Home::Relation(id) => id(values),
            Home::Local => None,
        }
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
            pub const fn spec(self) -> &'static Spec {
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
    SubnetPool => network::SUBNET_POOL,
    Subnet => network::SUBNET,
    Port => network::PORT,
    Router => routing::ROUTER,
    RouterGateway => routing::ROUTER_GATEWAY,
    RouterInterface => routing::ROUTER_INTERFACE,
    Route => routing::ROUTE,
    FloatingIp => routing::FLOATING_IP,
    FloatingIpAssociation => routing::FLOATING_IP_ASSOCIATION,
    PortForward => routing::PORT_FORWARD,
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
    Domain => identity::KEYSTONE_DOMAIN,
    Group => identity::GROUP,
    GroupMembership => identity::GROUP_MEMBERSHIP,
    Trunk => network::TRUNK,
    RbacPolicy => network::RBAC_POLICY,
    QosPolicy => network::QOS_POLICY,
    LoadBalancer => balancing::LOAD_BALANCER,
    Listener => balancing::LISTENER,
    Pool => balancing::POOL,
    PoolMember => balancing::POOL_MEMBER,
    HealthMonitor => balancing::HEALTH_MONITOR,
    L7Policy => balancing::L7_POLICY,
    L7Rule => balancing::L7_RULE,
    Zone => dns::ZONE,
    RecordSet => dns::RECORD_SET,
    Container => sharing::CONTAINER,
    Share => sharing::SHARE,
    ShareNetwork => sharing::SHARE_NETWORK,
    Image => sharing::IMAGE,
    Secret => secrets::SECRET,
    SecretContainer => secrets::SECRET_CONTAINER,
    ScalingPolicy => scaling::SCALING_POLICY,
    Alarm => scaling::ALARM,
    Agent => local::AGENT,
    SoftwareDeployment => local::SOFTWARE_DEPLOYMENT,
    TestResource => local::TEST_RESOURCE,
}

impl Kind {
    pub fn identity(self) -> Identity {
        match &self.spec().home {
            Home::Collection(collection) if collection.key.is_empty() => Identity::Marked,
            Home::Collection(_) | Home::Relation(_) => Identity::Natural,
            Home::Local => Identity::Local,
        }
    }

    pub fn id_scope(self) -> IdScope {
        match &self.spec().home {
            Home::Collection(collection) => collection.id_scope,
            Home::Relation(_) => IdScope::Cloud,
            Home::Local => IdScope::Local,
        }
    }

    /// How many kinds lie beneath it, by the longest chain of references. The deeper one of two is deleted first.
    pub fn depth(self) -> usize {
        self.depth_beneath(&[])
    }

    /// Kinds can name each other, as a listener and its pool do, so a chain ends where it meets one of those `above`.
    fn depth_beneath(self, above: &[Self]) -> usize {
        let above = [above, &[self]].concat();
        let referenced = self.spec().attributes.iter().flat_map(|attribute| attribute.shape.targets());
        let others = referenced.filter_map(Target::kind).filter(|kind| !above.contains(kind));
        others.map(|kind| kind.depth_beneath(&above) + 1).max().unwrap_or(0)
    }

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_attribute_that_a_definition_names_exists() {
        for spec in Kind::ALL.iter().map(|kind| kind.spec()) {
            let parent = spec.inline.as_ref().map(|inline| inline.parent);
            let single = [spec.deleted_with, spec.cascades_to, spec.host, parent, spec.derived.map(|(_, from)| from)];
            let key = spec.collection().map_or(&[][..], |collection| collection.key);
            let locks = spec.collection().map_or(&[][..], |collection| collection.locks);
            for name in single.iter().flatten().chain(spec.assigned).chain(spec.binding).chain(key).chain(locks) {
                assert!(spec.attribute(name).is_some(), "{} has no `{name}`", spec.name);
            }
        }
    }

    #[test]
    fn every_collection_can_be_searched_for_a_lost_object() {
        for kind in Kind::ALL {
            let Some(collection) = kind.spec().collection() else { continue };
            assert!(collection.marker.is_some() || !collection.key.is_empty(), "{kind}");
            let is_keyed_by = |parent| collection.key.is_empty() || collection.key.contains(&parent);
            assert!(collection.parent().is_none_or(is_keyed_by), "{kind}");
        }
    }

    #[test]
    fn a_kind_is_deeper_than_what_it_stands_on() {
        let chain = [Kind::Network, Kind::Subnet, Kind::Port, Kind::Server, Kind::VolumeAttachment];
        assert!(chain.map(Kind::depth).is_sorted_by(|lower, upper| lower < upper));
    }
}
