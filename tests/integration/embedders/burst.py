"""Many runs that start together, in a process that has used most of its soft limit on files."""

import os
import resource
import threading
from concurrent.futures import ThreadPoolExecutor

from hatchway import Hatchway, tool

RUNS = 12
SOFT_LIMIT = 1024
LEFT_FREE = 48
everyone = threading.Barrier(RUNS, timeout=40)


@tool(effect="read")
def meet() -> int:
    return everyone.wait()


_, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
resource.setrlimit(resource.RLIMIT_NOFILE, (SOFT_LIMIT, hard_limit))
while os.open("/", os.O_PATH) < SOFT_LIMIT - LEFT_FREE:
    pass

with Hatchway([meet]) as hw, ThreadPoolExecutor(RUNS) as threads:
    print(sorted(r.raise_for_status().value for r in threads.map(hw.run, ["meet()"] * RUNS)))
