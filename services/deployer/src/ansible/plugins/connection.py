"""Stands in for Ansible's SSH connection: the deployer runs each command, and keeps the keys.

A request is one line of JSON, then the command's input until the socket is shut. The reply is a series of frames: a
kind, a length of four bytes, and that much data. The callback plugin makes one more request, with `keep`, whose input
is a fetched file.
"""

from __future__ import annotations

import contextlib
import io
import json
import os
import shlex
import shutil
import socket
import struct
import threading
from collections.abc import Iterator
from typing import BinaryIO

from ansible.errors import AnsibleConnectionFailure, AnsibleError, AnsibleFileNotFound
from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = """
name: ssh
short_description: SSH through Runnel's deployer
description: Reaches the machines of the provision, and nothing else.
author: Runnel
options:
  machine:
    description: The machine's name in the provision.
    vars: [{name: runnel_machine}]
  host:
    description: The address of a host that is not from Runnel's inventory.
    vars: [{name: ansible_host}]
  remote_user:
    description: Who logs in, in place of the machine's own login user.
    vars: [{name: ansible_user}, {name: ansible_ssh_user}]
    keyword: [{name: remote_user}]
  pipelining:
    description: Sends a module on the command's input.
    type: boolean
    default: true
    vars: [{name: ansible_pipelining}, {name: ansible_ssh_pipelining}]
"""

OUT, ERR, EXIT, UNREACHABLE = b"o", b"e", b"x", b"u"


def frames(relay: socket.socket) -> Iterator[tuple[bytes, bytes]]:
    """Yields the reply's frames, up to the exit status."""
    with relay.makefile("rb") as reply:
        while len(header := reply.read(5)) == 5:
            kind, length = struct.unpack("!cI", header)
            data = reply.read(length)
            if kind == UNREACHABLE:
                raise AnsibleConnectionFailure(data.decode())
            yield kind, data
            if kind == EXIT:
                return
    raise AnsibleConnectionFailure("the deployer closed the connection")


def feed(relay: socket.socket, source: BinaryIO) -> None:
    """Sends a command's input, which the command is free not to read."""
    with contextlib.suppress(OSError):
        with relay.makefile("wb") as sink:
            shutil.copyfileobj(source, sink)
        relay.shutdown(socket.SHUT_WR)


class Connection(ConnectionBase):
    transport = "runnel"
    has_pipelining = True
    has_tty = False

    def _connect(self) -> Connection:
        self._connected = True
        return self

    def _request(self, command: str | None) -> socket.socket:
        request = {
            "machine": self.get_option("machine"),
            "address": self.get_option("host") or self._play_context.remote_addr,
            "user": self.get_option("remote_user"),
            "command": command,
        }
        relay = socket.socket(socket.AF_UNIX)
        relay.connect(os.environ["RUNNEL_RELAY"])
        relay.sendall(json.dumps(request).encode() + b"\n")
        return relay

    def _run(self, command: str, source: BinaryIO, stdout: BinaryIO, prompts: bool = False) -> tuple[int, bytes]:
        with self._request(command) as relay:
            reply = frames(relay)
            if prompts:
                self._answer_prompt(relay, reply)
            threading.Thread(target=feed, args=(relay, source), daemon=True).start()
            status, stderr = 0, b""
            for kind, data in reply:
                if kind == OUT:
                    stdout.write(data)
                elif kind == ERR:
                    stderr += data
                else:
                    status = int(data)
            return status, stderr

    def _answer_prompt(self, relay: socket.socket, reply: Iterator[tuple[bytes, bytes]]) -> None:
        """Gives `become` its password, and returns once it has succeeded."""
        seen, answered = b"", False
        for kind, data in reply:
            if kind == EXIT:
                break
            seen += data
            if self.become.check_success(seen):
                return
            if self.become.check_password_prompt(seen):
                if answered:
                    break
                relay.sendall(f"{self.become.get_option('become_pass')}\n".encode())
                seen, answered = b"", True
        raise AnsibleError(f"{self.become.name} failed: {seen.decode(errors='replace')}")

    def exec_command(self, cmd: str, in_data: bytes | None = None, sudoable: bool = True) -> tuple[int, bytes, bytes]:
        stdout = io.BytesIO()
        prompts = bool(sudoable and self.become and self.become.expect_prompt())
        status, stderr = self._run(cmd, io.BytesIO(in_data or b""), stdout, prompts)
        return status, stdout.getvalue(), stderr

    def put_file(self, in_path: str, out_path: str) -> None:
        if not os.path.exists(in_path):
            raise AnsibleFileNotFound(f"file or module does not exist: {in_path}")
        with open(in_path, "rb") as source:
            status, stderr = self._run(f"umask 077 && cat >{shlex.quote(out_path)}", source, io.BytesIO())
        if status:
            raise AnsibleError(f"could not write {out_path}: {stderr.decode(errors='replace')}")

    def fetch_file(self, in_path: str, out_path: str) -> None:
        with open(out_path, "wb") as sink:
            status, stderr = self._run(f"cat <{shlex.quote(in_path)}", io.BytesIO(), sink)
        if status:
            raise AnsibleError(f"could not read {in_path}: {stderr.decode(errors='replace')}")

    def reset(self) -> None:
        """Has the next command log in anew."""
        with self._request(None) as relay:
            list(frames(relay))

    def close(self) -> None:
        self._connected = False
