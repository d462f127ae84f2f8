"""A Kubernetes API server that hangs, which needs no cluster. test_pods.py has the other faults."""

import json
import socket

import pytest

ON_PODS = "--backend=kubernetes", "--set=sandbox.image=python", "--set=sandbox.engine_timeout=300ms"


@pytest.fixture
def silent_server(cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"https://127.0.0.1:{listener.getsockname()[1]}"
        kubeconfig = {
            "current-context": "x",
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": {"server": url}}],
            "users": [{"name": "u", "user": {"token": "t"}}],
        }
        cli.env["KUBECONFIG"] = str(cli.write("kubeconfig", json.dumps(kubeconfig)))
        yield url


def test_run_names_the_server_and_the_setting(cli, silent_server):
    message = cli.run("print('ran')", *ON_PODS).expect("failed").error["message"]
    assert silent_server in message
    assert "in time" in message
    assert "sandbox.engine_timeout" in message


def test_gc_does_too(cli, silent_server):
    cli.command("gc", *ON_PODS).expect(125, silent_server, "sandbox.engine_timeout")
