"""Keeps demos, tests and benchmarks away from real robots."""

from __future__ import annotations

import os
import socket

# The highest ids whose DDS ports stay below Linux's ephemeral range. Robots tend to use low ones.
_DOMAINS = range(101, 59, -1)
_claims: list[socket.socket] = []


def claim_domain() -> int:
    """A domain id that is not the user's own, and that no other demo or test here is using."""
    for domain in _DOMAINS:
        if str(domain) == os.environ.get("ROS_DOMAIN_ID"):
            continue
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0cs_recovery/domain/{domain}")  # The kernel frees it when we exit.
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        return domain
    raise OSError(f"All {len(_DOMAINS)} demo domains are in use. Stop some demos.")


def release_domains() -> None:
    while _claims:
        _claims.pop().close()


def isolated_environment(domain: int) -> dict[str, str]:
    """Variables that confine ROS traffic to one domain on this host."""
    humble = os.environ.get("ROS_DISTRO") == "humble"
    return {
        "ROS_DOMAIN_ID": str(domain),
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_LOCALHOST_ONLY": "1" if humble else "",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
    }
