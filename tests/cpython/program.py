"""Runs the tests of CPython that `NAMES` lists, and answers with the counts and the failures."""

import unittest

from test import support

names = globals()["NAMES"]
support.use_resources = []  # no network, and nothing large
support.verbose = 0
try:
    suite = unittest.defaultTestLoader.loadTestsFromNames(names)
except unittest.SkipTest:
    suite = unittest.TestSuite()
result = unittest.TestResult()
suite.run(result)
final_answer(
    {
        "ran": result.testsRun,
        "skipped": len(result.skipped),
        "failed": {
            getattr(test, "test_case", test).id(): trace[-600:]
            .strip()
            .encode(errors="replace")
            .decode()
            for test, trace in result.failures + result.errors
        },
    }
)
