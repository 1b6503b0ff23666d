"""lab_guests.py HOOK GUESTS_DIR DATABASE_SOCKET SWITCH: keep one guest per built server.

Polls the Nova and Neutron databases and calls `HOOK up ID DIR`,
`HOOK address ID IP`, `HOOK release ID IP` and `HOOK down ID`. GUESTS_DIR has a folder per live guest.
`HOOK stop ID` and `HOOK start ID` follow a server that is stopped, shelved, started or rebooted.
A server that is rebuilt gets a new guest. Its image's properties `lab_system` and `lab_mtu` are passed on.
Only a server created since the time in the file SWITCH gets a guest, and none does without that file.
"""
import base64
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pymysql

SERVERS = """SELECT uuid, hostname, key_data, user_data, CAST(created_at AS CHAR),
               (SELECT COUNT(*) FROM nova.instance_actions WHERE instance_uuid = i.uuid AND action = 'rebuild'),
               (SELECT value FROM glance.image_properties WHERE image_id = i.image_ref AND name = 'lab_system'),
               (SELECT value FROM glance.image_properties WHERE image_id = i.image_ref AND name = 'lab_mtu'),
               vm_state NOT IN ('stopped', 'shelved', 'shelved_offloaded'),
               (SELECT COUNT(*) FROM nova.instance_actions WHERE instance_uuid = i.uuid AND action = 'reboot')
             FROM nova.instances i WHERE deleted = 0 AND launched_at IS NOT NULL"""
# Floating and fixed addresses, but only those of the guests' own range: any other may be someone's real one.
ADDRESSES = """SELECT * FROM (
                 SELECT p.device_id, f.floating_ip_address AS address, 1 AS is_floating FROM neutron.floatingips f
                 JOIN neutron.ports p ON p.id = f.fixed_port_id
                 UNION SELECT p.device_id, a.ip_address, 0 FROM neutron.ipallocations a
                 JOIN neutron.ports p ON p.id = a.port_id
               ) held WHERE address LIKE '198.18.%'"""

hook, guests_dir, database_socket, switch = sys.argv[1], Path(sys.argv[2]), sys.argv[3], Path(sys.argv[4])


def call_hook(*args):
    try:
        outcome = subprocess.run([hook, *args], start_new_session=True, timeout=300).returncode
    except (OSError, subprocess.TimeoutExpired) as error:
        outcome = error
    print(time.strftime("%FT%T"), *args, "->", outcome, flush=True)


def start_guest(server):
    server_id, hostname, public_key, user_data, _created, rebuilds, system, mtu, _is_on, reboots = server
    folder = guests_dir / server_id
    folder.mkdir()
    (folder / "hostname").write_text(f"{hostname}\n")
    (folder / "authorized_keys").write_text(f"{public_key.strip()}\n" if public_key else "")
    (folder / "user-data").write_bytes(base64.b64decode(user_data or ""))
    (folder / "system").write_text(system or "")
    (folder / "mtu").write_text(mtu or "")
    (folder / "rebuilds").write_text(str(rebuilds))
    (folder / "power").write_text(f"on {reboots}")
    call_hook("up", server_id, str(folder))


def follow_power(server: tuple) -> bool:
    """Stops, starts or reboots a guest to match its server. True if it did, which takes the guest's addresses."""
    server_id, is_on, reboots = server[0], server[8], server[9]
    power, wanted = guests_dir / server_id / "power", f"on {reboots}" if is_on else "off"
    if power.read_text() == wanted:
        return False
    call_hook("stop", server_id)
    if is_on:
        call_hook("start", server_id)
    power.write_text(wanted)
    return True


def stop_guest(server_id):
    call_hook("down", server_id)
    shutil.rmtree(guests_dir / server_id)


def live_guests():
    return {folder.name for folder in guests_dir.iterdir()}


def is_rebuilt(server):
    started_after = guests_dir / server[0] / "rebuilds"
    return started_after.exists() and started_after.read_text() != str(server[5])


def gets_guest(server):
    try:
        since = switch.read_text()
    except FileNotFoundError:
        return False
    return bool(since) and server[4] >= since


def main():
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    cursor = pymysql.connect(unix_socket=database_socket, user="root", autocommit=True).cursor()
    announced = set()
    with ThreadPoolExecutor(4) as pool:
        while not stopping.wait(0.25):
            cursor.execute(SERVERS)
            live = live_guests()
            servers = {row[0]: row for row in cursor if row[0] in live or gets_guest(row)}
            cursor.execute(ADDRESSES)
            addresses = {row for row in cursor if row[0] in servers and servers[row[0]][8]}
            # Downs go first, so that a reused address is free by the time it is given out.
            rebuilt = {server_id for server_id, server in servers.items() if is_rebuilt(server)}
            list(pool.map(stop_guest, live_guests() - servers.keys() | rebuilt))
            announced = {pair for pair in announced if pair[0] in servers.keys() - rebuilt}
            list(pool.map(lambda pair: call_hook("release", *pair[:2]), announced - addresses))
            list(pool.map(start_guest, [servers[new] for new in servers.keys() - live_guests()]))
            followed = zip(servers, pool.map(follow_power, servers.values()), strict=True)
            switched = {server_id for server_id, did in followed if did}
            announced = {pair for pair in announced if pair[0] not in switched}
            # A guest sends from its first address, which must be the fixed one, as an overlay network checks that.
            for is_floating in (0, 1):
                new = [pair for pair in addresses - announced if pair[2] == is_floating]
                list(pool.map(lambda pair: call_hook("address", *pair[:2]), new))
            announced = addresses
        list(pool.map(stop_guest, live_guests()))


if __name__ == "__main__":
    main()
