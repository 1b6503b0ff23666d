"""lab_swift.py SERVER|rings FOLDER [PORT...]: runs one of Swift's servers, or builds its rings, with no /etc/swift."""
import sys

from swift.common import utils

name, folder, *ports = sys.argv[1:]
utils.set_swift_dir(folder)

if name == "rings":
    from swift.common.ring import RingBuilder

    for ring, port in zip(["account", "container", "object"], ports, strict=True):
        builder = RingBuilder(4, 1, 0)
        builder.add_dev({"id": 0, "region": 1, "zone": 1, "ip": "127.0.0.1", "port": int(port), "device": "disk",
                         "replication_ip": "127.0.0.1", "replication_port": int(port), "weight": 1, "meta": ""})
        builder.rebalance()
        builder.get_ring().save(f"{folder}/{ring}.ring.gz")
else:
    from swift.common.wsgi import run_wsgi

    sys.exit(run_wsgi(f"{folder}/swift-{name}.conf", f"{name}-server", verbose=True))
