//! Keystone's domains, projects, users, groups, roles and catalog.

use super::attribute::{DESCRIPTION, NAME, TAGS, reference};
use super::home::text;
use super::{Attribute as A, Claim, Collection, Home, Kind, Service, Shape, Spec, Target, Values};

const ENABLED: A = A::interrupts("enabled", Shape::Flag).cleared_to("true");
const DOMAIN: A = A::fixed("domain_id", Shape::Reference(Target::Domain));

pub(super) static KEYSTONE_DOMAIN: Spec = Spec {
    held_by: &[Kind::Project, Kind::User, Kind::Group, Kind::Role, Kind::RoleAssignment],
    claims: |values| Claim::on("domain", values, &["name"]),
    ..Spec::new(
        "domain",
        Home::Collection(&Collection {
            has_unique_names: true,
            ..Collection::new(Service::Identity, "domains", "domain", "domains")
        }),
        &[NAME, DESCRIPTION, ENABLED],
    )
};

pub(super) static GROUP: Spec = Spec {
    held_by: &[Kind::RoleAssignment, Kind::GroupMembership],
    claims: |values| Claim::on("group", values, &["name"]),
    ..Spec::new(
        "group",
        Home::Collection(&Collection {
            has_unique_names: true,
            ..Collection::new(Service::Identity, "groups", "group", "groups")
        }),
        &[NAME, DESCRIPTION, DOMAIN],
    )
};

/// Its id is its path in Keystone.
pub(super) static GROUP_MEMBERSHIP: Spec = Spec::new(
    "group_membership",
    Home::Relation(|values| Some(format!("groups/{}/users/{}", text(values, "group_id")?, text(values, "user_id")?))),
    &[A::fixed("group_id", reference(Kind::Group)).required(), A::fixed("user_id", reference(Kind::User)).required()],
);

pub(super) static PROJECT: Spec = Spec {
    held_by: &[Kind::RoleAssignment],
    claims: |values| Claim::on("project", values, &["name"]),
    ..Spec::new(
        "project",
        Home::Collection(&Collection {
            has_unique_names: true,
            ..Collection::new(Service::Identity, "projects", "project", "projects")
        }),
        &[NAME, DESCRIPTION, ENABLED, DOMAIN, TAGS, A::fixed("parent_id", reference(Kind::Project))],
    )
};

pub(super) static USER: Spec = Spec {
    held_by: &[Kind::RoleAssignment, Kind::GroupMembership],
    claims: |values| Claim::on("user", values, &["name"]),
    ..Spec::new(
        "user",
        Home::Collection(&Collection {
            has_unique_names: true,
            ..Collection::new(Service::Identity, "users", "user", "users")
        }),
        &[
            NAME,
            DESCRIPTION,
            ENABLED,
            DOMAIN,
            A::in_place("email", Shape::Text).cleared_to("\"\""),
            // Setting it revokes the user's tokens.
            A::interrupts("password", Shape::Text).unreadable().secret(),
            A::in_place("default_project_id", reference(Kind::Project)).cleared_to("null"),
        ],
    )
};

pub(super) static ROLE: Spec = Spec {
    held_by: &[Kind::RoleAssignment],
    claims: |values| Claim::on("role", values, &["name"]),
    ..Spec::new(
        "role",
        Home::Collection(&Collection {
            has_unique_names: true,
            ..Collection::new(Service::Identity, "roles", "role", "roles")
        }),
        &[
            NAME,
            DESCRIPTION,
            DOMAIN,
            // When true, a role of this name that exists already is borrowed rather than refused.
            A::in_place("reuse", Shape::Flag).unreadable(),
        ],
    )
};

/// Grants a role to `user_id` or to `group_id`, on `project_id` or on `domain_id`.
pub(super) static ROLE_ASSIGNMENT: Spec = Spec {
    claims: |values| {
        let scopes = ["project_id", "domain_id"];
        let on = |holder| scopes.map(|scope| Claim::on("grant", values, &[holder, "role_id", scope])).concat();
        ["user_id", "group_id"].map(on).concat()
    },
    ..Spec::new(
        "role_assignment",
        Home::Relation(grant_path),
        &[
            A::fixed("user_id", reference(Kind::User)),
            A::fixed("group_id", reference(Kind::Group)),
            A::fixed("role_id", reference(Kind::Role)).required(),
            A::fixed("project_id", reference(Kind::Project)),
            DOMAIN,
        ],
    )
};

/// A grant's id is its path in Keystone.
fn grant_path(values: &Values) -> Option<String> {
    let on_project = text(values, "project_id").map(|project| format!("projects/{project}"));
    let scope = on_project.or_else(|| Some(format!("domains/{}", text(values, "domain_id")?)))?;
    let user = text(values, "user_id").map(|user| format!("users/{user}"));
    let holder = user.or_else(|| Some(format!("groups/{}", text(values, "group_id")?)))?;
    Some(format!("{scope}/{holder}/roles/{}", text(values, "role_id")?))
}

pub(super) static SERVICE: Spec = Spec {
    held_by: &[Kind::Endpoint],
    ..Spec::new(
        "service",
        Home::Collection(&Collection::new(Service::Identity, "services", "service", "services")),
        &[NAME, DESCRIPTION, ENABLED, A::fixed("type", Shape::Text).required()],
    )
};

/// One URL of a service, for one interface in one region. Keystone keeps any further field of an endpoint, so it can have
/// a description too.
pub(super) static ENDPOINT: Spec = Spec::new(
    "endpoint",
    Home::Collection(&Collection {
        named_by: None,
        ..Collection::new(Service::Identity, "endpoints", "endpoint", "endpoints")
    }),
    &[
        NAME,
        ENABLED,
        A::fixed("service_id", reference(Kind::Service)).required(),
        A::fixed("interface", Shape::OneOf(&["public", "internal", "admin"])).required(),
        A::fixed("region", Shape::Text),
        A::in_place("url", Shape::Text).required(),
    ],
);
