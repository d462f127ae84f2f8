"""The examples of pausing, backing up, pruning and erasing."""

from manual.examples import example
from manual.mocks import refunded


@example("docs/pause.md", commands="hatchway pause")
def test_pausing(shop, sh, commands):
    for _ in range(3):
        sh.run(commands.next())
    assert sh.run(commands.next()).stdout.count("paused") == 3
    sh.run(commands.next())
    assert shop.run("issue_refund('O-1', 42)").outcomes == ["denied"]
    sh.run(commands.next())
    assert shop.command("pauses", "--json").json() == []


@example("docs/backup.md", commands="hatchway backup")
def test_backing_up(shop, sh, commands):
    shop.run("1").expect("ok")
    sh.run(commands.next())
    shop.run("issue_refund('O-1', 42)").expect("ok")
    assert "O-1" in sh.run(commands.next()).stdout
    sh.run(commands.next())
    shop.run("issue_refund('O-2', 1)").expect("ok")
    assert refunded(shop) == {"O-1": 42, "O-2": 1}


@example("docs/audit.md", prune="--older-than 90d", erase="erase --caller")
def test_pruning_and_erasing(reader, sh, prune, erase):
    run_id = reader.run("1", "--caller=customer-17").expect("ok").run_id
    assert "0 records" in sh.run(prune.next()).stdout
    sh.run(erase.next())
    assert reader.command("audit", "show", run_id, "--json").json()[0]["program"] is None
