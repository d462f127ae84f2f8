"""What must hold on each set-up. The `user` fixture checks that nothing is left."""

from machine import left_since, traces

HOG = "[b'x' * (1 << 20) for _ in range(144)] and None"


def test_doctor_passes(setup):
    assert [check for check in setup.doctor["checks"] if check["status"] == "failed"] == []
    assert setup.doctor["ok"]


def test_tool_call_and_files(user):
    (user.folder / "in.txt").write_text("forty-two")
    code = "open('out.txt', 'w').write(echo(open('input/in.txt').read())['value'].upper())"
    result = user.run(code, "--input=in.txt", "--output=out").expect("ok")
    assert result.outcomes == ["ok"]
    assert result.protections["runtime"] == user.sandbox["runtime"]
    output = user.folder / "out/out.txt"
    assert output.read_text() == "FORTY-TWO"
    assert output.stat().st_uid == user.account.pw_uid


def test_program_runs_out_of_memory(user):
    user.configure(memory="96MiB")
    user.run(HOG).expect("out_of_memory")


def test_child_runs_out_of_memory(user):
    user.configure(memory="96MiB")
    code = f"""
        import os
        if os.fork() == 0:
            {HOG}
            os._exit(0)
        os.wait()
    """
    user.run(code).expect("out_of_memory")


def test_flood_of_processes_is_an_error_that_the_program_survives(user):
    user.configure(pids=16)
    code = """
        import os, signal
        for started in range(32):
            try:
                os.fork() or signal.pause()
            except BlockingIOError:
                break
        started
    """
    assert user.run(code).expect("ok").value in range(8, 17)


def test_timeout_ends_a_program_that_ignores_signals(user):
    code = """
        import signal, time
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        print("started")
        time.sleep(600)
    """
    assert user.run(code, "--timeout=3s").expect("timeout").stdout == "started\n"


def test_gc_removes_what_kill_9_left(user):
    before = traces()
    # Under gVisor the signal stops the runner, so the container cannot end by itself.
    process = user.start("""
        import os, signal, time
        os.kill(1, signal.SIGSTOP)
        print("asleep")
        time.sleep(600)
    """)
    assert process.stdout.readline() == b"asleep\n", process.finish()
    assert {"process", "cgroup", "mount", "path"} <= {t.split()[0] for t in traces() - before}
    process.kill()
    process.wait()
    user.command("gc").expect(0)
    assert left_since(before) == []
