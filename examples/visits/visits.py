#!/usr/bin/env python3
"""visits.py store|site ADDRESS...: a visit counter in two parts, each on port 8000."""

import contextlib
import errno
import os
import socket
import sqlite3
import sys
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, HTTPServer

PORT = 8000


def store() -> str:
    """Record a visit, and say which one it is."""
    with contextlib.closing(sqlite3.connect("/srv/visits.db")) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS visits (at TEXT)")
        number = database.execute("INSERT INTO visits VALUES (datetime())").lastrowid
    return f"visit {number}, counted on {socket.gethostname()}"


def site() -> str:
    """Make the page, with what the store says."""
    with urllib.request.urlopen(f"http://{os.environ['STORE']}:{PORT}/", timeout=30) as reply:
        visit = reply.read().decode()
    return f"{os.environ['GREETING']}!\nThis page comes from {socket.gethostname()}. It is {visit}.\n"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path != "/":
            self.send_error(404)
            return
        page = {"store": store, "site": site}[sys.argv[1]]()
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(page.encode())


class Server(HTTPServer):
    def server_bind(self) -> None:
        # The parent would look its own name up, and a new machine may have no name server.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)


# The playbook waits for the first address, so that one is opened last.
for address in reversed(dict.fromkeys(sys.argv[2:])):
    try:
        threading.Thread(target=Server((address, PORT), Handler).serve_forever).start()
    except OSError as error:
        # On a real cloud a floating address is the router's, which passes it on to the fixed one.
        if error.errno != errno.EADDRNOTAVAIL:
            raise
