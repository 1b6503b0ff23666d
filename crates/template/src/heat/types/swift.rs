//! Swift's containers, in Heat's spelling and as AWS's buckets.

use topology::{Effect, Expr, Kind, Resource};

use super::ResourceType;
use super::ec2::PAIR;
use crate::heat::declared::Declared;
use crate::heat::exports::Exports;
use crate::heat::partial;
use crate::heat::schema::{flag, list, map, missing, text};

pub(super) const TYPES: &[ResourceType] = &[
    ResourceType {
        renamed: &[
            ("DomainName", "host"),
            ("WebsiteURL", "url"),
            ("RootURL", "root_url"),
            ("ObjectCount", "object_count"),
            ("BytesUsed", "bytes_used"),
            ("HeadContainer", "headers"),
        ],
        lower: |declared| declared.add(named(declared)),
        ..ResourceType::new(
            "OS::Swift::Container",
            Kind::Container,
            &[
                text("name").kept(),
                // An access list that someone adds by hand is drift.
                text("X-Container-Read").to("read"),
                text("X-Container-Write").to("write"),
                map("X-Container-Meta").to("metadata"),
                flag("PurgeOnDelete").to("purge"),
                missing("X-Account-Meta"),
            ],
        )
    },
    ResourceType {
        renamed: &[("DomainName", "host"), ("WebsiteURL", "url")],
        lower: bucket,
        ..ResourceType::new(
            "AWS::S3::Bucket",
            Kind::Container,
            &[
                text("BucketName").to("name"),
                text("AccessControl").one_of(&[
                    "Private",
                    "PublicRead",
                    "PublicReadWrite",
                    "AuthenticatedRead",
                    "BucketOwnerRead",
                    "BucketOwnerFullControl",
                ]),
                map("WebsiteConfiguration").of(&[text("IndexDocument"), text("ErrorDocument")]),
                list("Tags").of(PAIR),
            ],
        )
    },
];

/// The container, with a name and both access lists whether or not the template gives them.
fn named(declared: &Declared) -> Resource {
    let mut container = declared.resource();
    if !container.attributes.contains_key("name") {
        // The default follows the path, and a container that is moved keeps the name that it has.
        container.effects.insert("name".to_owned(), Effect::Ignored);
    }
    for (name, default) in [("name", declared.physical_name()), ("read", "".into()), ("write", "".into())] {
        container.attributes.entry(name.into()).or_insert(default);
    }
    container
}

fn bucket(declared: &Declared) -> Exports {
    let (properties, mut container) = (&declared.properties, named(declared));
    match declared.known(properties, "AccessControl").as_ref().and_then(|access| access.as_str()) {
        Some("PublicRead") => container = container.with("read", ".r:*"),
        Some("AuthenticatedRead") => {
            container = container.with("read", format!("{}:*", declared.build.reader.options.project_id))
        }
        Some("PublicReadWrite") => {
            declared.error(properties.place("AccessControl"), "PublicReadWrite is not supported, nor is it by Swift");
        }
        _ => {}
    }
    let mut metadata: Vec<(String, Expr)> = Vec::new();
    for site in properties.records("WebsiteConfiguration") {
        let pages = [("web-index", "IndexDocument"), ("web-error", "ErrorDocument")];
        metadata.extend(pages.into_iter().filter_map(|(key, name)| Some((key.to_owned(), site.get(name)?))));
    }
    for tag in properties.records("Tags") {
        metadata.extend(declared.name(tag, "Key").map(|key| (format!("s3-tag-{key}"), tag.value("Value"))));
    }
    declared.add(container.with("metadata", partial::map(metadata)))
}
