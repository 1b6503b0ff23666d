#part-handler
"""Saves the parts that cfn-init and its kin read."""

import os

FOLDERS = ("/var/lib/heat-cfntools", "/var/lib/cloud/data")


def list_types() -> list:
    return ["text/x-cfninitdata"]


def handle_part(_cloud: object, content_type: str, name: str, payload: object) -> None:
    if content_type not in list_types():
        return
    content = payload if isinstance(payload, bytes) else str(payload).encode()
    for folder in FOLDERS:
        os.makedirs(folder, 0o700, exist_ok=True)
        path = os.path.join(folder, os.path.basename(name))
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(content)
