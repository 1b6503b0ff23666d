//! Designate's zones and record sets.

use serde_json::json;

use super::attribute::{DESCRIPTION, reference};
use super::home::text;
use super::{Attribute as A, Claim, Collection, Home, Kind, Service, Shape, Spec, States, UpdateVerb, Values};

const RECORD_TYPES: &[&str] = &["A", "AAAA", "CAA", "CNAME", "MX", "NAPTR", "NS", "PTR", "SPF", "SRV", "SSHFP", "TXT"];

const fn collection(path: &'static str, many: &'static str) -> Collection {
    Collection { states: Some(States::new(&["ACTIVE"], "ERROR")), ..Collection::new(Service::Dns, path, "", many) }
}

pub(super) static ZONE: Spec = Spec {
    data: Some("every record in it, those made by hand too"),
    held_by: &[Kind::RecordSet],
    claims: |values| Claim::on("zone", values, &["name"]),
    ..Spec::new(
        "zone",
        Home::Collection(&Collection {
            update: Some(UpdateVerb::Patch),
            quota: Some("zones"),
            ..collection("zones", "zones")
        }),
        &[
            DESCRIPTION,
            A::fixed("name", Shape::Caseless).required(),
            A::fixed("type", Shape::OneOf(&["PRIMARY", "SECONDARY"])),
            A::in_place("email", Shape::Text),
            A::in_place("ttl", Shape::Integer),
            A::in_place("masters", Shape::Set(&Shape::Text)),
        ],
    )
};

pub(super) static RECORD_SET: Spec = Spec {
    claims: record_claims,
    ..Spec::new(
        "record_set",
        Home::Collection(&Collection {
            everywhere: Some("recordsets"),
            named_by: None,
            ..collection("zones/{zone_id}/recordsets", "recordsets")
        }),
        &[
            DESCRIPTION,
            A::fixed("zone_id", reference(Kind::Zone)).required(),
            // Within the zone unless it ends in a dot. The empty text is the zone's own name.
            A::fixed("name", Shape::Caseless),
            A::fixed("type", Shape::OneOf(RECORD_TYPES)).required(),
            A::in_place("records", Shape::Set(&Shape::Text)).required(),
            A::in_place("ttl", Shape::Integer).cleared_to("null"),
        ],
    )
};

/// An alias shares its name with no other record.
fn record_claims(values: &Values) -> Vec<Claim> {
    let (Some(zone), Some(own)) = (text(values, "zone_id"), text(values, "type")) else { return Vec::new() };
    let taken = RECORD_TYPES.iter().filter(|other| own == "CNAME" || **other == own);
    taken.map(|taken| Claim::new("record", &json!([zone, text(values, "name"), taken]))).collect()
}
