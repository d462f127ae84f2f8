"""Python values as JSON with notes on their types, and back. docs/bridge.md has the format.

The runner and the Python package both run this source, the package as `hatchway._codec`. So it
imports neither of them, and no other library until a value needs it.
"""
