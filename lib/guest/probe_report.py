"""Each protection, as it is observed from inside a sandbox."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import probe_limits
import probe_privileges
import probe_reach
from probe_observe import Expected, Finding


def _observe(check: Callable[[Expected], Finding], expected: Expected) -> Finding:
    try:
        return check(expected)
    except Exception as error:
        detail = f"the check itself failed: {type(error).__name__}: {error}"
        return Finding("failed", detail, "try the default image; if it fails too, report a bug")


def report(expected: Expected, call_tool: Callable[..., Any]) -> list[dict[str, object]]:
    checks: dict[str, Callable[[Expected], Finding]] = {
        "user": probe_privileges.check_user,
        "read-only root": probe_privileges.check_root,
        "capabilities": probe_privileges.check_capabilities,
        "no-new-privileges": probe_privileges.check_no_new_privileges,
        "seccomp": probe_privileges.check_seccomp,
        "network": probe_reach.check_network,
        "memory": probe_limits.check_memory,
        "swap": probe_limits.check_swap,
        "cpu": probe_limits.check_cpu,
        "processes": probe_limits.check_processes,
        "open files": probe_limits.check_open_files,
        "file size": probe_limits.check_file_size,
        "workspace": probe_limits.check_workspace,
        "/tmp": partial(probe_limits.check_scratch, "/tmp"),
        "/dev/shm": partial(probe_limits.check_scratch, "/dev/shm"),
        "environment": probe_reach.check_environment,
        "AppArmor": probe_privileges.check_apparmor,
        "kernel": probe_privileges.check_kernel,
        "bridge": partial(probe_reach.check_bridge, call_tool),
    }
    if expected["backend"] == "kubernetes":
        checks |= {
            "first process": probe_reach.check_first_process,
            "node's disk": probe_reach.check_node_disk,
        }
    return [{"name": name, **_observe(check, expected)._asdict()} for name, check in checks.items()]
