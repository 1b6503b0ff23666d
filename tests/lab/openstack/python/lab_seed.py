"""What a fresh lab contains, created through the public APIs."""
import ipaddress
import json
import time
import urllib.error
import urllib.request

REGION = "RegionOne"
PASSWORD = "lab-password"

# name, vCPUs, RAM in MiB, disk in GiB, extra specs
FLAVORS = [
    ("m1.tiny", 1, 512, 1, {}),
    ("m1.small", 1, 2048, 20, {}),
    ("m1.medium", 2, 4096, 40, {}),
    ("m1.large", 4, 8192, 80, {}),
    ("m1.xlarge", 8, 16384, 160, {}),
    ("c1.large", 8, 8192, 40, {}),
    ("r1.large", 4, 32768, 80, {}),
    ("d1.large", 4, 8192, 80, {"hw:cpu_policy": "dedicated"}),
    ("v1.small", 1, 2048, 0, {}),  # no disk: it boots only from a volume
]

# name, os_distro, os_version; oldest first
IMAGES = [
    ("ubuntu-22.04-old", "ubuntu", "22.04"),
    ("ubuntu-24.04", "ubuntu", "24.04"),
    ("debian-12", "debian", "12"),
    ("ubuntu-22.04", "ubuntu", "22.04"),
]

# catalog name, type, port name, path
CATALOG = [
    ("glance", "image", "glance", ""),
    ("placement", "placement", "placement", ""),
    ("neutron", "network", "neutron", ""),
    ("nova", "compute", "nova", "/v2.1"),
    ("cinderv3", "volumev3", "cinder", "/v3/%(project_id)s"),
    ("heat", "orchestration", "heat", "/v1/%(project_id)s"),
    ("heat-cfn", "cloudformation", "heat_cfn", "/v1"),
]

direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Session:
    """A user, logged in to the project of the same name."""

    def __init__(self, ports, user):
        self.ports = ports
        self.headers = {"User-Agent": "openstack-lab"}
        named = {"name": user, "domain": {"id": "default"}}
        reply = self.send("POST", "keystone", "/v3/auth/tokens", {"auth": {
            "identity": {"methods": ["password"], "password": {"user": {**named, "password": PASSWORD}}},
            "scope": {"project": named}}})
        self.headers["X-Auth-Token"] = reply.headers["X-Subject-Token"]

    def send(self, method, service, path, body=None):
        raw = isinstance(body, bytes)
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.ports[service]}{path}", method=method,
            data=body if raw or body is None else json.dumps(body).encode(),
            headers={**self.headers, "Content-Type": "application/" + ("octet-stream" if raw else "json")})
        try:
            return direct.open(request, timeout=120)
        except urllib.error.HTTPError as error:
            raise RuntimeError(f"{method} {request.full_url}: {error.code} {error.read().decode()}") from None

    def create(self, service, prefix, kind, **fields):
        return json.load(self.send("POST", service, f"{prefix}/{kind}s", {kind: fields}))[kind]["id"]


def seed_identity(ports):
    admin = Session(ports, "admin")

    def create(kind, **fields):
        return admin.create("keystone", "/v3", kind, **fields)

    roles = {role["name"]: role["id"] for role in json.load(admin.send("GET", "keystone", "/v3/roles"))["roles"]}
    for name in ("service", "heat_stack_user"):
        roles[name] = create("role", name=name)

    def add_user(name, scope, role_names, **fields):
        user = create("user", name=name, password=PASSWORD, **fields)
        for role in role_names:
            admin.send("PUT", "keystone", f"/v3/{scope}/users/{user}/roles/{roles[role]}")

    demo = create("project", name="demo", domain_id="default")
    add_user("demo", f"projects/{demo}", ["member"], domain_id="default", default_project_id=demo)
    service = create("project", name="service", domain_id="default")
    for name in ("glance", "placement", "neutron", "nova", "cinder", "heat"):
        add_user(name, f"projects/{service}", ["admin", "service"], domain_id="default")
    heat = create("domain", name="heat")
    add_user("heat_domain_admin", f"domains/{heat}", ["admin"], domain_id=heat)

    for name, kind, port, path in CATALOG:
        service_id = create("service", name=name, type=kind)
        for interface in ("public", "internal", "admin"):
            create("endpoint", service_id=service_id, interface=interface, region_id=REGION,
                   url=f"http://127.0.0.1:{ports[port]}{path}")


def seed_public_network(ports, public_cidr):
    admin = Session(ports, "admin")
    for old in json.load(admin.send("GET", "neutron", "/v2.0/networks?name=public"))["networks"]:
        admin.send("DELETE", "neutron", f"/v2.0/networks/{old['id']}")
    public = admin.create("neutron", "/v2.0", "network", name="public", **{
        "router:external": True, "provider:network_type": "flat", "provider:physical_network": "public"})
    # The last 256 addresses stay out of the pool, for the host's own use.
    block = ipaddress.IPv4Network(public_cidr)
    admin.create("neutron", "/v2.0", "subnet", name="public-subnet", network_id=public, ip_version=4,
                 cidr=public_cidr, enable_dhcp=False,
                 allocation_pools=[{"start": str(block[10]), "end": str(block[-258])}])


def seed_resources(ports, public_cidr):
    admin = Session(ports, "admin")

    for number, (name, vcpus, ram, disk, specs) in enumerate(FLAVORS, 1):
        admin.create("nova", "/v2.1", "flavor", id=str(number), name=name, vcpus=vcpus, ram=ram, disk=disk)
        if specs:
            admin.send("POST", "nova", f"/v2.1/flavors/{number}/os-extra_specs", {"extra_specs": specs})

    for name, distro, version in IMAGES:
        if name == IMAGES[-1][0]:
            time.sleep(1)  # created_at counts whole seconds
        image = json.load(admin.send("POST", "glance", "/v2/images", {
            "name": name, "os_distro": distro, "os_version": version,
            "visibility": "public", "disk_format": "raw", "container_format": "bare"}))
        admin.send("PUT", "glance", image["file"], name.encode().ljust(1024, b"\0"))

    seed_public_network(ports, public_cidr)

    # Listing makes Neutron create the project's default security group.
    for session in (admin, Session(ports, "demo")):
        session.send("GET", "neutron", "/v2.0/security-groups")
