"""Shows the latest commits, and commits what is staged if the reviewer agrees."""

import re

print(git_git_log(".", max_count=3))

staged = re.findall(r"^diff --git a/.* b/(.*)$", git_git_diff_staged("."), re.MULTILINE)
if not staged:
    final_answer("nothing is staged")

try:
    final_answer(git_git_commit(".", f"Update {', '.join(staged)}"))
except ToolDenied as refusal:
    final_answer(f"not committed: {refusal}")
