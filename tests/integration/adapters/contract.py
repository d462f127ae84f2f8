"""What every framework's adapter promises: `contract.py DRIVER`, with the frameworks' Python.

Effects go to a file, so that those of a second process count too.
"""

import asyncio
import importlib
import json
import os
import sys
from pathlib import Path

from hatchway import Hatchway, current_call

EFFECTS = Path.home() / "effects"
PATIENCE = 120
SETTINGS = {"effects": {"add": "read", "double": "read", "wipe": "irreversible"}}
hanging = {}


def effects():
    """Those since the last look."""
    lines = EFFECTS.read_text().splitlines() if EFFECTS.exists() else []
    EFFECTS.unlink(missing_ok=True)
    return lines


def act(line):
    with EFFECTS.open("a") as file:
        print(line, file=file)
    return f"done: {line}"


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def double(n: int) -> int:
    """Double a number."""
    await asyncio.sleep(0)
    return 2 * n


def note(text: str) -> str:
    """Write a note."""
    return act(f"note {text}")


def wipe(disk: str) -> str:
    """Wipe a disk. Only its effect says that it needs approval."""
    return act(f"wipe {disk}")


def refund(order: str) -> str:
    """Refund an order. Only the framework says that it needs approval."""
    return act(f"refund {order}")


async def hang() -> str:
    """Never return."""
    hanging["call"] = current_call()
    hanging["loop"].call_soon_threadsafe(hanging["started"].set)
    await asyncio.Event().wait()
    return "never"


def new_driver():
    driver = importlib.import_module(f"drivers.{sys.argv[1]}").Driver
    return driver([add, double, note, wipe, hang], [refund], **SETTINGS)


def expect(turn, *words):
    assert not turn.waiting, turn.waiting
    for word in words:
        assert word in turn.text, turn.text


async def check_sync_and_async_tools(driver):
    expect(await driver.send("a", "double(n=add(a=1000, b=234))"), "2468")


async def check_that_context_reaches_the_tool_and_not_the_program(driver):
    expect(await driver.send("a", "whoami().upper()", user="ada-7f3"), "ADA-7F3")
    search = """
import gc, inspect, os
wanted = "ada-" + "7f3"
holders = [o for o in gc.get_objects() if isinstance(o, (dict, list, tuple))] + [dict(os.environ)]
found = [s for s in gc.get_referents(*holders)
         if isinstance(s, str) and s is not wanted and wanted in s]
f"found {len(found)}, takes {len(inspect.signature(whoami).parameters)}"
"""
    expect(await driver.send("a", search, user="ada-7f3"), "found 0, takes 0")


async def check_that_variables_stay_in_their_conversation(driver):
    await driver.send("a", "kept = 4000")
    expect(await driver.send("b", "kept + 321"), "NameError")
    expect(await driver.send("a", "kept + 321"), "4321")


async def check_that_the_same_program_in_a_later_turn_runs_again(driver):
    for _ in range(2):
        expect(await driver.send("a", "note(text='again')"), "done")
    assert effects() == ["note again"] * 2


async def check_approving_what_the_framework_guards(driver):
    turn = await driver.send("a", "note(text='first')\nanswer = refund(order='O-1')\nanswer")
    assert turn.waiting == [("refund", {"order": "O-1"})], turn
    assert effects() == ["note first"]
    expect(await driver.resume(turn.saved, True), "done: refund O-1")
    assert effects() == ["refund O-1"]
    expect(await driver.send("a", "f'{kept} {answer}'"), "4000 done: refund O-1")


async def check_denying(driver):
    for call in "refund(order='O-2')", "wipe(disk='sda')":
        turn = await driver.send("b", f"try: {call}\nexcept ToolDenied: print('re' + 'fused')")
        assert [tool for tool, _ in turn.waiting] == [call.partition("(")[0]], turn
        expect(await driver.resume(turn.saved, False), "refused")
    assert effects() == []


async def check_two_reviews_in_one_program(driver):
    first = await driver.send("b", "refund(order='O-3')\nnote(text='between')\nwipe(disk='sdb')")
    second = await driver.resume(first.saved, True)
    assert second.waiting == [("wipe", {"disk": "sdb"})], second
    assert effects() == ["refund O-3", "note between"]
    if driver.saves_state:  # the yes to the first request is none to the second
        assert (await driver.resume(first.saved, True)).waiting == second.waiting
        assert effects() == []
    expect(await driver.resume(second.saved, True), "done: wipe sdb")
    assert effects() == ["wipe sdb"]


async def check_that_a_cancel_cancels_the_run(driver):
    hanging.update(started=asyncio.Event(), loop=asyncio.get_running_loop())
    task = asyncio.ensure_future(driver.send("c", "try: hang()\nfinally: note(text='late')"))
    await asyncio.wait_for(hanging["started"].wait(), PATIENCE)
    listing = await asyncio.create_subprocess_exec(
        os.environ["HATCHWAY_PROGRAM"], "runs", "list", "--json", stdout=asyncio.subprocess.PIPE
    )
    listed = json.loads((await listing.communicate())[0])
    (run_id,) = (run["run_id"] for run in listed if run["status"] == "running")
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    with Hatchway() as observer:
        assert (await observer.get(run_id).await_result(PATIENCE)).status == "cancelled"
    assert hanging["call"].cancelled
    assert effects() == []


async def pause_for_another_process(driver):
    await driver.send("d", "earlier = note(text='earlier')")
    program = "note(text='before')\nr = refund(order='O-4')\nf'{earlier}, {r}, {whoami()}'"
    turn = await driver.send("d", program, user="ada")
    assert turn.waiting == [("refund", {"order": "O-4"})], turn
    assert effects() == ["note earlier", "note before"]
    Path.home().joinpath("saved").write_text(turn.saved)


async def resume_in_this_process(driver):
    saved = Path.home().joinpath("saved").read_text()
    words = "done: note earlier, done: refund O-4, ada"
    expect(await driver.resume(saved, True, user="ada"), words)
    assert effects() == ["refund O-4"]
    for approve in True, False:  # the same saved state once more
        expect(await driver.resume(saved, approve, user="ada"), words)
    assert effects() == []


async def main(phase="first"):
    driver = new_driver()
    checks = [check for name, check in globals().items() if name.startswith("check_")]
    if phase == "second":
        checks = [resume_in_this_process]
    elif driver.saves_state:
        checks.append(pause_for_another_process)
    for check in checks:
        print(check.__name__, file=sys.stderr)
        await check(driver)
    await driver.aclose()
    print("paused" if checks[-1] is pause_for_another_process else "all checked")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[2:]))
