"""The default image holds matplotlib's font cache, which is written from the font files."""

import pytest

from harness.host import program
from harness.operator import CRUN, DOCKER, GVISOR, on
from harness.packages import BUILD_PATIENCE, pip_variables, write_wheel

AS_MATPLOTLIB_WOULD = {"messages": [], "has_fonts": True, "differences": []}


def build(operator, *flags):
    operator.env |= pip_variables()
    process = operator.spawn(operator.binary, "image", "build", *operator.backend.flags, *flags)
    process.wait(BUILD_PATIENCE)
    process.finish().expect(0)


@on(CRUN, DOCKER, GVISOR)
@pytest.mark.not_on_pods(reason="builds its image in an engine")
def test_the_first_chart_builds_no_cache(hatchway, data_packages):
    hatchway.configure(sandbox={"packages": data_packages})
    build(hatchway)
    assert hatchway.value_of(program("font_cache")) == AS_MATPLOTLIB_WOULD


@pytest.mark.long
@on(CRUN)
@pytest.mark.parametrize("version", ["3.8.4", "3.10.0"])
def test_an_exported_image_and_each_older_format(hatchway, version):
    build(hatchway, "--export=own.tar", f'--set=sandbox.packages=["matplotlib=={version}"]')
    image = f"--set=sandbox.image={hatchway.folder / 'own.tar'}"
    assert hatchway.value_of(program("font_cache"), image) == AS_MATPLOTLIB_WOULD


@pytest.mark.parametrize("version", ["390", "'99.0'"], ids=["damaged font", "unknown format"])
@pytest.mark.long
def test_what_cannot_be_listed_is_left_to_matplotlib(cli, version):
    mark = cli.folder / "ran-on-host"
    code = f"open({str(mark)!r}, 'w')\nclass FontManager:\n    __version__ = {version}\n"
    files = {"matplotlib/__init__.py": code, "matplotlib/font_manager.py": code}
    font = "matplotlib/mpl-data/fonts/ttf/a.ttf" if version == "390" else "matplotlib/mpl-data/a"
    write_wheel(cli.folder / "wheels", "matplotlib", files | {font: b"\xff" * 99})
    cli.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(cli.folder / "wheels")}
    cli.env["XDG_CACHE_HOME"] = str(cli.home / "cache")
    cli.configure(sandbox={"packages": ["matplotlib"]})
    listed = cli.value_of("""
        import importlib.util, os
        (folder,) = importlib.util.find_spec("matplotlib").submodule_search_locations
        os.listdir(folder + "/mpl-data")
    """)
    assert listed == [font.split("/")[2]]
    assert not mark.exists()
