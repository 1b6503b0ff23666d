"""Prints each task's result on each host as one line of JSON, for the deployer to read."""

from __future__ import annotations

import contextlib
import json
import os
import pathlib
import re
import socket
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import yaml
from ansible.errors import AnsibleError
from ansible.parsing.vault import VaultLib, VaultSecret
from ansible.plugins.callback import CallbackBase
from ansible.plugins.loader import action_loader

DOCUMENTATION = """
name: runnel
type: stdout
short_description: Results as lines of JSON
description: Read by Runnel's deployer.
"""

# The deployer masks secrets and then cuts much shorter. These limits only keep a line within what it reads.
TEXT_LIMIT = 1 << 20
LINE_LIMIT = 8 << 20
VAULT = re.compile(rb"(\$ANSIBLE_VAULT;[^\r\n]+)((?:\r?\n[ \t]*[0-9a-f]+(?=\r?$))+)", re.MULTILINE)


def plain(value: Any) -> Any:
    """Returns `value` as JSON can hold it."""
    if isinstance(value, Mapping):
        return {plain(str(key)): plain(entry) for key, entry in value.items()}
    if isinstance(value, (list, tuple, set)):
        return [plain(item) for item in value]
    if value is None or isinstance(value, int) or isinstance(value, float) and abs(value) < float("inf"):
        return value
    return str(value)[:TEXT_LIMIT].encode(errors="replace").decode()


def outcome(result: Mapping[str, Any]) -> dict[str, Any]:
    """Returns what is worth keeping of a result, or of one round of a loop."""
    if "censored" in result or result.get("_ansible_no_log"):
        return {"changed": bool(result.get("changed")), "censored": True}
    kept = {key: value for key, value in result.items() if key not in ("stdout_lines", "stderr_lines", "exception")}
    # Facts are bulky, and `include_vars` returns a whole file of secrets as facts.
    if isinstance(kept.get("ansible_facts"), Mapping):
        kept["ansible_facts"] = sorted(map(str, kept["ansible_facts"]))
    if isinstance(kept.get("results"), list):
        kept["results"] = [outcome(item) if isinstance(item, Mapping) else item for item in kept["results"]]
    return kept


def leaves(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    else:
        for part in value.values() if isinstance(value, dict) else value or ():
            yield from leaves(part)


def vault_values(project: pathlib.Path, password: bytes) -> Iterator[str]:
    """Yields the values in the project's Vault files and `!vault` strings."""
    vault = VaultLib([("default", VaultSecret(password))])
    for path in filter(pathlib.Path.is_file, project.rglob("*")):
        for match in VAULT.finditer(path.read_bytes()):
            try:
                text = vault.decrypt(match[1] + b"\n" + b"\n".join(match[2].split())).decode(errors="replace")
            except AnsibleError:
                continue  # Ansible reports it if the playbook needs it.
            try:
                document = yaml.load(text, yaml.BaseLoader)
            except yaml.YAMLError:
                document = None
            yield from leaves(document) if isinstance(document, dict) and match.start() == 0 else [text]


def warnings(result: Mapping[str, Any]) -> Iterator[str]:
    """Yields what Ansible's own callback would show as warnings."""
    if "censored" in result:
        return
    yield from map(str, result.get("warnings") or ())
    for deprecation in result.get("deprecations") or ():
        yield str(deprecation.get("msg") if isinstance(deprecation, Mapping) else deprecation)


def keep(file: pathlib.Path, project: pathlib.Path) -> None:
    """Hands a file to the deployer, which stops reading at its limit."""
    path = file.relative_to(project if project in file.parents else file.anchor)
    with socket.socket(socket.AF_UNIX) as relay, file.open("rb") as source, contextlib.suppress(ConnectionError):
        relay.connect(os.environ["RUNNEL_RELAY"])
        relay.sendall(json.dumps({"keep": plain(str(path))}).encode() + b"\n")
        relay.sendfile(source)
        relay.shutdown(socket.SHUT_WR)
        relay.recv(1)


def keep_fetched_files(action: Any, project: pathlib.Path) -> None:
    """Has the action `fetch` keep what it writes. Its result would not do, as no_log takes the path out of that."""
    fetch = action.run

    def fetch_and_keep(self: Any, *arguments: Any, **options: Any) -> Any:
        result = fetch(self, *arguments, **options)
        if result.get("dest") and not result.get("failed"):
            keep(pathlib.Path(os.path.abspath(result["dest"])), project)
        return result

    action.run = fetch_and_keep


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "runnel"

    def __init__(self) -> None:
        super().__init__()
        # A warning must stay on one line, with any secret in it whole.
        self._display.columns = TEXT_LIMIT
        self.project = pathlib.Path.cwd()
        self.play = ""
        self.started = 0
        self.numbers: dict[str, int] = {}
        # By host and task: whether each round of a loop has failed, which not every version puts in the result.
        self.rounds: dict[tuple[str, str], list[bool]] = {}
        for action in {action_loader.get(name, class_only=True) for name in ("fetch", "ansible.builtin.fetch")}:
            keep_fetched_files(action, self.project)

    def emit(self, event: str, **fields: Any) -> None:
        line = json.dumps(plain({"event": event, **fields}))
        if len(line) > LINE_LIMIT:
            brief = {key: fields["result"].get(key) for key in ("changed", "rc")}
            line = json.dumps(plain({"event": event, **fields, "result": brief, "truncated": True}))
        sys.stdout.write(f"\n{line}\n")
        sys.stdout.flush()

    def report(self, result: Any, verdict: str) -> None:
        task = result._task
        kept = outcome(result._result)
        failures = self.rounds.pop((result._host.get_name(), task._uuid), [])
        if failures and len(failures) == len(kept.get("results", ())):
            kept["results"] = [{**round, "failed": failures[index]} for index, round in enumerate(kept["results"])]
        self.warn(result)
        self.emit(
            "result",
            host=result._host.get_name(),
            play=self.play,
            task=task.get_name(),
            number=self.numbers.get(task._uuid, self.started),
            location=(task.get_path() or "").replace(f"{self.project}/", "") or None,
            module=task.action,
            verdict=verdict,
            result=kept,
        )

    def warn(self, result: Any) -> None:
        for message in warnings(result._result):
            self.emit("warning", message=message)

    def end_round(self, result: Any, *, failed: bool) -> None:
        self.rounds.setdefault((result._host.get_name(), result._task._uuid), []).append(failed)
        self.warn(result)

    def v2_playbook_on_start(self, playbook: Any) -> None:
        if password_file := os.environ.get("ANSIBLE_VAULT_PASSWORD_FILE"):
            values = vault_values(self.project, pathlib.Path(password_file).read_bytes().strip())
            for value in values:
                self.emit("secret", value=value)

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self.play = play.get_name()

    def v2_playbook_on_no_hosts_matched(self) -> None:
        self.emit("warning", message=f"the play '{self.play}' matches no machine")

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool = False) -> None:
        self.started += 1
        self.numbers[task._uuid] = self.started
        self.emit("start", play=self.play, task=task.get_name())

    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        self.v2_playbook_on_task_start(task)

    def v2_runner_on_ok(self, result: Any) -> None:
        self.report(result, "changed" if result._result.get("changed") else "ok")

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self.report(result, "ignored" if ignore_errors else "failed")

    def v2_runner_on_skipped(self, result: Any) -> None:
        self.report(result, "skipped")

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self.report(result, "ignored" if result._task.ignore_unreachable else "unreachable")

    def v2_runner_item_on_ok(self, result: Any) -> None:
        self.end_round(result, failed=False)

    def v2_runner_item_on_skipped(self, result: Any) -> None:
        self.end_round(result, failed=False)

    def v2_runner_item_on_failed(self, result: Any) -> None:
        self.end_round(result, failed=True)

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self.emit("recap", hosts={host: stats.summarize(host) for host in stats.processed})
