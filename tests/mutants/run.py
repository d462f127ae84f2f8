"""Applies each mutant of mutants.toml to a copy of the tree. scripts/mutants starts this."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path
from xml.etree import ElementTree

CHECKOUT = Path(__file__).resolve().parents[2]
COPY = CHECKOUT / "build/mutants"
# Where the copy's tests look for their binaries. For speed, this one has no sanitizers.
BUILD = COPY / "build/sanitize"
TARGETS = ["hatchway_cli", "driver"]


def sources(root):
    for folder, folders, files in os.walk(root):
        if Path(folder) == root:
            folders[:] = [name for name in folders if not name.startswith(("build", "."))]
        folders[:] = [name for name in folders if name != "__pycache__"]
        yield from (Path(folder, name).relative_to(root) for name in files if name != ".git")


def restore(path):
    """Only if it differs, and with a new time of change, so that just this file is rebuilt."""
    original, copy = CHECKOUT / path, COPY / path
    if not copy.exists() or copy.read_bytes() != original.read_bytes():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(original, copy)


def copy_tree():
    wanted = set(sources(CHECKOUT))
    for path in set(sources(COPY)) - wanted:
        (COPY / path).unlink()
    for path in wanted:
        restore(path)


def run(*command):
    return subprocess.run(
        command, cwd=COPY, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def must(*command):
    if (done := run(*command)).returncode:
        sys.exit(done.stdout)


def is_unit(test):
    return test.endswith(".c")


def unit_target(test):
    layer, name = test.removesuffix(".c").split("/test_")
    return f"test_{layer.replace('/', '_')}_{name}"


def build(tests):
    targets = {t for test in tests for t in ([unit_target(test)] if is_unit(test) else TARGETS)}
    must("cmake", "--build", BUILD, "--parallel", str(os.cpu_count()), "--target", *sorted(targets))


def run_unit(test):
    return run(BUILD / "tests/unit" / unit_target(test))


def pytest(tests, *options):
    paths = (f"tests/integration/containment/{test}" for test in tests)
    return run(sys.executable, "-m", "pytest", "--quiet", "--tb=short", *options, *paths)


def failure_of(test):
    """What the test says as it fails, and the whole output. A fixture's error is no failure."""
    if is_unit(test):
        done = run_unit(test)
        return done.stdout if done.returncode else "", done.stdout
    report = BUILD / "report.xml"
    report.unlink(missing_ok=True)
    done = pytest([test], f"--junit-xml={report}")
    return ElementTree.parse(report).findtext(".//failure", ""), done.stdout


def check_unmutated(tests):
    build(tests)
    results = [run_unit(test) for test in tests if is_unit(test)]
    if others := [test for test in tests if not is_unit(test)]:
        results.append(pytest(others, "--numprocesses=2"))
    for done in results:
        if done.returncode:
            sys.exit(f"{done.stdout}\nmutants: a test fails with every protection in place")


def is_caught(mutant):
    try:
        for path, old, new in mutant["edits"]:
            text = (COPY / path).read_text()
            if text.count(old) != 1:
                sys.exit(f"mutants: {path} has {old!r} {text.count(old)} times, and not once")
            (COPY / path).write_text(text.replace(old, new))
        build([mutant["test"]])
        failure, output = failure_of(mutant["test"])
    finally:
        for path, _, _ in mutant["edits"]:
            restore(path)
    if mutant["sign"] not in failure:
        print(f"{output}\nExpected a failure that shows: {mutant['sign']}")
    return mutant["sign"] in failure


def main(names):
    mutants = tomllib.loads(Path(__file__).with_name("mutants.toml").read_text())
    if unknown := set(names) - set(mutants):
        sys.exit(f"mutants: no {', '.join(sorted(unknown))}; there are {', '.join(mutants)}")
    names = names or list(mutants)

    copy_tree()
    must("cmake", "-S", COPY, "-B", BUILD, "-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_C_FLAGS_DEBUG=-O0")
    print("Building, and running the tests with every protection in place", flush=True)
    check_unmutated(sorted({mutants[name]["test"] for name in names}))

    missed = []
    for name in names:
        began = time.monotonic()
        caught = is_caught(mutants[name])
        missed += [] if caught else [name]
        verdict = "caught" if caught else "MISSED"
        print(f"{verdict}  {name:32}{time.monotonic() - began:5.1f} s", flush=True)
    if missed:
        sys.exit(f"mutants: not caught: {', '.join(missed)}")
    print(f"All {len(names)} were caught")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HATCHWAY_TEST_CACHE"] = f"{scratch}/cache"
        main(sys.argv[1:])
