"""The settings that the page on models shows."""

from harness.model import KEY, ModelServer, Reply
from manual.examples import example

ANSWER = "```python\n6 * 7\n```"


@example("docs/models.md", settings="prices:")
def test_thinking_and_prices(reader, settings):
    with ModelServer(Reply(ANSWER, usage=(1000, 100), cached=500)) as model:
        reader.env |= {"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY}
        reader.write("hatchway.yaml", settings.text())
        assert reader.command("ask", "Multiply.", "--json").result().usage["cost"] == 0.00315
    assert model.requests[0].body["thinking"] == {"type": "adaptive"}


@example("docs/models.md", settings="api-key:")
def test_a_key_in_a_header(reader, settings):
    reader.env["AZURE_OPENAI_API_KEY"] = KEY
    with ModelServer(ANSWER) as model:
        address = {"https://example.openai.azure.com/openai": model.url}
        reader.write("hatchway.yaml", settings.text(address))
        assert reader.command("ask", "Multiply.").expect(0).stdout == "42\n"
    assert model.requests[0].headers["api-key"] == KEY
