"""Gets generated requests past the first refusal: most of them are given real ids, names and files."""

import os
import random
import re
import uuid
from pathlib import Path

import requests
import schemathesis

URL = os.environ["RUNNEL_URL"]
BEARER = f"Bearer {os.environ['RUNNEL_TOKEN']}"
STOCK = Path(__file__).parent.parent / "fixtures/stock"
chance = random.Random(int(os.environ.get("RUNNEL_TEST_SEED", "1")))


def get(path):
    reply = requests.get(URL + path, headers={"Authorization": BEARER}, timeout=180)
    reply.raise_for_status()
    return reply.json()


ME = get("/v1/me")["id"]
IDS = {
    path.split("/")[2]: [item["id"] for item in get(path.removesuffix("/{id}"))["items"] if item["id"] != ME]
    for path in get("/openapi.json")["paths"]
    if re.fullmatch(r"/v1/[\w-]+/\{id\}", path)
}
MACHINES = [machine["name"] for item in get("/v1/provisions")["items"] for machine in item["deployParameters"]]
BUNDLE = {"entry": "stack.yaml", "files": {"stack.yaml": (STOCK / "stack.yaml").read_text()}}
# Values that exist, by the name of the field or parameter that takes them.
REAL = {
    **{re.sub(r"-(\w)", lambda found: found[1].upper(), name[:-1]) + "Id": ids for name, ids in IDS.items()},
    "basePlanId": IDS["plans"],
    "cloudId": IDS["credentials"],
    "cloud": ["uni"],
    "currency": ["EUR"],
    "file": [{"text": os.environ["CLOUDS_YAML"], "entry": "sandbox-demo"}],
    "group": ["web"],
    "keyPair": ["door"],
    "machine": MACHINES,
    "template": [BUNDLE],
    "workflow": ['{"tasks": [{"id": "one", "runtime": 1}]}'],
}


def mostly():
    return chance.random() < 0.8


def realised(value, name=None):
    """The value with most of its references made real. What has the wrong type keeps it."""
    known = REAL.get(name)
    if known and type(value) is type(known[0]) and mostly():
        return chance.choice(known)
    if name in ("name", "username") and isinstance(value, str) and mostly():
        return f"n{chance.randrange(10**9)}"
    if isinstance(value, dict):
        return {key: realised(field, key) for key, field in value.items()}
    if isinstance(value, list):
        return [realised(item) for item in value]
    return value


@schemathesis.hook
def before_call(context, case, kwargs):
    case.headers["Authorization"] = BEARER
    for header in ("Runnel-Team", "Idempotency-Key"):
        if mostly():
            case.headers.pop(header, None)
    collection = case.path.split("/")[2]
    path = {"id": IDS.get(collection), "username": ["bob"], "provisionId": IDS["provisions"]}
    for name, value in case.path_parameters.items():
        if path.get(name) and mostly():
            case.path_parameters[name] = chance.choice(path[name])
        elif value == ME:
            # Disabling the caller would turn the rest of the run into 401s.
            case.path_parameters[name] = str(uuid.UUID(int=0))
    case.query = realised(case.query)
    case.body = realised(case.body)
