//! Where a kind's objects live, and how they are found again.

use super::Values;

/// What a [`Resource::cloud`](crate::Resource) starts with that stands for a region of the provision's own cloud. No
/// stored cloud's name has a space.
pub const REGION: &str = "region ";

/// Where a kind's objects live.
pub enum Home {
    /// In a collection of a REST API.
    Collection(&'static Collection),
    /// In the objects that they join. The function gives a relation's id, once the attributes that make it are known.
    Relation(fn(&Values) -> Option<String>),
    /// In Runnel's database alone.
    Local,
}

/// How an object is found again when the reply to its create was lost.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Identity {
    /// It carries a marker, in a collection that can be listed.
    Marked,
    /// Its id follows from its attributes. It is ours if it was absent before our attempt.
    Natural,
    /// It is in no cloud.
    Local,
}

/// The OpenStack service that has a collection.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Service {
    Identity,
    Network,
    Compute,
    Volume,
    Image,
    LoadBalancer,
    Dns,
    ObjectStore,
    Share,
    KeyManager,
    Alarming,
}

impl Service {
    pub const ALL: [Self; 11] = [
        Self::Identity,
        Self::Network,
        Self::Compute,
        Self::Volume,
        Self::Image,
        Self::LoadBalancer,
        Self::Dns,
        Self::ObjectStore,
        Self::Share,
        Self::KeyManager,
        Self::Alarming,
    ];

    /// What a cloud that lacks it has none of.
    pub fn offering(self) -> &'static str {
        match self {
            Self::Identity => "identity service (Keystone)",
            Self::Network => "network service (Neutron)",
            Self::Compute => "compute service (Nova)",
            Self::Volume => "block storage (Cinder)",
            Self::Image => "image service (Glance)",
            Self::LoadBalancer => "load balancer service (Octavia)",
            Self::Dns => "DNS service (Designate)",
            Self::ObjectStore => "object storage (Swift)",
            Self::Share => "shared file systems (Manila)",
            Self::KeyManager => "key manager (Barbican)",
            Self::Alarming => "alarm service (Aodh)",
        }
    }

    /// Whether an ordinary member of a project may well lack the role to call it, and so have none of its objects.
    pub fn needs_a_role(self) -> bool {
        !matches!(self, Self::Network | Self::Compute | Self::Volume)
    }
}

/// The HTTP method that changes an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UpdateVerb {
    Put,
    Patch,
}

/// The field of an object that carries its marker.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MarkerPlace {
    /// After the user's own text.
    Description,
    /// After the user's own text.
    Name,
    /// Under a key of its own.
    Metadata,
    /// A tag of its own.
    Tags,
    /// A field of its own, where an object takes any.
    Field,
}

/// Where an object's id is unique.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IdScope {
    Cloud,
    /// Among one cloud user's objects in one region. Such an id is the object's name.
    User,
    /// Among one project's objects in one region. Such an id is the object's name too.
    Project,
    /// It is in no cloud.
    Local,
}

/// What an object's `status` means. Any other status is on the way from one of these to another.
pub struct States {
    /// The field that the service keeps it in.
    pub field: &'static str,
    pub ready: &'static [&'static str],
    /// What the status of a failed object starts with.
    pub failed: &'static str,
}

impl States {
    pub(super) const fn new(ready: &'static [&'static str], failed: &'static str) -> Self {
        Self { field: "status", ready, failed }
    }
}

/// One collection of a REST API.
pub struct Collection {
    pub service: Service,
    /// Relative to the service's root. `{attribute}` stands for the id of a parent, and is part of any `key`.
    pub path: &'static str,
    /// For a path with a parent: where the objects of all parents are listed together, if anywhere.
    pub everywhere: Option<&'static str>,
    /// What follows the path for a list that has all the objects' fields.
    pub details: &'static str,
    /// The key of one object in a request or a reply. It is empty where objects come bare.
    pub one: &'static str,
    /// The key of several.
    pub many: &'static str,
    /// The field that has an object's id, or a URL that ends in it.
    pub id_field: &'static str,
    /// Attributes that an object reports as a list of one `{id}`, each with the name of that list.
    pub listed_parents: &'static [(&'static str, &'static str)],
    /// The attributes that can name its parent, if a write to it locks its topmost parent against other writes.
    pub locks: &'static [&'static str],
    /// Absent if an object cannot be edited, so that it also keeps the marker that it was made with.
    pub update: Option<UpdateVerb>,
    pub marker: Option<MarkerPlace>,
    /// The attributes that identify an object which cannot be found by a marker. Its id is their values, joined by `:`.
    pub key: &'static [&'static str],
    pub id_scope: IdScope,
    /// The field by which templates name one. `name` is also given a default.
    pub named_by: Option<&'static str>,
    /// Whether a name is unique in the whole cloud, so that a default name must be too.
    pub has_unique_names: bool,
    /// Absent if an object is ready as soon as it exists.
    pub states: Option<States>,
    /// The quota that each one counts against.
    pub quota: Option<&'static str>,
    /// Whether several can be created in one call.
    pub bulk: bool,
    /// Whether a project may have so many that a provision's own are better asked for by name.
    pub is_listed_by_name: bool,
}

impl Collection {
    /// A collection whose objects have a name, and a description that carries the marker.
    pub(super) const fn new(service: Service, path: &'static str, one: &'static str, many: &'static str) -> Self {
        Self {
            service,
            path,
            everywhere: None,
            details: "",
            id_field: "id",
            listed_parents: &[],
            locks: &[],
            one,
            many,
            update: Some(if matches!(service, Service::Identity) { UpdateVerb::Patch } else { UpdateVerb::Put }),
            marker: Some(MarkerPlace::Description),
            key: &[],
            id_scope: IdScope::Cloud,
            named_by: Some("name"),
            has_unique_names: false,
            states: None,
            quota: None,
            bulk: false,
            is_listed_by_name: false,
        }
    }

    /// The attribute that the path has in it, if any.
    pub fn parent(&self) -> Option<&'static str> {
        self.path.split('/').find_map(|part| part.strip_prefix('{')?.strip_suffix('}'))
    }

    /// The id of the object with these attributes, if all of the `key` is among them.
    pub fn natural_id(&self, values: &Values) -> Option<String> {
        let part = |name: &&str| match values.get(*name)? {
            serde_json::Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
            serde_json::Value::Number(number) => Some(number.to_string()),
            _ => None,
        };
        let parts: Vec<String> = self.key.iter().map(part).collect::<Option<_>>()?;
        (!parts.is_empty()).then(|| parts.join(":"))
    }
}

/// The text of an attribute, if it has any.
pub(super) fn text<'a>(values: &'a Values, attribute: &str) -> Option<&'a str> {
    values.get(attribute)?.as_str().filter(|text| !text.is_empty())
}
