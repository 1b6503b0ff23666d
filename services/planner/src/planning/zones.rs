//! Puts a server's volumes in its zone. With `cross_az_attach=False`, Nova refuses a volume from any other.

use topology::{Effect, Kind, Path, Presence};

use super::draft::{Draft, plain_text, stated};

/// Covers the volumes that Nova would have made itself, and those of the machines that the planner wires. A volume
/// that one of Heat's dialects declares says where it goes, as it does to Heat.
pub fn follow_servers(draft: &mut Draft) {
    let mut pairs: Vec<(Path, Path)> = Vec::new();
    for server in draft.managed(Kind::Server) {
        let volumes = draft.follow(&draft.topology.resources[&server], "block_devices");
        let own = volumes.into_iter().filter(|(path, _)| path.starts_with(&format!("{server}/")));
        pairs.extend(own.map(|(path, _)| (server.clone(), path.to_owned())));
    }
    for attachment in draft.managed(Kind::VolumeAttachment) {
        let end = |name| Some(draft.follow(&draft.topology.resources[&attachment], name).first()?.0.to_owned());
        let ends = end("server_id").zip(end("volume_id"));
        pairs.extend(ends.filter(|(server, _)| draft.topology.workload.computes.contains_key(server)));
    }
    for (server, volume) in pairs {
        let zone = stated(&draft.topology.resources[&server], "availability_zone").and_then(plain_text);
        let zones = &draft.site_of(&volume).catalog.volume_zones;
        let zone = zones.iter().find(|known| zone.as_deref().map(zone_of) == Some(known));
        let Some(volume) = draft.topology.resources.get_mut(&volume) else { continue };
        // A copy is made in its source's zone, and Cinder refuses any other.
        let is_free =
            ["availability_zone", "snapshot_id", "source_volid"].iter().all(|it| stated(volume, it).is_none());
        if is_free && volume.kind == Kind::Volume && volume.presence == Presence::Managed {
            volume.attributes.extend(zone.map(|zone| ("availability_zone".to_owned(), zone.as_str().into())));
            // A volume that exists stays where it is, with its data, whatever becomes of its server's zone.
            volume.effects.insert("availability_zone".to_owned(), Effect::Ignored);
        }
    }
}

/// The zone in Nova's `ZONE[:HOST[:NODE]]`.
pub fn zone_of(text: &str) -> &str {
    text.split(':').next().unwrap_or(text)
}
