"""The examples of docs/reviewers.md, one after another."""

from manual.examples import example
from manual.mocks import pending_request
from manual.test_settings import REFUND, use


@example("docs/reviewers.md", settings="quorum: 2", tokens="token create", votes="--revision")
def test_a_raised_refund_needs_two_from_finance(reader, sh, settings, tokens, votes):
    use(reader, settings.text(), tools={"issue_refund": REFUND})
    for _ in range(3):
        sh.run(tokens.next())
    assert "finance,audit" in sh.run(tokens.next()).stdout
    process = reader.start("issue_refund('O-2', 900)")
    request = {" ID ": f" {pending_request(reader)['request_id']} "}
    sh.run(votes.next(request))
    assert "2 of finance" in sh.run(votes.next()).stdout
    sh.run(votes.next(request))
    assert reader.logged("refunds") == []
    sh.run(votes.next(request))
    process.finish().expect(0)
    assert reader.logged("refunds") == [{"order_id": "O-2", "amount": 5000}]
