"""Makes the manylinux wheel from the binaries of this folder's CMake targets. See scripts/wheel.

`auditwheel repair` would put the libraries in site-packages, whose path depends on the version of
Python, and so a Python script in front of the command. Here they go to PREFIX/libexec/hatchway,
which the command finds from PREFIX/bin by itself.
"""

import io
import json
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

from scikit_build_core.build import build_wheel

LIBRARIES = "libexec/hatchway"
GLIBC = re.compile(r"ld-linux.*|lib(c|dl|m|pthread|resolv|rt)\.so\.\d+")
COMMON_LICENCES = Path("/usr/share/common-licenses")


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def tool(*arguments: str | Path) -> str:
    return run(sys.executable, "-m", *arguments)


def libraries_of(binary: Path) -> dict[str, Path]:
    """By soname: all that the binary loads, but for glibc."""
    listing = run("ldd", binary)
    if "not found" in listing:
        sys.exit(f"{binary} needs a library that is missing:\n{listing}")
    found = re.findall(r"(\S+) => (.+) \(0x", listing)
    return {name: Path(path) for name, path in found if not GLIBC.fullmatch(name)}


def renamed(soname: str) -> str:
    """The loader takes any loaded library of the same name, such as Python's own libssl."""
    return soname.replace(".so", "-hatchway.so", 1)


def add_binary(source: Path, target: Path, search: list[str]) -> None:
    """Copies it, to use the bundled libraries in the folders `search`, relative to itself."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
    target.chmod(0o755)
    # One kind of change at a time, since patchelf 0.14 mixes up their strings otherwise.
    if target.parent.match(LIBRARIES):
        run("patchelf", "--set-soname", target.name, target)
    for name in run("patchelf", "--print-needed", target).split():
        if not GLIBC.fullmatch(name):
            run("patchelf", "--replace-needed", name, renamed(name), target)
    run("patchelf", "--set-rpath", ":".join(f"$ORIGIN/{path}" for path in search), target)


def packages_of(files: list[Path]) -> set[str]:
    """The Debian packages that the files came from."""
    # dpkg knows a file under /lib or under /usr/lib, though one links to the other.
    paths = {str(file.resolve()).removeprefix("/usr") for file in files}
    listing = run("dpkg-query", "--search", *(f"*{path}" for path in paths))
    owners = {
        path.removeprefix("/usr"): package
        for package, path in re.findall(r"^(\S+): (.+)", listing, re.MULTILINE)
    }
    return {owners[path] for path in paths}


def add_licences(files: list[Path], folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    columns = "${Package} ${source:Package} ${source:Version}\n"
    rows = run("dpkg-query", "--show", f"--showformat={columns}", *packages_of(files))
    (folder / "SOURCES.txt").write_text(
        "The libraries in this wheel are Debian's, with their names and search paths changed.\n"
        "Each line has a package, whose terms are in PACKAGE.copyright, then its source package\n"
        "and version. `apt-get source SOURCE=VERSION` fetches the code.\n\n" + rows
    )
    for row in rows.splitlines():
        package = row.split()[0]
        shutil.copyfile(f"/usr/share/doc/{package}/copyright", folder / f"{package}.copyright")
    # Those files refer to this folder for the longer texts.
    shutil.copytree(COMMON_LICENCES, folder / COMMON_LICENCES.name)


def add_native_files(binaries: Path, tree: Path) -> None:
    (info,) = tree.glob("*.dist-info")
    data = info.with_suffix(".data")
    command, library = binaries / "hatchway", binaries / "libhatchway.so"
    bundled = libraries_of(command) | libraries_of(library)
    for soname, path in bundled.items():
        add_binary(path, data / "data" / LIBRARIES / renamed(soname), ["."])

    # The last folder of each list is the one inside the archive, where auditwheel looks.
    add_binary(command, data / "scripts/hatchway", [f"../{LIBRARIES}", f"../data/{LIBRARIES}"])
    search = [
        f"../{LIBRARIES}",  # after `pip install --target`
        f"../../../../{LIBRARIES}",  # from PREFIX/lib/pythonX.Y/site-packages/hatchway
        f"../{data.name}/data/{LIBRARIES}",
    ]
    add_binary(library, tree / "hatchway/libhatchway.so", search)

    static = [Path(line) for line in (binaries / "static.txt").read_text().splitlines()]
    add_licences([*bundled.values(), *static], info / "licenses")


def only_entry(folder: Path) -> Path:
    (entry,) = folder.iterdir()
    return entry


def make_wheel(binaries: Path, scratch: Path) -> Path:
    with redirect_stdout(io.StringIO()):
        first = scratch / build_wheel(
            str(scratch), {"wheel.cmake": "false", "wheel.platlib": "true"}
        )
    tool("wheel", "unpack", "--dest", scratch / "unpacked", first)
    tree = only_entry(scratch / "unpacked")
    add_native_files(binaries, tree)

    packed = scratch / "packed"
    packed.mkdir()
    tool("wheel", "pack", "--dest-dir", packed, tree)
    audit = json.loads(tool("auditwheel", "show", "--json", only_entry(packed)))
    tag = audit["overall_tag"]
    if not tag.startswith("manylinux") or audit["external_libs"]:
        sys.exit(f"auditwheel does not find the wheel self-contained: {audit}")
    tool("wheel", "tags", "--remove", "--platform-tag", tag, only_entry(packed))
    return only_entry(packed)


def main() -> None:
    binaries, output = map(Path, sys.argv[1:])
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        wheel = make_wheel(binaries, Path(scratch))
        print(shutil.move(wheel, output / wheel.name))


if __name__ == "__main__":
    main()
