//! The links that other provisions have to servers and ports, which the cloud ends when it deletes those.

use std::sync::Arc;

use serde_json::Value;
use topology::Kind;

use super::driver;
use crate::cloud::Site;
use crate::facts::CloudFacts;
use crate::fault::{Fault, Result};
use crate::json::{Fields, texts_in};
use crate::ledger::{Ledger, Record};
use crate::store::{links, ownership};

/// What a kind of resource puts into service.
#[derive(Clone, Copy)]
pub struct Mounts {
    pub kind: Kind,
    /// If it does nothing else: its attributes that name the machine, and what is mounted there.
    pub ends: Option<(&'static str, &'static str)>,
}

/// The attribute with which a record names an object.
pub fn naming<'a>(record: &'a Record, id: &str) -> Option<&'a String> {
    record.details.applied.iter().find(|(_, value)| texts_in(value).contains(&id)).map(|(name, _)| name)
}

pub fn attached(record: &Record) -> Vec<&str> {
    driver(record.kind).cascade().map(|cascade| cascade.attached(&record.details.observed)).unwrap_or_default()
}

fn linked(link: &str) -> Fault {
    Fault::refused(format!("another provision has {link} it; undo that there first"))
}

/// Those of a server's volumes that the provision did not attach, each with the id of its attachment.
fn foreign_attachments<'a>(ledger: &Ledger, server: &Record, volumes: Vec<&'a str>) -> Vec<(&'a str, String)> {
    let is_ours = |(volume, attachment): &(&str, String)| {
        naming(server, volume).is_some()
            || ledger.with_id(attachment).is_some()
            || ledger.with_id(volume).is_some_and(|it| !it.borrowed)
    };
    volumes.into_iter().map(|volume| (volume, format!("{}:{volume}", server.id()))).filter(|it| !is_ours(it)).collect()
}

/// Refuses if another provision has attached one of `volumes`, which a server has at this moment.
pub async fn check_attachments(site: &Site, server: &Record, volumes: Vec<&str>) -> Result<()> {
    for (volume, attachment) in foreign_attachments(&site.ledger, server, volumes) {
        if ownership::is_owned(&site.core, site.id, Kind::VolumeAttachment, &attachment).await? {
            return Err(linked(&format!("attached the volume {volume} to")));
        }
    }
    Ok(())
}

/// Refuses if another provision has attached a volume or bound a floating address to a server or a port.
pub(super) fn check(cloud: &CloudFacts, record: &Record) -> Result<()> {
    let id = record.id();
    let refuse = |link: String| Err(linked(&link).about(&record.key.path));
    for (volume, attachment) in foreign_attachments(&cloud.ledger, record, attached(record)) {
        if cloud.ownership(Kind::VolumeAttachment, &attachment)?.is_owned {
            return refuse(format!("attached the volume {volume} to"));
        }
    }
    for address in cloud.bound_by_others()?.iter() {
        let port = address.text("port_id");
        // A port that a server was given outlives it.
        let goes_along = address["port_details"]["device_id"] == id && naming(record, port).is_none();
        if port == id || goes_along {
            return refuse(format!("bound the floating address {} to", address.text("id")));
        }
    }
    Ok(())
}

/// The floating addresses that other provisions have bound.
pub async fn bound_by_others(site: &Site) -> Result<Arc<Vec<Value>>> {
    let (core, mut bound) = (&site.core, Vec::new());
    let kinds = [Kind::FloatingIp, Kind::FloatingIpAssociation];
    if !links::others_have_any(core, site.prefix.as_ref(), &kinds).await? {
        return Ok(Arc::default());
    }
    let all = site.view().filtered("floatingips", "project_id", &site.project).await?;
    for address in all.into_iter().filter(|address| address.given("port_id").is_some()) {
        let (id, port) = (address.text("id"), address.text("port_id"));
        let on_record = site.ledger.with_id(port);
        let server = on_record.as_ref().map_or(&address["port_details"], |it| &it.details.observed).text("device_id");
        let bindings = [format!("{id}:port_id={port}"), format!("{id}:server_id={server}")];
        let is_ours = |id: &str| site.ledger.with_id(id).is_some_and(|record| !record.borrowed);
        if bindings.iter().any(|binding| is_ours(binding)) {
            continue;
        }
        let bindings = bindings.each_ref().map(String::as_str);
        if !ownership::known(core, site.id, Kind::FloatingIpAssociation, &bindings).await?.is_empty()
            || !is_ours(id) && ownership::is_owned(core, site.id, Kind::FloatingIp, id).await?
        {
            bound.push(address);
        }
    }
    Ok(Arc::new(bound))
}
