//! Barbican's secrets, and the containers that gather them. Others refer to one by its URL.

use super::{Attribute as A, Collection, Home, MarkerPlace, Service, Shape, Spec};

const fn collection(path: &'static str, id_field: &'static str) -> Collection {
    let marker = Some(MarkerPlace::Name);
    Collection { update: None, marker, id_field, ..Collection::new(Service::KeyManager, path, "", path) }
}

/// Its URL is the field `secret_ref`.
pub(super) static SECRET: Spec = Spec {
    data: Some("its payload"),
    ..Spec::new(
        "secret",
        Home::Collection(&collection("secrets", "secret_ref")),
        &[
            A::fixed("name", Shape::Text),
            A::fixed("payload", Shape::Text).unreadable().secret(),
            A::fixed("payload_content_type", Shape::Text).unreadable(),
            A::fixed("payload_content_encoding", Shape::Text).unreadable(),
            A::fixed("secret_type", Shape::Text),
            A::fixed("algorithm", Shape::Text),
            A::fixed("bit_length", Shape::Integer),
            A::fixed("mode", Shape::Text),
            A::fixed("expiration", Shape::Text).unreadable(),
        ],
    )
};

const ENTRY: Shape = Shape::Record(&[A::fixed("name", Shape::Text), A::fixed("secret_ref", Shape::Text).required()]);

/// Its URL is the field `container_ref`. Deleting one leaves its secrets.
pub(super) static SECRET_CONTAINER: Spec = Spec::new(
    "secret_container",
    Home::Collection(&collection("containers", "container_ref")),
    &[
        A::fixed("name", Shape::Text),
        A::fixed("type", Shape::OneOf(&["generic", "certificate", "rsa"])).required(),
        A::fixed("secret_refs", Shape::Set(&ENTRY)),
    ],
);
