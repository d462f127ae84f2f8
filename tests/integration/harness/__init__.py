"""What the integration tests share. Fixtures are in conftest.py."""

import pytest

pytest.register_assert_rewrite("harness.engine", "harness.operator", "harness.terminal")
