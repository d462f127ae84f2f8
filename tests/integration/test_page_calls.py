"""The page's view of calls in doubt, and the links of notifications, in Chromium."""

import pytest
import test_page
from test_page import check_looks

from harness.receiver import receiving
from harness.service import serving
from harness.tools import REFUND, shell

pytestmark = pytest.mark.xdist_group("page")
browser, tab = test_page.browser, test_page.tab


def test_calls_are_resolved(cli, tab):
    with serving(cli, tools={"pay": shell("kill -9 $$")}) as service:
        ada = service.client("ada", "admin")
        program = "pay(to='<img src=x>', amount=890.0)"
        first = service.operator.run(program).expect("error")
        service.operator.run("pay(to='second')").expect("error")
        ada.run("pay(to='own')").expect("error")
        test_page.sign_in(tab, service, ada)
        tab.click("#calls-tab", "3")

        tab.click("#call-list a", "890.0")
        tab.see("#call .arguments", "<img src=x>")
        tab.click("#call button", "It happened")
        tab.type("on the statement")
        check_looks(tab)
        tab.click("#call input[placeholder*=JSON]")
        tab.type("{")
        tab.click("#call button", "Record")
        tab.see("#call .problem", "JSON")
        tab.click("#call input[placeholder*=JSON]")
        tab.type('{"id": 9007199254740993}')
        tab.click("#call button", "Record")
        tab.see("#call-list .settled", "happened")
        assert service.operator.run(program, resume=first.run_id).value == {"id": 9007199254740993}

        tab.click("#call-list a", "second")
        tab.click("#call button", "It did not happen")
        tab.click("#call button", "Record")
        tab.see("#calls-tab", "1")
        tab.click("#call-list a", '"own"')
        tab.see("#call .status", "own")
        assert tab.texts("#call footer button") == []
    records = cli.command("audit", "show", "--json").json()
    assert [
        (r["resolution"], r["resolved_by"], r["reason"]) for r in records if "resolution" in r
    ] == [("happened", "ada", "on the statement"), ("did_not_happen", "ada", None)]


def test_a_notifications_link_opens_its_request_after_signing_in(cli, tab):
    with receiving() as receiver:
        approval = {"notify": {"url": receiver.url, "page": "http://127.0.0.1:1"}}
        server = {"drain_timeout": "1ms"}
        with serving(cli, tools={"refund": REFUND}, approval=approval, server=server) as service:
            for count, order in enumerate(["first", "second"], 1):
                service.operator.start(f"refund({order!r}, 1)")
                link = receiver.wait_for(count)[-1].json()["link"]
            rita = service.client("rita", "approve")
            tab.open(link.replace("http://127.0.0.1:1", rita.address))
            tab.click("#token")
            tab.type(rita.token)
            tab.press("Enter")
            tab.see(".pane .arguments", "second")
            assert tab.texts("#calls-tab") == []
