//! How each kind of resource is read, made, changed and removed.
//!
//! A kind is defined in `topology::kind`. The defaults of [`Driver`] serve any REST collection from that definition, so
//! only what is irregular has code here.

mod alarm;
mod balancer;
mod cascade;
mod common;
mod container;
pub mod deployment;
mod dns;
mod driver;
mod firewall;
mod floating;
mod identity;
mod image;
mod key_pair;
pub mod links;
mod local;
mod locks;
mod members;
pub mod names;
mod network;
mod offered;
pub mod policy;
mod polling;
mod rest;
mod router;
mod secret;
mod server;
mod server_group;
mod server_update;
mod share;
mod storage;
mod test_resource;
mod trunk;
pub mod wait;

use std::sync::LazyLock;

use topology::Kind;

pub use self::cascade::Cascade;
pub use self::common::vanished;
use self::common::{changed, delete_at, is_set, refuse_to_take_along, require_one_of, rest};
pub use self::driver::{AwaitedSignals, Desired, Draft, Driver, Health, Scope, Unreadable};
pub use self::offered::check_offered;

/// The driver of a kind.
pub fn driver(kind: Kind) -> &'static dyn Driver {
    match kind {
        Kind::Project => &identity::Project,
        Kind::Role => &identity::Role,
        Kind::RoleAssignment => &identity::Relation(Kind::RoleAssignment),
        Kind::GroupMembership => &identity::Relation(Kind::GroupMembership),
        Kind::Domain => &identity::Domain,
        Kind::Endpoint => &identity::Endpoint,
        Kind::Network => &network::Network,
        Kind::Subnet => &network::Subnet,
        Kind::Port => &network::Port,
        Kind::Router => &router::Router,
        Kind::RouterGateway => &router::Gateway,
        Kind::RouterInterface => &router::Interface,
        Kind::Route => &router::Route,
        Kind::FloatingIp => &floating::FloatingIp,
        Kind::FloatingIpAssociation => &floating::Association,
        Kind::SecurityGroup => &firewall::Group,
        Kind::SecurityGroupRule => &firewall::SingleRule,
        Kind::KeyPair => &key_pair::KeyPair,
        Kind::ServerGroup => &server_group::ServerGroup,
        Kind::Server => &server::Server,
        Kind::Volume => &storage::Volume,
        Kind::VolumeAttachment => &storage::Attachment,
        Kind::Value => &local::Holder,
        Kind::RandomString => &local::RandomString,
        Kind::WaitHandle => &wait::Handle,
        Kind::WaitCondition => &wait::Condition,
        Kind::Trunk => &trunk::Trunk,
        Kind::LoadBalancer => &balancer::Balancer,
        Kind::Listener => &balancer::Listener,
        Kind::Pool => &balancer::Pool,
        Kind::L7Policy => &balancer::Policy,
        Kind::PoolMember => &members::Member,
        Kind::Zone => &dns::Zone,
        Kind::RecordSet => &dns::RecordSet,
        Kind::Container => &container::Container,
        Kind::Share => &share::Share,
        Kind::Image => &image::Image,
        Kind::Secret => &secret::Stored(Kind::Secret),
        Kind::SecretContainer => &secret::Stored(Kind::SecretContainer),
        Kind::ScalingPolicy => &policy::Policy,
        Kind::Alarm => &alarm::Alarm,
        Kind::Agent => &deployment::Agent,
        Kind::SoftwareDeployment => &deployment::Deployment,
        Kind::TestResource => &test_resource::TestResource,
        _ => &REGULAR[kind as usize],
    }
}

/// A kind for which its definition says all there is to say.
struct Regular(Kind);

static REGULAR: LazyLock<Vec<Regular>> = LazyLock::new(|| Kind::ALL.iter().copied().map(Regular).collect());

impl Driver for Regular {
    fn kind(&self) -> Kind {
        self.0
    }
}
