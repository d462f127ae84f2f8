"""Where a sandbox's root filesystem comes from."""

import io
import json
import os
import stat
import tarfile
import uuid
from tarfile import CHRTYPE, DIRTYPE, LNKTYPE, SYMTYPE

import pytest

from harness.host import output_of
from harness.images import import_python_image, layer, python_layer, write_layout
from harness.operator import only


@pytest.fixture(scope="module")
def python():
    return python_layer()


@pytest.fixture
def fresh(cli):
    """An operator whose cache is empty."""
    cli.env["XDG_CACHE_HOME"] = str(cli.home / "cache")
    return cli


def unpacked(operator):
    return list((operator.home / "cache/hatchway/roots").glob("*"))


def unpack(operator, *layers, **config):
    write_layout(operator.folder / "image", layers, **config)
    return operator.command("image", "build", "--set=sandbox.image=image")


def link(target, kind=SYMTYPE):
    return {"type": kind, "linkname": str(target)}


@only(name="oci", transport="socket")
def test_a_folder_is_used_where_it_is(hatchway, python):
    root = hatchway.folder / "my root"
    with tarfile.open(fileobj=io.BytesIO(python)) as archive:
        archive.extractall(root, filter="tar")
    (root / "manifest.json").write_text("[]")
    # Relative to the settings, and not to where the command is run.
    hatchway.configure(sandbox={"image": "my root"})
    hatchway.folder = hatchway.folder / "elsewhere"
    code = """
        import os
        open("out", "w").write("x"), open("/tmp/x", "w").write("x")
        open("/marker").read(), os.access("/marker", os.W_OK)
    """
    for text in "first", "edited":
        (root / "marker").write_text(text)
        (root / "marker").chmod(0o666)
        assert hatchway.value_of(code) == [text, False]


def test_a_folder_with_something_mounted_in_it_is_refused(cli):
    root = cli.folder / "root"
    (root / "usr").mkdir(parents=True)
    cli.launcher = ["unshare", "-m", "sh", "-c", f'mount -t tmpfs x {root}/usr && exec "$@"', "sh"]
    cli.run_plainly("1", f"--set=sandbox.image={root}").expect(125, f"{root}/usr")
    cli.run_plainly("1", "--set=sandbox.image=/").expect(125, "mounted")


def test_layers_apply_in_order_and_the_images_variables_hold(fresh, python):
    lower = layer(*((f"data/{name}", b"old") for name in ["kept", "gone", "changed", "all/a/b"]))
    upper = layer(
        ("data/.wh.gone", b""),
        ("./data/changed", b"new"),
        ("data/all/a/fresh", b"new"),
        ("data/all/.wh..wh..opq", b""),
        ("alias", link("/data")),
        ("alias/größe", b"new"),
        ("data/twin", link("data/changed", LNKTYPE)),
    )
    variables = {"Env": ["PATH=/usr/bin", "COLOUR=red", "SHAPE=round"], "User": "root"}
    manifest = write_layout(fresh.folder / "image", [python, lower, upper], config=variables)
    fresh.configure(sandbox={"image": "image", "env": {"COLOUR": "blue"}})
    result = fresh.run("""
        import os, pathlib
        files = {str(p): p.read_text() for p in pathlib.Path("/data").rglob("*") if p.is_file()}
        variables = os.environ["COLOUR"], os.environ["SHAPE"]
        files, os.stat("/data/twin").st_nlink, *variables, os.getuid()
    """).expect("ok")
    files = {f"/data/{name}": "new" for name in ["changed", "all/a/fresh", "größe", "twin"]}
    assert result.value == [files | {"/data/kept": "old"}, 2, "blue", "round", 65532]
    assert result.protections["image"] == manifest["config"]["digest"]


def test_what_docker_saves_is_unpacked_once_by_many_first_runs(fresh):
    tag = f"saved:{uuid.uuid4().hex}"
    import_python_image(fresh.engine, tag)
    fresh.engine.docker("save", "--output", fresh.folder / "saved.tar", tag)
    image_id = fresh.engine.docker("inspect", "--format={{.Id}}", tag)
    fresh.engine.docker("rmi", tag)
    output_of("gzip", "-1k", fresh.folder / "saved.tar")
    # As a killed run would leave it.
    (fresh.home / "cache/hatchway/roots/.work/entry/rootfs/half").mkdir(parents=True)

    code = "print(open('/marker').read())"
    runs = [
        fresh.spawn(fresh.binary, *fresh.run_arguments(code, f"--set=sandbox.image={name}"))
        for name in ["saved.tar", "saved.tar.gz"] * 3
    ]
    assert [run.finish().expect(0).stdout for run in runs] == [f"{tag}\n"] * 6
    assert [f"sha256:{path.name}" for path in unpacked(fresh)] == [image_id]


@pytest.mark.long
def test_many_first_runs_build_one_default_image_and_its_export_runs_too(fresh):
    runs = [fresh.start("6 * 7") for _ in range(4)]
    assert [run.finish().result().value for run in runs] == [42] * 4
    (root,) = unpacked(fresh)
    output_of("rm", "-r", root)
    assert fresh.value_of("6 * 7") == 42
    fresh.command("image", "build", "--export=own.tar").expect(0)
    assert fresh.value_of("6 * 7", "--set=sandbox.image=own.tar") == 42


def test_an_archive_that_is_replaced_is_read_again(fresh):
    ids = set()
    for text in b"one", b"two":
        write_layout(fresh.folder / text.decode(), [layer(("file", text))])
        output_of("tar", "-cf", fresh.folder / "a.tar", "-C", fresh.folder / text.decode(), ".")
        ids.add(fresh.command("image", "build", "--json", "--set=sandbox.image=a.tar").json()["id"])
    assert len(ids) == 2


def test_an_image_reaches_nothing_outside_its_root(fresh):
    outside = fresh.write("outside/secret", "untouched").parent
    mode = outside.stat().st_mode
    climb = "../" * 20 + str(outside)
    attempts = [
        [(f"{climb}/secret", b"changed")],
        [("way", link(outside)), ("way/secret", b"changed")],
        [("way", link(climb)), ("way/.wh.secret", b"")],
        [("way", link(outside)), ("way/.wh..wh..opq", b"")],
        [("way", link(outside / "secret")), ("way", b"changed")],
        [("way", link(outside)), ("way", {"type": DIRTYPE, "mode": 0o700})],
        [("stolen", link(outside / "secret", LNKTYPE))],
        [("way", link(outside)), ("stolen", link("way/secret", LNKTYPE))],
        [("tmp", link(outside)), ("etc", link(outside))],
        [(".wh...", b"")],
    ]
    for members in attempts:
        assert unpack(fresh, layer(*members)).code in {0, 125}
        assert os.listdir(outside) == ["secret"], members
        assert (outside / "secret").read_text() == "untouched", members
        assert (outside.stat().st_mode, (outside / "secret").stat().st_nlink) == (mode, 1), members


def test_an_image_brings_no_device_and_no_setuid_file(fresh):
    device = {"type": CHRTYPE, "devmajor": 1, "devminor": 3}
    unpack(fresh, layer(("device", device), ("su", {"mode": 0o6755}))).expect(0)
    (entry,) = unpacked(fresh)
    assert not (entry / "rootfs/device").exists()
    assert stat.S_IMODE((entry / "rootfs/su").stat().st_mode) == 0o755


def test_a_layer_that_does_not_match_its_digest_leaves_nothing(fresh):
    manifest = write_layout(fresh.folder / "image", [layer(("file", b"right"))])
    path = fresh.folder / "image/blobs" / manifest["layers"][0]["digest"].replace(":", "/")
    for wrong in layer(("file", b"wrong")), path.read_bytes()[:-30], b"":
        path.write_bytes(wrong)
        fresh.command("image", "build", "--set=sandbox.image=image").expect(125, path.name)
        assert unpacked(fresh) == []


def test_what_is_no_usable_image_is_named(fresh):
    unpack(fresh, layer(), architecture="s390x").expect(125, "s390x")
    index = fresh.folder / "image/index.json"
    index.write_text(json.dumps({"manifests": [{"digest": f"sha256:{n}"} for n in "12"]}))
    fresh.write("root.tar", layer(("usr/bin/python3", b"")))
    fresh.write("empty/notes.txt", "not a tar")
    for image, cause in [
        ("image", "several"),
        ("python:3.12-slim", "pulls nothing"),
        ("root.tar", "unpack it"),
        ("empty", "OCI layout"),
        ("empty/notes.txt", "notes.txt"),
    ]:
        fresh.run_plainly("1", f"--set=sandbox.image={image}").expect(125, "sandbox.image", cause)


@only(name="oci", transport="socket")
def test_an_image_without_python(hatchway):
    write_layout(hatchway.folder / "image", [layer(("usr/empty", b""))])
    hatchway.run_plainly("1", "--set=sandbox.image=image").expect(125, "python3")
