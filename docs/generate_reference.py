"""Writes reference.md from the declarations of the nodes."""

from __future__ import annotations

from pathlib import Path

import yaml

from cs_recovery.messages.table import CODECS, IMAGE
from cs_recovery.nodes import dropout, recovery, sparse
from cs_recovery.settings import Settings
from rl_agent import mapping
from rl_agent import node as agent
from sim_bridge.doom import bridge as doom
from sim_bridge.settings import GameSettings, WalkerSettings
from sim_bridge.walker import bridge as walker

ROOT = Path(__file__).parents[1]
NODES = {
    "cs_recovery": (recovery, recovery.RecoverySettings),
    "dropout": (dropout, dropout.DropoutSettings),
    "rl_agent": (agent, agent.AgentSettings),
    "sparse_recovery": (sparse, sparse.SparseSettings),
    "walker_bridge": (walker, WalkerSettings),
    "doom_bridge": (doom, GameSettings),
}


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _settings(kind: type[Settings], with_live: bool) -> str:
    rows = []
    for name, spec in kind.specs().items():
        default = list(spec.default) if spec.items else spec.default
        text = yaml.safe_dump([default], default_flow_style=True).strip()[1:-1]
        row = [f"`{name}`", f"`{text}`", spec.constraint, spec.description]
        rows.append([*row, "yes" if spec.live else ""] if with_live else row)
    return _table(["Name", "Default", "Range", "Meaning", *["Live"] * with_live], rows)


def reference() -> str:
    parts = [
        "# Reference",
        "Generated from the declarations by `./run python docs/generate_reference.py`. A live "
        "parameter can be changed while the node runs.",
    ]
    for name, (module, kind) in NODES.items():
        topics = [[f"`{topic}`", *rest] for topic, *rest in module.TOPICS]
        parts += [f"## {name}", _table(["Topic or service", "Role", "Type"], topics)]
        parts.append(_settings(kind, with_live=True))
    for title, kind in (("an observation term", mapping.Term), ("the action", mapping.Output)):
        parts += [f"## Agent mapping: {title}", str(kind.__doc__), _settings(kind, with_live=False)]
    parts += ["## Built-in message types", ", ".join(f"`{n}`" for n in sorted([*CODECS, IMAGE]))]
    for file in sorted(ROOT.glob("src/cs_msgs/*/*.*"), key=lambda file: file.name):
        parts += [f"## cs_msgs/{file.stem}", f"```\n{file.read_text().strip()}\n```"]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    (ROOT / "docs/reference.md").write_text(reference())
