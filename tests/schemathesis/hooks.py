"""Gets generated requests past the first refusal: most of them are given real ids, names and files."""

import base64
import os
import random
import re
import uuid
from pathlib import Path

import requests
import schemathesis

URL = os.environ["RUNNEL_URL"]
PREFIX = os.environ["API_PREFIX"]
BEARER = f"Bearer {os.environ['RUNNEL_TOKEN']}"
BASIC = "Basic " + base64.b64encode(f"admin:{os.environ['RUNNEL_PASSWORD']}".encode()).decode()
STOCK = Path(__file__).parent.parent / "fixtures/stock"
chance = random.Random(int(os.environ.get("RUNNEL_TEST_SEED", "1")))


def get(path, authorization=BEARER):
    reply = requests.get(URL + path, headers={"Authorization": authorization}, timeout=180)
    reply.raise_for_status()
    return reply.json()


ME = get("/v1/me")["id"]
IDS = {
    path.split("/")[2]: [item["id"] for item in get(path.removesuffix("/{id}"))["items"] if item["id"] != ME]
    for path in get("/openapi.json")["paths"]
    if re.fullmatch(r"/v1/[\w-]+/\{id\}", path)
}
# The ids that the routes under each path take.
COLLECTIONS = {f"/v1/{name}/": ids for name, ids in IDS.items()}
if PREFIX:
    COLLECTIONS = {
        path.removesuffix("ids"): [found for found in get(PREFIX + path, BASIC) if found != ME]
        for path in get(f"{PREFIX}/openapi.json")["paths"]
        if path.endswith("/ids") and "{" not in path
    }
MACHINES = [machine["name"] for item in get("/v1/provisions")["items"] for machine in item["deployParameters"]]
BUNDLE = {"entry": "stack.yaml", "files": {"stack.yaml": (STOCK / "stack.yaml").read_text()}}
# Values that exist, by the name of the field or parameter that takes them.
REAL = {
    **{re.sub(r"-(\w)", lambda found: found[1].upper(), name[:-1]) + "Id": ids for name, ids in IDS.items()},
    "action": IDS["plans"],
    "basePlanId": IDS["plans"],
    "cloud": ["uni"],
    "cloudCredentialsIDs": [IDS["credentials"]],
    "cloudId": IDS["credentials"],
    "currency": ["EUR"],
    "file": [{"text": os.environ["CLOUDS_YAML"], "entry": "sandbox-demo"}],
    "group": ["web"],
    "keyPair": ["door"],
    "machine": MACHINES,
    "planID": IDS["plans"],
    "provisionID": IDS["provisions"],
    "template": [BUNDLE],
    "tosca_id": IDS["templates"],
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
    # Disabling the caller would turn the rest of the run into 401s.
    return str(uuid.UUID(int=0)) if value == ME else value


@schemathesis.hook
def before_call(context, case, kwargs):
    case.headers["Authorization"] = BASIC if PREFIX else BEARER
    for header in ("Runnel-Team", "Idempotency-Key"):
        if mostly():
            case.headers.pop(header, None)
    collection = max((path for path in COLLECTIONS if case.path.startswith(path)), key=len, default=None)
    for name, value in case.path_parameters.items():
        known = ["bob"] if name == "username" else COLLECTIONS.get(collection) if name == "id" else None
        case.path_parameters[name] = chance.choice(known) if known and mostly() else realised(value, name)
    case.query = realised(case.query)
    case.body = realised(case.body)
