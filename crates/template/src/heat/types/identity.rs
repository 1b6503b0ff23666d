//! Keystone's domains, projects, users, groups, roles and catalog.

use topology::{Expr, Kind, Path, Resource};

use super::ResourceType;
use crate::heat::declared::Declared;
use crate::heat::schema::{Fields, Property, flag, list, text};

const NAME: Property = text("name").kept();
const DESCRIPTION: Property = text("description").kept();
const ENABLED: Property = flag("enabled").kept();
const DOMAIN: Property = text("domain").to("domain_id");
const OWN_DOMAIN: Property = DOMAIN.or("\"default\"");
const ROLES: Property =
    list("roles").of(&[text("role").required().to("role_id"), text("project").to("project_id"), DOMAIN]);

pub(super) const TYPES: &[ResourceType] = &[
    ResourceType {
        fields: &["name", "parent_id", "domain_id", "enabled", "is_domain"],
        ..ResourceType::new(
            "OS::Keystone::Project",
            Kind::Project,
            &[NAME, OWN_DOMAIN, DESCRIPTION, ENABLED, text("parent").to("parent_id"), list("tags").kept()],
        )
    },
    ResourceType {
        fields: &["name", "default_project_id", "domain_id", "enabled", "password_expires_at"],
        makes: "user, with role assignments and memberships",
        lower: |declared| {
            let mut exports = declared.add(declared.resource());
            exports.paths.extend(grant_roles(declared, "user_id", &declared.id()));
            for (index, group) in declared.items(&declared.properties, "groups").into_iter().enumerate() {
                let membership =
                    Resource::new(Kind::GroupMembership).with("group_id", group).with("user_id", declared.id());
                exports.paths.push(declared.add_part(&format!("group{index}"), membership));
            }
            exports
        },
        ..ResourceType::new(
            "OS::Keystone::User",
            Kind::User,
            &[
                NAME,
                OWN_DOMAIN,
                DESCRIPTION,
                ENABLED,
                text("email").kept(),
                text("password").kept(),
                text("default_project").to("default_project_id"),
                ROLES,
                list("groups"),
            ],
        )
    },
    ResourceType::new("OS::Keystone::Domain", Kind::Domain, &[NAME, DESCRIPTION, ENABLED]),
    ResourceType {
        makes: "group, with role assignments",
        lower: |declared| {
            let mut exports = declared.add(declared.resource());
            exports.paths.extend(grant_roles(declared, "group_id", &declared.id()));
            exports
        },
        ..ResourceType::new("OS::Keystone::Group", Kind::Group, &[NAME, OWN_DOMAIN, DESCRIPTION, ROLES])
    },
    ResourceType {
        makes: "role assignments",
        lower: |declared| {
            let grants = grant_roles(declared, "group_id", &declared.properties.value("group"));
            declared.add_anchor(declared.request.name.into(), grants)
        },
        ..ResourceType::new("OS::Keystone::GroupRoleAssignment", Kind::Value, &[text("group").required(), ROLES])
    },
    ResourceType::new("OS::Keystone::Role", Kind::Role, &[NAME, DOMAIN]),
    ResourceType {
        makes: "role assignments",
        lower: |declared| {
            declared.add_anchor(
                declared.request.name.into(),
                grant_roles(declared, "user_id", &declared.properties.value("user")),
            )
        },
        ..ResourceType::new("OS::Keystone::UserRoleAssignment", Kind::Value, &[text("user").required(), ROLES])
    },
    ResourceType::new(
        "OS::Keystone::Service",
        Kind::Service,
        &[NAME, DESCRIPTION, ENABLED, text("type").required().kept()],
    ),
    ResourceType::new(
        "OS::Keystone::Endpoint",
        Kind::Endpoint,
        &[
            NAME,
            ENABLED,
            text("region").kept(),
            text("service").required().to("service_id"),
            text("interface").required().one_of(&["public", "internal", "admin"]).kept(),
            text("url").required().kept(),
        ],
    ),
];

fn grant_roles(declared: &Declared, attribute: &str, holder: &Expr) -> Vec<Path> {
    let grant = |(index, role): (usize, &Fields)| {
        declared.exactly_one(role, &["project", "domain"]);
        let assignment = Resource::new(Kind::RoleAssignment).with(attribute, holder.clone());
        declared.add_part(
            &format!("role{index}"),
            role.copied().fold(assignment, |assignment, (name, value, _)| assignment.with(name, value)),
        )
    };
    let roles = declared.properties.records("roles").iter().take_while(|_| !declared.build.is_exhausted());
    roles.enumerate().map(grant).collect()
}
