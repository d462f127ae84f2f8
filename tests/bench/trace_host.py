"""python_host.py, after OpenTelemetry has been imported ("off") or given a provider ("live")."""

from __future__ import annotations

import sys

import python_host

if __name__ == "__main__":
    case = sys.argv.pop(1)
    if case in ("off", "live"):
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider

        if case == "live":
            trace.set_tracer_provider(TracerProvider())
    python_host.main()
