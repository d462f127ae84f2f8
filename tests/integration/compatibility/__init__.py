"""This build against every release in tests/release; see docs/compatibility.md."""

import pytest

pytest.register_assert_rewrite("compatibility.stored")
