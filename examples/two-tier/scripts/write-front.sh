#!/bin/sh -e
mkdir -p /srv/front
printf 'http://%s:9000/special' "${menu_address:?}" >/srv/front/menu-url
cat >/srv/front/front.py <<'END'
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import urlopen


class Page(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        special = urlopen(Path("/srv/front/menu-url").read_text(), timeout=5).read()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"Today's special: " + special)


ThreadingHTTPServer(("", 8000), Page).serve_forever()
END
