"""What is particular to a cluster. Only `scripts/test --kubernetes` collects these."""

import base64
import json
import signal
import sys
import time
import uuid
from contextlib import closing

import pytest

from harness.cluster import ADDRESS, NAMESPACE, PODS, Wire
from harness.driver import Driver
from harness.host import output_of, program, wait_until
from harness.tools import PAUSE

SLEEP = "import time; time.sleep(600)"
OPEN_SOCKETS = """
    import socket
    def opens(family, kind):
        try:
            socket.socket(family, kind).close()
        except OSError:
            return False
        return True
    families = socket.AF_UNIX, socket.AF_INET, socket.AF_INET6
    [[opens(f, k) for k in (socket.SOCK_STREAM, socket.SOCK_DGRAM)] for f in families]
"""


def failure(operator, *settings):
    """Why a run could not start. Its pod has been deleted."""
    result = operator.run("print('ran')", *(f"--set=sandbox.{s}" for s in settings))
    assert (result.expect("failed").stdout, operator.containers()) == ("", [])
    return result.error["message"]


def phases(operator):
    return [pod["status"]["phase"] for pod in operator.pods()]


def unique(word):
    return f"{word}-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def wire(cli):
    with closing(Wire()) as wire:
        cli.log_in({"token": cli.engine.user_token}, server=wire.url)
        yield wire


# What holds


def test_cluster_is_asked_for_every_protection_and_learns_no_secret(cli):
    secret = unique("secret")
    cli.configure(sandbox={"env": {"KEY": secret}}, tools={"pause": PAUSE})
    code = "import os; print(os.environ['KEY'], flush=True); pause(); sorted(os.environ)"
    with cli.paused(code) as process:
        (pod,) = cli.pods()
        log = cli.engine.request("GET", f"{PODS}/{pod['metadata']['name']}/log")
    result = process.finish().result().expect("ok")

    assert (result.stdout, log) == (secret + "\n", (200, ""))
    assert secret not in json.dumps(pod)
    assert [name for name in result.value if name.startswith("KUBERNETES")] == []
    assert all(volume["emptyDir"]["medium"] == "Memory" for volume in pod["spec"]["volumes"])
    (container,) = pod["spec"]["containers"]
    assert container["resources"]["limits"] == {"cpu": "1", "memory": str(1 << 30)}
    uid = container["securityContext"]["runAsUser"]
    assert result.protections["user"] == f"{uid}:{uid}"
    assert result.protections["pod"] == pod["metadata"]["name"]

    # It was admitted by a namespace that does enforce the restricted level.
    del container["securityContext"]["capabilities"]
    weaker = {"metadata": {"name": "weaker"}, "spec": pod["spec"]}
    status, text = cli.engine.request("POST", f"{PODS}?dryRun=All", weaker)
    assert (status, "restricted" in text) == (403, True)


def test_confinement(cli):
    seen = cli.value_of(program("confinement"))
    assert len(set(seen["ids"])) == 1
    assert seen["ids"][0] >= 1 << 30
    assert (seen["capabilities"], seen["bounding_set"]) == ([0] * 6, [])
    assert (seen["no_new_privileges"], seen["root_is_read_only"]) == (1, True)
    assert "done" not in [seen[key] for key in ("become_root", "give_away", "raise_limit")]
    assert set(seen["writable"].values()) == {"done"}
    assert set(seen["unwritable"].values()) <= {"EROFS", "EACCES"}
    assert (seen["cwd"], seen["devices"], seen["processes"]) == ("/workspace", [], 3)


def test_ordinary_python_works_but_for_loopback(cli):
    seen = cli.value_of(program("ordinary_python").replace(": through_loopback()", ": None"))
    assert (seen["multiprocessing"], seen["threads"]) == ([1, 4, 9], [16, 25])
    assert (seen["asyncio"], seen["subprocess"], seen["sqlite3"]) == ("async\n", "1\n", 7)


def test_ip_sockets_are_denied_whatever_the_profile_allows(cli):
    cli.write("open.json", '{"defaultAction": "SCMP_ACT_ALLOW"}')
    for flags in [], ["--set=sandbox.seccomp_profile=open.json"]:
        result = cli.run(OPEN_SOCKETS, *flags).expect("ok")
        assert result.value == [[True, True], [False, False], [False, False]]
        assert result.protections["ip_sockets"] == "denied"
    result = cli.run(OPEN_SOCKETS, "--set=sandbox.network=full").expect("ok")
    assert (result.value[1], result.protections["ip_sockets"]) == ([True, True], "allowed")


def test_unfiltered_first_process_is_out_of_reach_and_reaps(cli):
    reachable = cli.value_of("""
        import os, subprocess, time
        def opens(path):
            try:
                os.close(os.open(path, os.O_WRONLY))
            except OSError:
                return False
            return True
        orphan = subprocess.check_output("sleep 0.1 > /dev/null & echo $!", shell=True, text=True)
        while os.path.exists(f"/proc/{orphan.strip()}"):
            time.sleep(0.05)
        [p for p in ("/proc/1/mem", "/proc/1/fd/1", "/proc/1/fd/2") if opens(p)]
    """)
    assert reachable == []


def test_process_limit_is_each_pods_own(cli):
    cli.configure(sandbox={"pids": 32}, tools={"pause": PAUSE})
    code = """
import os, signal
for started in range(100):
    try:
        if os.fork() == 0:
            signal.pause()
    except BlockingIOError:
        break
"""
    with cli.paused(code + "pause(); started") as first:
        second = cli.value_of(code + "started")
    assert first.finish().result().value == second
    assert second in range(24, 32)


def test_cpu_is_throttled(cli):
    code = """
        import glob
        sum(range(10_000_000))
        paths = glob.glob("/sys/fs/cgroup/cpu.stat") + glob.glob("/sys/fs/cgroup/cpu/cpu.stat")
        int(dict(map(str.split, open(paths[0])))["nr_throttled"])
    """
    assert cli.value_of(code, "--set=sandbox.cpus=0.25") > 0


def test_limit_that_the_launcher_cannot_set_refuses_the_run(cli):
    assert "RLIMIT_NOFILE" in failure(cli, "open_files=1048576")


def test_doctor_reports_the_cluster(cli):
    report = cli.command("doctor", "--json", *cli.backend.flags).expect(0).json()
    checks = {check["name"]: check for check in report["checks"]}
    for name in "permissions", "NetworkPolicy", "network", "processes", "first process":
        assert checks[name]["status"] == "ok"
    assert "cannot be seen" in checks["NetworkPolicy"]["detail"]
    assert "/dev/termination-log" in checks["node's disk"]["detail"]


def test_pool_starts_as_many_at_once_as_it_may(cli):
    nowhere = {"node_selector": {"pool": "none"}, "parallel_starts": 3}
    with Driver(cli, {"pool": 5, "kubernetes": nowhere}) as driver:
        wait_until(lambda: len(cli.containers()) >= 3, "three pods")
        assert driver.pool["ready"] == 0
        assert len(cli.containers()) == 3


# A pod that cannot start


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (
            ["kubernetes.node_selector={pool: none}", "kubernetes.start_timeout=10s"],
            ["0/1 nodes", "node_selector"],
        ),
        # Nothing listens there, in the cluster's own network namespace.
        (["image=127.0.0.1:1/absent:1"], ["cannot pull", "127.0.0.1:1/absent", "pull_secrets"]),
        (["image=localhost/pause:1"], ["no python3", "sandbox.image"]),
        (["image=null"], ["sandbox.image", "--export"]),
        (["kubernetes.runtime_class=absent"], ["absent", "runtime_class"]),
        (["kubernetes.namespace=default"], ["cannot create", "pods", "deploy/sandboxes"]),
        (["kubernetes.tolerations=[{kye: a}]"], ["unknown field", "kye"]),
    ],
    ids=["unschedulable", "pull", "python", "image", "class", "namespace", "toleration"],
)
def test_pod_that_cannot_start_says_why(cli, settings, words):
    message = failure(cli, *settings)
    assert [word for word in words if word not in message] == [], message


@pytest.mark.parametrize(
    ("verbs", "missing"),
    [("create,list,watch,delete", "pods/exec"), ("create,list,delete", "watch")],
)
def test_missing_permission_is_named(cli, verbs, missing):
    name, kubectl = unique("partial"), cli.engine.kubectl
    kubectl("create", "serviceaccount", name)
    kubectl("create", "role", name, f"--verb={verbs}", "--resource=pods")
    kubectl("create", "rolebinding", name, f"--role={name}", f"--serviceaccount={NAMESPACE}:{name}")
    cli.log_in({"token": kubectl("create", "token", name)})
    message = failure(cli)
    assert missing in message
    assert "deploy/sandboxes" in message
    assert missing in cli.command("doctor", *cli.backend.flags).expect(1).stdout


def test_cancelling_a_pod_that_waits_for_a_node(cli):
    process = cli.start("1", "--set=sandbox.kubernetes.node_selector={pool: none}")
    wait_until(cli.containers, "the pod")
    process.send_signal(signal.SIGINT)
    process.finish().result().expect("cancelled")


def test_start_outlives_a_broken_watch(cli, wire):
    label = unique("late")
    process = cli.start("6 * 7", f"--set=sandbox.kubernetes.node_selector={{{label}: x}}")
    wait_until(lambda: any(pod["status"].get("conditions") for pod in cli.pods()), "the scheduler")
    wire.cut()
    cli.engine.kubectl("label", "node", "node", f"{label}=x")
    assert process.finish().result().expect("ok").value == 42


# A pod that is lost


def lose(operator, action):
    operator.configure(tools={"pause": PAUSE})
    with operator.paused("pause(); " + SLEEP) as process:
        action(*operator.containers())
    return process.finish().result().expect("failed").error["message"]


def test_eviction(cli):
    def evict(name):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        cli.engine.call("POST", f"{PODS}/{name}/eviction", eviction)

    assert "evicted" in lose(cli, evict)


def test_deletion(cli):
    assert "deleted" in lose(cli, cli.remove_container)


def test_lost_connection(cli, wire):
    assert "connection" in lose(cli, lambda _: wire.cut())


def test_pod_ends_by_itself_when_the_server_is_lost_for_good(cli, wire):
    assert "connection" in lose(cli, lambda _: wire.close())
    # Any other test's run may sweep it.
    wait_until(lambda: phases(cli) in (["Succeeded"], []), "the pod's end")
    cli.log_in({"token": cli.engine.user_token})
    cli.command("gc", *cli.backend.flags).expect(0)


def test_program_that_kills_its_runner(cli):
    result = cli.run("import os; os.kill(os.getppid(), 9)\n" + SLEEP).expect("failed")
    assert "killed" in result.error["message"]


def copy_of(cluster, pod, name, owner, deadline, patience):
    spec = json.loads(json.dumps(pod["spec"]))
    spec["containers"][0]["command"][-1] = str(patience)
    notes = {"hatchway.owner": owner, "hatchway.deadline": str(int(time.time()) + deadline)}
    metadata = {"name": name, "labels": pod["metadata"]["labels"], "annotations": notes}
    cluster.call("POST", PODS, {"metadata": metadata, "spec": spec})


def test_gc_removes_only_what_is_abandoned(cli):
    cluster, foreign = cli.engine, "elsewhere:other-boot:1:1:1"
    living, expired, never_used = map(unique, ["living", "expired", "never-used"])

    def names(selector=""):
        pods = (pod["metadata"] for pod in cluster.get(PODS + selector)["items"])
        return {pod["name"] for pod in pods if "deletionTimestamp" not in pod}

    cli.configure(tools={"pause": PAUSE})
    process = cli.start("pause()")
    cli.wait_for_file("paused", process)
    (pod,) = cli.pods()
    copy_of(cluster, pod, living, foreign, 3600, patience=600)
    copy_of(cluster, pod, expired, foreign, -3600, patience=600)
    copy_of(cluster, pod, never_used, foreign, 3600, patience=1)
    unfinished = "?fieldSelector=status.phase!=Succeeded"
    wait_until(lambda: never_used not in names(unfinished), "a pod with no exec to end")

    cli.command("gc", *cli.backend.flags).expect(0)
    assert names() & {living, expired, never_used} == {living}
    assert phases(cli) == ["Running"]
    cli.remove_container(living)
    process.kill()
    process.wait()
    cli.command("gc", *cli.backend.flags).expect(0)
    assert cli.containers() == []


# Logging in


def test_client_certificate(cli):
    key, certificate = cli.home / "client.key", cli.home / "client.crt"
    name = unique("certified")
    new_key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key
    signer = "-CA", cli.engine.authority, "-CAkey", cli.engine.folder / "ca.key"
    output_of("openssl", "req", *new_key, *signer, "-subj", f"/CN={name}", "-out", certificate)
    cli.engine.kubectl("create", "rolebinding", name, "--role=hatchway", f"--user={name}")
    key_data = base64.b64encode(key.read_bytes()).decode()
    cli.log_in({"client-certificate": certificate.name, "client-key-data": key_data})
    assert cli.value_of("6 * 7") == 42


PLUGIN = """
    import json, os, sys
    request = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
    with open(sys.argv[1], "a") as log:
        is_first = log.tell() == 0
        print(json.dumps(request), file=log)
    print(json.dumps(request | {"status": {"token": "stale" if is_first else os.environ["GOOD"]}}))
"""


def test_exec_plugin_is_asked_again_only_when_its_token_is_refused(cli):
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": sys.executable,
        "args": [str(cli.write("plugin.py", PLUGIN)), str(cli.folder / "plugin.log")],
        "env": [{"name": "GOOD", "value": cli.engine.user_token}],
        "provideClusterInfo": True,
    }
    cli.log_in({"exec": plugin})
    assert cli.value_of("6 * 7") == 42
    servers = [request["spec"]["cluster"]["server"] for request in cli.logged("plugin")]
    assert servers == [cli.engine.host] * 2


def test_service_account_of_a_pod_with_a_token_that_rotates(cli):
    account = cli.write("account/token", cli.engine.user_token).parent
    cli.write("account/ca.crt", cli.engine.authority.read_bytes())
    cli.write("account/namespace", NAMESPACE)
    usual = "/var/run/secrets/kubernetes.io/serviceaccount"
    mount = (
        f'mount -t tmpfs tmpfs /run && mkdir -p {usual} && mount --bind "$0" {usual} && exec "$@"'
    )
    cli.launcher = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(account)]
    del cli.env["KUBECONFIG"]
    cli.env.update(KUBERNETES_SERVICE_HOST=ADDRESS[0], KUBERNETES_SERVICE_PORT=str(ADDRESS[1]))

    with Driver(cli) as driver:
        assert driver.run("1").expect("ok").value == 1
        cli.write("account/token", "expired")
        assert "401" in driver.run("2").expect("failed").error["message"]
        renewed = cli.engine.kubectl("create", "token", "hatchway", "--namespace=hatchway")
        cli.write("account/token", renewed + "\n")
        assert driver.run("3").expect("ok").value == 3


def test_server_is_verified_and_a_refused_token_is_not_shown(cli):
    cli.log_in({"token": "hush-hush"})
    message = failure(cli)
    assert "renew the credentials" in message
    assert "hush" not in message
    cli.log_in({"token": cli.engine.user_token}, **{"certificate-authority": ""})
    assert "certificate" in failure(cli)
