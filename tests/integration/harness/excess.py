"""Input past a limit, and caps under which Hatchway must refuse it.

The large inputs would take more than the cap to hold or to parse, so a limit must act in time.
"""

from harness.host import PLAIN_BUILD

MIB = 1 << 20
MEMORY_MIB = 448
CPU_SECONDS = 10
# As text it fits in a message, and as a tree it takes 800 MiB.
DENSE = b"[" + b"0," * (7 * MIB) + b"0]"
DEEP = b"[" * MIB
# More than the cap, in pieces that share their memory.
ENDLESS = [b"x" * MIB] * 512


def cap(operator, memory_mib=MEMORY_MIB, cpu_seconds=CPU_SECONDS):
    """The sanitizers reserve terabytes, so this takes the plain build."""
    operator.binary = PLAIN_BUILD / "bin/hatchway"
    operator.launcher = ["prlimit", f"--data={memory_mib * MIB}", f"--cpu={cpu_seconds}"]
    return operator


def sparse_file(operator, name, start=b""):
    """A gibibyte, nearly all zeros, that takes no room."""
    with operator.write(name, start).open("ab") as file:
        file.truncate(1 << 30)
    return name
