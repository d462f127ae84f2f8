"""Programs that misbehave within their own sandbox; docs/security.md has the method.

Each bounds itself a little past its limit, because scripts/mutants runs it with that limit off.
"""
