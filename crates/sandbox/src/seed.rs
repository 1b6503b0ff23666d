//! What a fresh cloud contains. It is the same as in the lab, with all of the lab's optional services.

use std::net::Ipv4Addr;

use axum::http::HeaderMap;
use ipnet::Ipv4Net;
use serde_json::{Value, json};

use crate::api::{Caller, Fields, Request, Result};
use crate::cloud::Cloud;
use crate::{Config, guest, identity, image, network};

/// The password of the users `admin` and `demo`.
pub const PASSWORD: &str = "sandbox-password";

/// Name, vCPUs, RAM in MiB and disk in GiB. Ids count from 1.
const FLAVORS: &[(&str, u32, u32, u32)] = &[
    ("m1.tiny", 1, 512, 1),
    ("m1.small", 1, 2048, 20),
    ("m1.medium", 2, 4096, 40),
    ("m1.large", 4, 8192, 80),
    ("m1.xlarge", 8, 16384, 160),
    ("c1.large", 8, 8192, 40),
    ("r1.large", 4, 32768, 80),
    ("d1.large", 4, 8192, 80),
    ("v1.small", 1, 2048, 0),
];

/// Name, distribution and version, oldest first.
const IMAGES: &[(&str, &str, &str)] = &[
    ("ubuntu-22.04-old", "ubuntu", "22.04"),
    ("ubuntu-24.04", "ubuntu", "24.04"),
    ("debian-12", "debian", "12"),
    ("ubuntu-22.04", "ubuntu", "22.04"),
];

/// Name, type, path segment and what follows it.
const CATALOG: &[(&str, &str, &str, &str)] = &[
    ("keystone", "identity", "identity", "/v3"),
    ("glance", "image", "image", ""),
    ("neutron", "network", "network", ""),
    ("nova", "compute", "compute", "/v2.1"),
    ("cinderv3", "volumev3", "volume", "/v3/%(project_id)s"),
    ("octavia", "load-balancer", "load-balancer", ""),
    ("designate", "dns", "dns", ""),
    ("swift", "object-store", "object-store", "/v1/AUTH_%(project_id)s"),
    ("manilav2", "sharev2", "share", "/v2"),
    ("barbican", "key-manager", "key-manager", ""),
    ("aodh", "alarming", "alarming", ""),
];

struct Seeder {
    cloud: Cloud,
    caller: Caller,
}

impl Seeder {
    fn send(&mut self, method: &str, path: &str, body: Value) -> Result<Value> {
        let request = Request::new(method, path, "", HeaderMap::new(), body);
        Ok(self.cloud.transact(&request, Some(self.caller.clone()))?.body)
    }

    fn create(&mut self, prefix: &str, kind: &str, fields: Value) -> Result<String> {
        Ok(self.send("POST", &format!("{prefix}/{kind}s"), json!({kind: fields}))?[kind].id().to_owned())
    }

    fn identity(&mut self, kind: &str, fields: Value) -> Result<String> {
        self.create("/identity/v3", kind, fields)
    }

    /// Makes a user with a role in a project of the same name, and returns the project.
    fn tenant(&mut self, name: &str, role: &str) -> Result<String> {
        let project = self.identity("project", json!({"name": name}))?;
        let user = self.identity("user", json!({"name": name, "password": PASSWORD, "default_project_id": project}))?;
        self.send("PUT", &format!("/identity/v3/projects/{project}/users/{user}/roles/{role}"), Value::Null)?;
        Ok(project)
    }

    fn region(&mut self, region: &str, public: Ipv4Net) -> Result<()> {
        let compute = format!("/{region}/compute/v2.1");
        for (index, (name, vcpus, ram, disk)) in FLAVORS.iter().enumerate() {
            let id = (index + 1).to_string();
            self.create(&compute, "flavor", json!({"id": id, "name": name, "vcpus": vcpus, "ram": ram, "disk": disk}))?;
        }
        let pinned = json!({"extra_specs": {"hw:cpu_policy": "dedicated"}});
        self.send("POST", &format!("{compute}/flavors/8/os-extra_specs"), pinned)?;
        for (index, (name, distribution, version)) in IMAGES.iter().enumerate() {
            let time = format!("2025-01-0{}T00:00:00Z", index + 1);
            let fields = json!({"name": name, "os_distro": distribution, "os_version": version, "created_at": time, "updated_at": time});
            image::add(&mut self.cloud, &self.caller.project, &fields);
        }
        let neutron = format!("/{region}/network/v2.0");
        let network = json!({
            "name": "public", "router:external": true, "provider:network_type": "flat", "provider:physical_network": "public",
        });
        let network = self.create(&neutron, "network", network)?;
        let (start, end) = (u32::from(public.network()) + 10, u32::from(public.broadcast()) - 257);
        let subnet = json!({
            "name": "public-subnet", "network_id": network, "ip_version": 4, "cidr": public, "enable_dhcp": false,
            "allocation_pools": [{"start": Ipv4Addr::from(start), "end": Ipv4Addr::from(end)}],
        });
        self.create(&neutron, "subnet", subnet).map(drop)
    }
}

pub fn cloud(config: Config, url: String, guest_site: Option<guest::Site>) -> Result<Cloud> {
    let regions = config.regions.clone();
    let public = guest_site.map_or(Ipv4Net::new_assert(Ipv4Addr::new(198, 18, 0, 0), 17), |site| site.public);
    // The seed must fit whatever the quotas are.
    let mut cloud = Cloud::new(config, url, guest_site);
    let quotas = std::mem::take(&mut cloud.config.quotas);
    let domain =
        json!({"id": "default", "name": "Default", "description": "The default domain", "enabled": true, "tags": []});
    cloud.store.put(identity::DOMAIN, domain);

    let mut seeder = Seeder { cloud, caller: Caller { admin: true, ..Caller::default() } };
    let admin = seeder.identity("role", json!({"name": "admin"}))?;
    let member = seeder.identity("role", json!({"name": "member"}))?;
    seeder.identity("role", json!({"name": "reader"}))?;
    seeder.caller.project = seeder.tenant("admin", &admin)?;
    let demo = seeder.tenant("demo", &member)?;
    for region in &regions {
        seeder.identity("region", json!({"id": region}))?;
    }
    let without = seeder.cloud.config.without.clone();
    for (name, kind, segment, suffix) in CATALOG.iter().filter(|entry| without.iter().all(|kind| kind != entry.1)) {
        let service = seeder.identity("service", json!({"name": name, "type": kind}))?;
        for (index, region) in regions.iter().enumerate() {
            seeder.cloud.store.region = if *kind == "identity" { 0 } else { index };
            let url = format!("{}{suffix}", seeder.cloud.root(segment));
            for interface in ["public", "internal", "admin"] {
                let endpoint = json!({"service_id": service, "interface": interface, "region_id": region, "url": url});
                seeder.identity("endpoint", endpoint)?;
            }
        }
    }
    for region in &regions {
        seeder.region(region, public)?;
        network::default_group(&mut seeder.cloud, &demo);
    }

    let mut cloud = seeder.cloud;
    cloud.config.quotas = quotas;
    cloud.seeded_up_to = cloud.store.mark();
    cloud.store.commit();
    Ok(cloud)
}
