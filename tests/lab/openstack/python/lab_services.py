"""The optional services: what each needs, and how it enters the catalog."""
import json
from dataclasses import dataclass, field

from lab_seed import REGION, Session


@dataclass
class Optional:
    catalog_type: str
    path: str = ""
    schema: list[str] = field(default_factory=list)  # the command that creates its tables
    role: str = ""  # what its default policy asks of a member
    inventory: dict[str, str] = field(default_factory=dict)  # kind: query for (id, name)


def octavia_rows(table: str, name: str = "name") -> str:
    return f"SELECT id, {name} FROM octavia.{table} WHERE provisioning_status != 'DELETED'"


OPTIONAL = {
    "octavia": Optional("load-balancer", schema=["octavia-db-manage", "upgrade", "head"], role="load-balancer_member",
                        inventory={"load-balancer": octavia_rows("load_balancer"), "listener": octavia_rows("listener"),
                                   "pool": octavia_rows("pool"), "member": octavia_rows("member", "ip_address"),
                                   "health-monitor": octavia_rows("health_monitor"),
                                   "l7-policy": octavia_rows("l7policy"), "l7-rule": octavia_rows("l7rule", "value")}),
    "designate": Optional("dns", schema=["designate-manage", "database", "sync"], inventory={
        "zone": "SELECT id, name FROM designate.zones WHERE deleted = '0'",
        "record-set": "SELECT r.id, r.name FROM designate.recordsets r JOIN designate.zones z ON z.id = r.zone_id "
                      "WHERE z.deleted = '0' AND r.type NOT IN ('SOA', 'NS')"}),
    "swift": Optional("object-store", "/v1/AUTH_%(project_id)s"),
    "manila": Optional("sharev2", "/v2", ["manila-manage", "db", "sync"], inventory={
        "share": "SELECT id, display_name FROM manila.shares WHERE deleted = 'False'",
        "share-network": "SELECT id, name FROM manila.share_networks WHERE deleted = 'False'"}),
    "barbican": Optional("key-manager", schema=["barbican-manage", "db", "upgrade"], role="creator", inventory={
        "secret": "SELECT id, name FROM barbican.secrets WHERE NOT deleted",
        "secret-container": "SELECT id, name FROM barbican.containers WHERE NOT deleted"}),
}


def publish(ports: dict[str, int], name: str) -> list[str]:
    """Lists a service in the catalog, lets `demo` use it, and returns the ids of what that has made."""
    admin, optional = Session(ports, "admin"), OPTIONAL[name]
    made = [admin.create("keystone", "/v3", "service", name=name, type=optional.catalog_type)]
    made.append(admin.create("keystone", "/v3", "endpoint", service_id=made[0], interface="public", region_id=REGION,
                             url=f"http://127.0.0.1:{ports[name]}{optional.path}"))
    if optional.role:
        made.append(admin.create("keystone", "/v3", "role", name=optional.role))
        for who in ("demo", "admin"):
            user, project = (id_of(admin, kind, who) for kind in ("users", "projects"))
            admin.send("PUT", "keystone", f"/v3/projects/{project}/users/{user}/roles/{made[-1]}")
    return made


def id_of(admin: Session, plural: str, name: str) -> str:
    return json.load(admin.send("GET", "keystone", f"/v3/{plural}?name={name}"))[plural][0]["id"]


def seed_share_type(ports: dict[str, int]) -> None:
    admin = Session(ports, "admin")
    admin.headers["X-OpenStack-Manila-API-Version"] = "2.60"
    specs = {"driver_handles_share_servers": "False"}
    admin.send("POST", "manila", "/v2/types", {"share_type": {"name": "default", "extra_specs": specs}})


def has_share_pool(ports: dict[str, int]) -> bool:
    admin = Session(ports, "admin")
    admin.headers["X-OpenStack-Manila-API-Version"] = "2.60"
    return bool(json.load(admin.send("GET", "manila", "/v2/scheduler-stats/pools"))["pools"])


def containers(ports: dict[str, int]) -> list[tuple[str, str, str]]:
    """Swift keeps no table of them, so each project's account is asked."""
    admin, found = Session(ports, "admin"), []
    for who in ("demo", "admin"):
        reply = Session(ports, who).send("GET", "swift", f"/v1/AUTH_{id_of(admin, 'projects', who)}?format=json")
        found += [("container", f"{who}/{it['name']}", it["name"]) for it in json.load(reply)]
    return found
