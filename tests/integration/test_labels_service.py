"""`labels` and `task` over HTTP."""

import json

import pytest

from harness import office
from harness.model import ModelServer
from harness.office import LOOKED_UP, NAMES_THE_STRANGER, TO_A_STRANGER, TOTAL
from harness.service import serving
from harness.tools import REFUSE

UNTRUSTED = ["untrusted"]


def test_a_run_a_plan_and_a_task(cli):
    with ModelServer(f"```python\n{TO_A_STRANGER}\n```") as model:
        cli.env |= model.env
        with serving(cli, model=model.settings(), **office.settings(REFUSE)) as service:
            ada = service.client("ada")
            plain = ada.run(TO_A_STRANGER)
            assert (plain.labels, plain.outcomes) == ([], ["ok"])
            held = ada.run(TO_A_STRANGER, labels=["untrusted", "eu"])
            assert (held.labels, held.outcomes) == (["eu", "untrusted"], ["denied"])
            assert ada.get(f"/v1/runs/{held.run_id}").json()["labels"] == held.labels
            named = {"labels": UNTRUSTED, "task": NAMES_THE_STRANGER}
            assert ada.run(TO_A_STRANGER, **named).outcomes == ["ok"]

            planned = ada.post("/v1/plans", {"code": TO_A_STRANGER, **named}).result()
            assert (planned.labels, planned.outcomes) == (UNTRUSTED, ["planned"])
            asked = ada.post("/v1/ask", named).result()
            assert (asked.labels, asked.outcomes) == (UNTRUSTED, ["ok"])
    assert len(cli.logged("reviews")) == 1


def test_a_session_and_its_steps(cli):
    with serving(cli, **office.settings(REFUSE)) as service:
        ada = service.client("ada")
        session = ada.post("/v1/sessions", {"labels": ["eu"]}).expect(201).json()["session_id"]

        def step(**members):
            body = {"code": TO_A_STRANGER, **members}
            result = ada.post(f"/v1/sessions/{session}/runs", body).result()
            return result.labels, result.outcomes

        both = ["eu", "untrusted"]
        assert step() == (["eu"], ["ok"])
        assert step(labels=UNTRUSTED, task=NAMES_THE_STRANGER) == (both, ["ok"])
        assert step(labels=[], task="Write to nobody.") == (both, ["denied"])


def test_wrong_members_are_refused(cli):
    with serving(cli, **office.settings(REFUSE)) as service:
        for path, body, member in [
            ("/v1/runs", {"code": "1", "labels": "untrusted"}, "labels"),
            ("/v1/runs", {"code": "1", "labels": ["two words"]}, "labels"),
            ("/v1/runs", {"code": "1", "labels": [None]}, "labels"),
            ("/v1/runs", {"code": "1", "task": 1}, "task"),
            ("/v1/sessions", {"task": "Write."}, "task"),
            ("/v1/plans/apply", {"plan": {}, "labels": []}, "labels"),
        ]:
            service.operator.post(path, body).expect(400, member)
        assert service.operator.runs() == []


@pytest.mark.parametrize("detach", [False, True])
def test_the_reviewer_sees_the_figures_and_the_caller_does_not(cli, detach):
    with serving(cli, **office.settings("queue")) as service:
        ada, rita = service.client("ada"), service.client("rita", "approve")
        members = {"labels": UNTRUSTED, "task": "Refund O-1."}
        if detach:
            told = vars(ada.run("refund('O-1', 500)", detach=True, **members).expect("suspended"))
        else:
            told = {"run_id": ada.start("refund('O-1', 500)", **members)}
        request = rita.approval()
        assert (request["labels"], request["task"]) == (UNTRUSTED, "Refund O-1.")
        assert [list(details) for details in request["objections"].values()] == [["excess"]]
        assert TOTAL in request["reason"]
        described = ada.get("/openapi.json").json()["components"]["schemas"]["Approval"]
        assert set(request) - set(described["properties"]) == set()

        waiting = ada.get(f"/v1/runs/{told['run_id']}").expect(200).json()
        rita.decide(request, approved=False).expect(200)
        with ada.stream(f"/v1/runs/{told['run_id']}/events") as stream:
            events = [event.data for event in stream]
        assert events[-1]["refused_calls"] == 1
        text = json.dumps([request["advice"], told, waiting, events])
        assert [value for value in LOOKED_UP if value in text] == []
