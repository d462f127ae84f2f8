"""The manual against the product: its examples are run, and its tables and links are checked."""

import pytest

pytest.register_assert_rewrite("manual.examples", "manual.shell")
