//! Projects, users, grants, services and endpoints.

use topology::{Expr, Kind, Presence, Removal, Resource};

use super::Output;
use super::model::Item;
use crate::expression::hide;

impl Output<'_> {
    pub(super) fn project(&mut self, item: &Item) {
        let attributes = ["name", "enabled", "description"].map(|name| (name, Some(item.value(name))));
        self.add(item, self.model.resource(item, Kind::Project, &attributes));
    }

    pub(super) fn user(&mut self, item: &Item) {
        let attributes = [
            ("name", item.given("name")),
            ("email", item.given("email")),
            ("enabled", Some(item.value("enabled"))),
            ("password", item.given("password").map(hide)),
        ];
        self.add(item, self.model.resource(item, Kind::User, &attributes));
    }

    /// A grant. The role itself is made if it is missing, and outlives the grant, since others may hold it by then.
    pub(super) fn role(&mut self, item: &Item) {
        let model = self.model;
        if item.presence() == Presence::Borrowed {
            return self.add(item, Resource { presence: Presence::Managed, ..model.resource(item, Kind::Value, &[]) });
        }
        let mut role_id = item.given("role");
        if let Some(name) = model.text(item, "role").filter(|_| item.presence() == Presence::Managed) {
            let cloud = item.cloud.as_ref().map(|cloud| format!("{cloud}/")).unwrap_or_default();
            let path = format!("keystone-roles/{cloud}{name}");
            let role = Resource {
                cloud: item.cloud.clone(),
                removal: Removal::Retain,
                origin: Some(item.at.origin()),
                ..Resource::new(Kind::Role).with("name", name).with("reuse", true)
            };
            self.topology.resources.entry(path.clone()).or_insert(role);
            role_id = Some(Expr::id_of(path));
        }
        let attributes = [
            ("role_id", role_id),
            ("user_id", model.id_at(item, "user")),
            ("project_id", model.id_at(item, "project")),
        ];
        self.add(item, model.resource(item, Kind::RoleAssignment, &attributes));
    }

    pub(super) fn service(&mut self, item: &Item) {
        let attributes = ["name", "type", "description"].map(|name| (name, item.given(name)));
        self.add(item, self.model.resource(item, Kind::Service, &attributes));
    }

    /// Keystone has one endpoint for each interface. The public one takes the entity's own path.
    pub(super) fn endpoint(&mut self, item: &Item) {
        let model = self.model;
        if item.presence() == Presence::Borrowed {
            return self.add(item, Resource { presence: Presence::Managed, ..model.resource(item, Kind::Value, &[]) });
        }
        let endpoint = |interface: &str| {
            let attributes = [
                ("service_id", model.id_at(item, "service")),
                ("interface", Some(interface.into())),
                ("region", item.given("region")),
                ("url", item.given(&format!("{interface}_url"))),
            ];
            model.resource(item, Kind::Endpoint, &attributes)
        };
        self.add(item, endpoint("public"));
        for interface in ["internal", "admin"] {
            self.add_part(item, interface, endpoint(interface));
        }
    }
}
