mcpServers:
  git:
    command: mcp-server-git
    args: [--repository, .]
    exclude: [git_reset, git_checkout]

# The server marks the tools that only read, and those run freely. Any other MCP tool is asked about
# anyway; naming this one keeps it so even if `approval.default` changes.
approval:
  tools: [git.git_commit]
