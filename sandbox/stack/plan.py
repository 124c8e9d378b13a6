"""The secrets and ports of a state folder, which everyone who uses it must agree on."""

import json
import secrets
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from sandbox.stack.folders import write_private
from sandbox.stack.ports import free_port

FILE_NAME = "stack.json"


@dataclass
class Plan:
    secret_key: str = field(default_factory=lambda: secrets.token_hex(32))
    password: str = field(default_factory=lambda: secrets.token_hex(24))
    ports: dict[str, int] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path) -> Self:
        path = folder / FILE_NAME
        return cls(**json.loads(path.read_text())) if path.exists() else cls()

    def save(self, folder: Path) -> None:
        write_private(folder / FILE_NAME, json.dumps(asdict(self), indent=2))

    def settle_port(self, name: str) -> None:
        """Keep last time's port if it is free, so that saved links still work."""
        self.ports[name] = free_port(self.ports.get(name))
