"""What a desktop would show becomes a PNG file."""

import base64

import pytest

from harness.driver import Driver
from harness.operator import CRUN, DOCKER_STREAM, GVISOR, on

STEPS = [
    ("import matplotlib.pyplot as plt; plt.plot([1, 3, 2])", ["figure-1.png"]),
    ("print('nothing to draw')", []),
    ("assert plt.gca().lines; plt.savefig('later.png'); plt.close()", ["later.png"]),
    ("plt.plot([1]); plt.savefig('shown.png'); plt.show()", ["shown.png"]),
    ("plt.plot([1]); plt.savefig('early.png'); plt.title('late')", ["early.png", "figure-2.png"]),
    (
        "import matplotlib; matplotlib.use('Agg'); plt.bar([1], [2]); plt.show(); plt.plot([1])",
        ["figure-3.png", "figure-4.png"],
    ),
    ("plt.show(); plt.savefig('after.png'); assert not plt.get_fignums()", ["after.png"]),
    ("figure = plt.figure(); plt.plot([1]); display(figure); plt.close()", ["figure-5.png"]),
    ("plt.figure()", []),
]


# Each backend and each transport, once.
@on(GVISOR, DOCKER_STREAM, CRUN)
@pytest.mark.not_on_pods(reason="builds its image in an engine")
def test_each_figure_becomes_one_file(hatchway, data_packages):
    with Driver(hatchway, {"packages": data_packages}) as driver:
        driver.do("open")
        for code, expected in STEPS:
            step = driver.step(code, inline_files=True).expect("ok")
            assert ([file["path"] for file in step.files], step.stderr) == (expected, ""), code
            for file in step.files:
                assert base64.b64decode(file["base64"]).startswith(b"\x89PNG")
        failed = driver.step("plt.plot([1]); 1 / 0").expect("error")
        assert [file["path"] for file in failed.files] == ["figure-6.png"]


def test_a_slow_listing_of_fonts_is_not_remarked_on_but_a_missing_font_is(cli, data_packages):
    cli.configure(sandbox={"packages": data_packages})
    result = cli.run("""
        import os, threading

        os.mkdir("/tmp/.fonts")  # so the image's cache will not do
        timers = []
        threading.Timer.start = lambda timer: timers.append(timer.function())
        from matplotlib import font_manager

        font_manager.findfont("absent")
        len(timers)
    """).expect("ok")
    assert result.value == 1
    assert [line.partition(":")[0] for line in result.stderr.splitlines()] == ["findfont"]
