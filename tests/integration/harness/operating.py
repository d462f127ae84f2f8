"""An operator for the length of a test, on the engine or the cluster that the tests were given."""

from contextlib import contextmanager

from harness.cluster import PodOperator
from harness.operator import CLUSTER, POD, Operator


@contextmanager
def operating(engine, backend, cache):
    operator = PodOperator(engine, POD, cache) if CLUSTER else Operator(engine, backend, cache)
    try:
        yield operator
    finally:
        leftovers = operator.close()
    assert leftovers == [], f"Hatchway left these behind: {leftovers}"
