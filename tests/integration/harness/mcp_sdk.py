"""The official MCP SDK and real servers, which scripts/setup installs."""

from harness.host import PLAIN_BUILD

# The two major versions cannot share an environment. 2 speaks the stateless revision.
SDK_PYTHON = {major: str(PLAIN_BUILD / f"mcp{major}/bin/python") for major in (1, 2)}
REAL_SERVERS = PLAIN_BUILD / "mcp2/bin"
