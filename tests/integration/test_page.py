"""The approvals page, in Chromium, against the real service."""

import hashlib
import json
import textwrap
from contextlib import ExitStack
from dataclasses import replace

import pytest

from harness.backlog import multiply
from harness.browser import DESKTOP, PHONE, Browser, Tab
from harness.file_tools import FILE, uploader
from harness.model import ModelServer
from harness.service import serving
from harness.tools import ECHO, REFUND, parameters, recorder

# One worker, so one browser.
pytestmark = pytest.mark.xdist_group("page")

TOOLS = {
    "refund": REFUND | {"description": "Pays <b>money</b> back."},
    "send": recorder("sent", effect="irreversible"),
    "echo": ECHO,
    "upload": uploader(
        effect="irreversible", parameters=parameters(report=FILE, rows="array", to="string")
    ),
}
APPROVE = "footer button.primary"

# The pairs of text and ground that fall short of WCAG's 4.5 to 1.
POOR_CONTRAST = """(() => {
    const channels = (colour) => colour.match(/[\\d.]+/g).map(Number);
    const linear = (c) => (c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4;
    const light = ([r, g, b]) =>
        0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
    const ground = (e) => {
        const colour = channels(getComputedStyle(e).backgroundColor);
        return colour[3] === 0 ? ground(e.parentElement) : colour;
    };
    const ratio = (e) => light(channels(getComputedStyle(e).color)) / light(ground(e));
    return [...document.body.querySelectorAll("*")]
        .filter((e) => e.checkVisibility() && [...e.childNodes].some((n) => n.data?.trim()))
        .filter((e) => Math.max(ratio(e), 1 / ratio(e)) < 4.5).map((e) => e.outerHTML);
})()"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def tab(browser):
    tab = Tab(browser)
    yield tab
    faults, addresses = tab.faults(), tab.addresses()
    tab.close()
    assert faults == []
    assert [a for a in addresses if not a.startswith(("http://127.0.0.1:", "data:"))] == []


@pytest.fixture
def serve(cli):
    with ExitStack() as stack:

        def start(**settings):
            settings.setdefault("server", {})["drain_timeout"] = "100ms"
            return stack.enter_context(serving(cli, "--page", tools=TOOLS, **settings))

        yield start


def sign_in(tab, service, client=None):
    tab.open(f"{client.address}/#token={client.token}" if client else service.sign_in_link())
    tab.see("#connection", "Live")


def submit(service, program):
    return service.operator.start(textwrap.dedent(program))


def wait_until_armed(tab, words):
    tab.see(".pane .arguments", words)
    tab.wait(lambda: tab.each(APPROVE, "e.ariaDisabled") == ["false"], "the buttons")
    tab.wait(lambda: tab.each(".pane:focus-within", "true"), "the focus")


def check_looks(tab):
    """Readable, named and no wider than the screen: on a phone in the dark, and at a desk."""
    for size, scheme in ((PHONE, "dark"), (DESKTOP, "light")):
        tab.emulate(size, scheme)
        assert tab.evaluate(POOR_CONTRAST) == []
        assert not any(tab.each("html, .scroll, .list", "e.scrollWidth > e.clientWidth"))
        for box in tab.boxes("footer button"):
            assert 0 <= box["left"] < box["right"] <= size[0]
            assert 0 <= box["top"] < box["bottom"] <= size[1]
        for node in tab.call("Accessibility.getFullAXTree")["nodes"]:
            if node.get("role", {}).get("value") in {"button", "link", "textbox", "image"}:
                assert node["name"]["value"], node


def test_a_reviewer_sees_the_labels(serve, tab):
    service = serve()
    sign_in(tab, service)
    run_id = service.operator.start("refund('O-1', 5)", labels=["untrusted", "eu"])
    tab.see(".pane .facts", "eu, untrusted")
    service.operator.decide(service.operator.approval(), approved=True).expect(200)
    service.operator.finish(run_id).expect("ok")
    tab.click(f"a[href='#/runs/{run_id}']")
    tab.see("#runs .facts", "eu, untrusted")


def test_signing_in_and_out(cli, serve, tab):
    service = serve()
    tab.open(service.sign_in_link())
    tab.see("#connection", "Live")
    assert tab.evaluate("location.href") == f"{service.stranger.address}/"
    history = tab.call("Page.getNavigationHistory")["entries"]
    assert not any("token" in entry["url"] for entry in history)
    assert tab.evaluate("[localStorage.length, document.cookie]") == [0, ""]
    tab.call("Page.reload")
    tab.see("#me", "page")

    tab.click("#sign-out")
    tab.see("#sign-in")
    assert tab.evaluate("Object.keys(sessionStorage)") == []
    for token, answer in (("é", "not a token"), ("wrong", "not valid")):
        tab.type(token)
        tab.press("Enter")
        tab.see("#sign-in-problem", answer)
    check_looks(tab)
    tab.type(f" {service.client('bot').token} ")
    tab.press("Enter")
    tab.see("#no-runs")
    assert tab.texts("nav a") == ["Runs"]

    cli.command("token", "revoke", "bot").expect(0)
    tab.see("#sign-in-problem", "no longer valid")


def test_the_policy_lets_no_text_become_markup(serve, tab):
    service = serve()
    policy = service.stranger.get("/").expect(200).headers["Content-Security-Policy"]
    service.stranger.get("/page/missing.js").expect(404)
    assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert "unsafe" not in policy

    tab.open(service.stranger.address)
    tab.see("#sign-in")
    attempt = "try { document.body.innerHTML = '<b>' } catch (error) { error.name }"
    assert tab.evaluate(attempt) == "TypeError"
    tab.wait(tab.faults, "the browser's report")
    tab.browser.events.clear()

    exact = '{"2": 1.0, "1": [-0, 1E+400, "\\u0000\\"\\\\"], "__proto__": {"a": null, "b": []}}'
    wrong = ["", "01", "1.", "[1,]", "[1 2]", '"a', '"\\x"', "NaN", '{"a": 1, "a": 2}', "[" * 999]
    assert tab.evaluate(f"""import("/page/json.js").then(({{parse, print}}) =>
        {json.dumps([exact, *wrong])}.map((text) => {{
            try {{ return print(parse(text)); }} catch (error) {{ return error.name; }}
        }}))""") == [exact] + ["SyntaxError"] * len(wrong)


def test_a_reviewer_approves_denies_and_edits_by_keyboard(cli, serve, tab):
    service = serve(approval={"redact": {"names": ["iban"]}})
    sign_in(tab, service, service.client("ada", "approve"))
    program = r"""
        refund("O-1", 890.0)
        try:
            refund("O-2", 5)
        except ToolDenied as denial:
            reason = str(denial)
        send(id=9007199254740993, rate=1.0, iban="DE89", cc="x", amount=890.0,
             deep={"2": 0.30000000000000004, "1": "a\r\n\u202e\0"})
        reason
    """
    run = submit(service, program)

    tab.see(".pane h2", "refund")
    assert tab.texts(".arguments dd") == ['"O-1"', "890.0"]
    assert 'refund("O-2", 5)' in "".join(tab.texts(".program li"))
    assert tab.texts(".facts dd")[:3] == ["default", "operator", run]
    assert tab.texts(".pane .clock")[0].startswith(("5 min", "4 min", "3 min"))
    assert tab.texts(".pane h3") == ["Arguments", "Program"]
    assert tab.evaluate("document.title") == "(1) Hatchway"
    for stop in ("Approvals", "Runs", "Journal", "Sign out", "refund"):
        tab.press("Tab")
        assert tab.focused().startswith(stop)
    tab.press("Enter")
    wait_until_armed(tab, "O-1")
    tab.press("a")
    tab.press("Enter", held=True)
    assert tab.focused() == "Approve"
    assert not any("/v1/approvals/" in a and "events" not in a for a in tab.addresses())
    tab.press("Enter")
    tab.see(".status", "You approved")

    tab.see(".row", "O-2")
    tab.press("n")
    wait_until_armed(tab, "O-2")
    tab.press("d")
    tab.type("ask Zoë")
    check_looks(tab)
    tab.press("Enter")
    tab.see(".status", "You denied")

    tab.see(".row", "send")
    tab.press("n")
    wait_until_armed(tab, "9007199254740993")
    assert tab.texts(".mask") == ["masked"]
    tab.press("e")
    tab.click(APPROVE)
    tab.see("footer .problem", "Nothing has been changed")
    tab.click("#argument-3-name + dd textarea")
    tab.type("")
    tab.press("Tab")
    tab.type("12,50")
    tab.click(APPROVE)
    tab.see("footer .problem", "Nothing was sent")
    check_looks(tab)
    tab.type("12.50")
    tab.click(APPROVE)
    tab.see(".status", "with changes")

    result = service.operator.finish(run)
    assert "ask Zoë" in result.value
    assert [call["reviewer_id"] for call in result.calls] == ["ada"] * 3
    assert cli.logged("refunds") == [{"order": "O-1", "amount": 890.0}]
    assert (cli.folder / "sent.log").read_text().strip() == (
        '{"id":9007199254740993,"rate":1.0,"iban":"DE89","amount":12.50,'
        '"deep":{"2":0.30000000000000004,"1":"a\\r\\n\u202e\\u0000"}}'
    )

    tab.click(".facts a")
    tab.see("#run .note", "As a reviewer")
    assert tab.texts(".timeline .badge") == ["ok", "denied", "ok"]
    assert "DE89" not in tab.texts("#run")[0]


def test_a_table_and_a_file_are_shown_and_can_be_saved(serve, tab):
    service = serve()
    sign_in(tab, service)
    rows = [{"id": n, "name": f"é\n{n}", "total": 1.0} for n in range(2000)]
    program = """
        open("report.csv", "w").write("a,b")
        upload("report.csv", [dict(id=n, name=f"é\\n{n}", total=1.0) for n in range(2000)], "ada")
    """
    submit(service, program)
    tab.see(".summary", "the file report.csv, 3 bytes")
    tab.see(".summary", "a table of 2,000 rows and 3 columns (id, name, total)")
    assert tab.texts(".gap") == ["1,995 rows not shown"]
    assert tab.texts(".arguments .string") == ['"ada"']
    check_looks(tab)

    tab.evaluate("""{
        window.saved = [];
        HTMLAnchorElement.prototype.click = () => {};
        URL.createObjectURL = (blob) => blob.text().then((text) => saved.push(text)) && "#";
    }""")
    tab.click(".summary button", "Save")
    tab.click(".files button", "Save")
    tab.wait(lambda: tab.evaluate("saved.length") == 2, "both to be saved")
    whole = json.dumps(rows, separators=(",", ":"), ensure_ascii=False)
    assert tab.evaluate("saved") == [whole, "a,b"]
    tab.see(".summary", hashlib.sha256(whole.encode()).hexdigest())


def test_a_program_cannot_forge_or_hide_what_is_read(serve, tab):
    service = serve()
    sign_in(tab, service)
    program = r"""
        send(**{
            "to\namount": "<img src=x>\u202e\x1b\u200b\u00a0\u3164\U000e0041\\u202e",
            "fake": "[redacted:0123456789abcdef:1]",
            "hebrew": "\u05d0 1 - 2 \u05d1",
            "stack": "e" + "\u0301" * 5,
            "long": " " * 30_000 + "end",
            "amount": "890",
        }, **{f"pad{n}": "x" * 300 for n in range(120)})  # """
    submit(service, program + "\u2066\x0c")

    tab.see(".pane h2", "send")
    rows = [f".arguments > :nth-child({n})" for n in range(1, 7)]
    unseen = r"\n \u202e \u001b \u200b \u00a0 \u3164 \udb40\udc41"
    assert tab.texts(f"{rows[0]} .escape") == unseen.split()
    assert tab.texts(f"{rows[0]} dd")[0].startswith('"<img src=x>')
    assert tab.texts(".pane img, .mask") == []
    first, last = tab.boxes(f"{rows[2]} bdi")
    assert first["right"] < last["left"]
    assert tab.texts(f"{rows[3]} .escape") == [r"\u0301"] * 2
    assert tab.texts(f"{rows[5]} dd") == ['"890"']
    assert tab.texts(".program .escape") == [r"\u2066", r"\u000c"]

    assert tab.texts(".gap") == ["29,445 bytes not shown"]
    assert tab.texts(".more") == ["Show the value itself", "Show more: 26 arguments hidden"]
    tab.see(".unread", "The arguments continue below. 2 parts of this request are cut short.")
    check_looks(tab)
    for words in ("itself", "29,603", "9,603", "26 arguments"):
        tab.click(".more", words)
    assert tab.texts(f"{rows[4]} .string") == ['"' + " " * 30_000 + 'end"']
    tab.evaluate("document.querySelector('.program').scrollIntoView()")
    tab.wait(lambda: tab.texts(".unread") == [""], "the warning to go")
    check_looks(tab)
    tab.click(APPROVE)
    tab.see(".status", "You approved")


def test_no_request_takes_what_was_meant_for_another(cli, serve, tab):
    service = serve()
    sign_in(tab, service)
    first = submit(service, "refund('O-1', 1)")
    tab.click(".row", "O-1")
    wait_until_armed(tab, "O-1")
    tab.press("a")
    (row,), (button,) = tab.boxes(".row"), tab.boxes(APPROVE)

    second = submit(service, "refund('O-2', 2)")
    tab.see(".row", "O-2")
    rows = tab.boxes(".row")
    assert (rows[0], tab.boxes(APPROVE), tab.focused()) == (row, [button], "Approve")

    service.operator.delete(f"/v1/runs/{first}").expect(200)
    tab.see(".status", "no longer waits")
    for key in ("Enter", "n", "a", "Enter"):
        tab.press(key)
    assert tab.boxes(".row") == rows
    assert tab.texts(".arguments dd")[0] == '"O-1"'

    # From within the page, so that the click comes at once however slow the machine is.
    tab.evaluate(f"""addEventListener("hashchange", () => {{
        document.querySelector("{APPROVE}").click();
        window.clicked = true;
    }}, {{once: true}})""")
    tab.click("footer button", "Next request")
    wait_until_armed(tab, "O-2")
    assert tab.evaluate("window.clicked")
    tab.click("#clear")
    assert len(tab.texts(".row")) == 1
    tab.click("button.deny")
    tab.click("button.danger")
    assert service.operator.finish(second).outcomes == ["denied"]
    assert cli.logged("refunds") == []


def test_a_plan_is_one_decision_and_an_own_request_none(cli, serve, tab):
    service = serve()
    ada = service.client("ada", "run,approve")
    sign_in(tab, service, ada)
    program = "for n in range(30): refund(f'O-{n}', n + 0.5)"
    plan = service.operator.post("/v1/plans", {"code": program}).result().plan
    run = service.operator.post("/v1/plans/apply", {"plan": plan, "wait": False}).json()["run_id"]

    tab.see(".pane h2", "Plan of 30 calls")
    assert tab.texts("thead th") == ["#", "Tool", "order", "amount"]
    assert tab.texts("tbody tr:last-child > *") == ["30", "refund", '"O-29"', "29.5"]
    assert tab.texts(".totals .tool, .totals dd") == ["30 × refund", "450"]  # noqa: RUF001
    assert tab.texts("footer button") == ["Deny", "Approve 30 calls"]
    tab.emulate(PHONE)
    assert tab.texts(".pane") == []
    tab.click(".row")
    tab.see(".unread", "The calls continue below")
    assert tab.texts(".row") == []
    check_looks(tab)
    tab.click(APPROVE)
    assert service.operator.finish(run).value["applied"] == len(cli.logged("refunds")) == 30

    ada.start("refund('O-own', 1)")
    tab.click(".row", "O-own")
    tab.see(".status", "your own request")
    assert tab.texts("footer button") == []


def test_an_escalation_says_why_and_for_whom(cli, serve, tab):
    service = serve(
        approval={"rules": [{"tool": "refund", "action": "allow"}]},
        budget={"max_irreversible_per_run": 1, "on_exceeded": "escalate"},
    )
    sign_in(tab, service)
    run = service.operator.start("refund('O-1', 1); refund('O-2', 2)", context={"tenant": 7.0})
    tab.see(".pane h2", "Let the run go on?")
    tab.see(".facts", "max_irreversible_per_run")
    assert tab.texts(".arguments dd") == ['"O-2"', "2", "7.0", '"O-1"', "1"]
    assert tab.texts("footer button") == ["Deny", "Approve"]
    tab.click(APPROVE)
    service.operator.finish(run).expect("ok")
    assert len(cli.logged("refunds")) == 2


def test_a_quorum_is_read_with_its_evidence_and_follows_an_edit(cli, serve, tab):
    entries = [{"tool": "refund", "groups": ["finance"], "quorum": 2}]
    with ModelServer("```python\necho('seen')\nrefund('O-1', 900)\n```", key=None) as model:
        service = serve(approval={"reviewers": entries}, model=model.settings())
        made = (
            cli.command("token", "create", n, "--role=approve", "--group=finance") for n in "ab"
        )
        ann, bob = (replace(service.stranger, token=token.stdout.strip()) for token in made)
        asked = service.operator.post("/v1/ask", {"task": "Refund <i>O-1", "wait": False})
        request = bob.approval()

        sign_in(tab, service)
        tab.see(".status", "own token")
        assert tab.texts("footer button") == ["Deny"]
        tab.open(f"{ann.address}/#token={ann.token}")
        tab.see("#me", "a (finance)")
        tab.see(".counts", "0 of 2")
        assert tab.texts(".task, .description") == ["Refund <i>O-1", "Pays <b>money</b> back."]
        assert tab.texts(".program [aria-current]") == ["refund('O-1', 900)"]
        assert tab.texts(".timeline dd") == ['"seen"']
        tab.click(APPROVE)
        tab.see(".status", "waits for other")
        tab.see(".counts", "1 of 2")
        assert tab.texts(APPROVE) == []

        raised = {"order": "O-1", "amount": 5000}
        bob.decide(request, approved=True, modified_arguments=raised).expect(200)
        tab.see(".note", "b has changed")
        assert tab.texts("section > .arguments dd") == ['"O-1"', "5000", '"O-1"', "900"]
        assert tab.texts(".votes strong") == ["b"]
        check_looks(tab)
        tab.click(APPROVE)
        tab.see(".status", "You approved this")
        service.operator.finish(asked.json()["run_id"]).expect("ok")
    assert cli.logged("refunds") == [raised]


def test_a_link_opens_one_of_ten_thousand_requests(cli, serve, tab):
    service = serve()
    rita = service.client("rita", "approve")
    submit(service, "refund('O-1', 1)")
    first = rita.approval()
    ids = [first["request_id"], *multiply(cli, first, 10_000)]

    def is_open(request_id):
        marked = tab.each(".row[aria-current]", "e.hash")
        pane = tab.each(".pane", "e.dataset.request")
        return (marked, pane) == ([f"#/approvals/{request_id}"], [request_id])

    tab.open(f"{rita.address}/#request={ids[7000]}")
    tab.see("#sign-in")
    tab.type(rita.token)
    tab.press("Enter")
    tab.wait(lambda: is_open(ids[7000]), "the request")
    assert len(tab.texts(".row")) == 101
    assert 0 < tab.boxes(".row[aria-current]")[0]["top"] < DESKTOP[1]
    rita.post(f"/v1/approvals/{ids[7000]}", {"approved": False}).expect(200)
    tab.see(".status", "no longer waits")

    tab.click("#later")
    tab.wait(lambda: is_open(ids[100]), "the second page")
    tab.click(APPROVE)
    tab.see(".status", "You approved")
    tab.click("#earlier")
    tab.wait(lambda: is_open(ids[0]), "the first page")
    tab.open(f"{rita.address}/#request={ids[100]}")
    tab.see("#request", "already approved")

    tab.open(f"{rita.address}/#request={ids[50]}")
    tab.wait(lambda: is_open(ids[50]), "the request")
    tab.click("#sign-out")
    tab.see("#sign-in")
    tab.evaluate(
        f"new Promise((on) => [onhashchange, location.hash] = [on, 'request={ids[9000]}'])"
    )
    tab.open(service.sign_in_link())
    tab.wait(lambda: is_open(ids[9000]), "the request, after a sign-in link")


def test_an_auditor_has_only_the_journal(serve, tab):
    service = serve()
    service.operator.finish(submit(service, "1"))
    otto = service.client("otto", "audit")
    tab.open(f"{otto.address}/#token={otto.token}")
    tab.see("#journal h2", "intact")
    assert [name.strip() for name in tab.texts("nav a")] == ["Journal"]


def test_a_request_that_expires_says_so(serve, tab):
    service = serve(approval={"timeout": "1s"})
    sign_in(tab, service)
    # A slow browser may miss one, so there is always another.
    program = """
        for n in range(50):
            try:
                refund("O-1", n)
            except ToolDenied:
                pass
    """
    submit(service, program)
    tab.see(".status", "expired")
    assert tab.texts("footer button") == ["Next request"]


def test_the_history_has_calls_output_and_plots(serve, tab, tmp_path):
    service = serve(approval={"rules": [{"tool": "refund", "action": "allow"}]})
    sign_in(tab, service)
    tab.click("#runs-tab")
    tab.see("#no-runs")
    plot = "<svg xmlns='http://www.w3.org/2000/svg' width='64' height='9'><script>1</script></svg>"
    program = f"""
        refund("O-1", 9007199254740993)
        print("<b>paid</b>\\x1b[2K\\rnothing")
        open("caf\u00e9 #1?.svg", "w").write("{plot}")
        open("fake.png", "w").write("text")
        raise ValueError("<i>")
    """
    service.operator.finish(submit(service, program))

    tab.click("#run-list .row", "error")
    tab.see("#run .note", "ValueError: <i>")
    assert tab.texts(".timeline dd") == ['"O-1"', "9007199254740993"]
    assert "<b>paid</b>\\u001b[2K\\rnothing\n" in tab.texts("pre")
    tab.wait(lambda: tab.each(".picture img", "e.naturalWidth") == [64], "the plot")
    tab.see(".picture", "not a picture")
    check_looks(tab)

    tab.browser.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(tmp_path))
    tab.click("[aria-label='Save fake.png']")
    saved = tmp_path / "fake.png"
    tab.wait(lambda: saved.exists() and saved.read_text() == "text", "the file")


def test_a_lost_connection_recovers_and_the_journal_is_verified(cli, serve, tab):
    service = serve()
    service.operator.finish(submit(service, "1"))
    sign_in(tab, service, service.client("ada", "approve"))
    tab.click("#journal-tab")
    tab.see("#journal h2", "intact")

    url = service.stranger.address
    service.stop()
    tab.see("#connection", "Connection lost")
    check_looks(tab)
    journal = cli.home / "state/journal.jsonl"
    journal.write_text(journal.read_text().replace("operator", "0perator", 1))
    service = serve(server={"listen": [service.addresses[0], url.removeprefix("http://")]})
    tab.see("#connection", "Live")
    tab.see("#journal h2", "fails verification")
    assert tab.texts("#journal-alarm") == ["broken"]

    submit(service, "refund('O-1', 1)")
    tab.click("#approvals-tab")
    tab.click(APPROVE)
    tab.see(".status", "You approved")
