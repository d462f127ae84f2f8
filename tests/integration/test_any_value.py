"""A property: any JSON value survives the bridge, both ways. HATCHWAY_TEST_SEED picks others."""

import json
import os
import random
import struct
from decimal import Decimal

from harness.tools import parameters, recorder, shell

SEED = int(os.environ.get("HATCHWAY_TEST_SEED") or 1)
BATCHES = 4
# Of the 100 levels, the arguments' object and a batch's list take two.
DEEPEST = 98

CHARACTERS = [
    range(0x20),
    range(0x20, 0x7F),
    range(0x7F, 0x100),
    range(0x100, 0xD800),
    range(0xE000, 0x10000),
    range(0x10000, 0x110000),
    [ord(c) for c in '"\\/\0\x85\u2028\u202e\ufeff\ufffd\uffff\U0010ffff'],
]
# Words that mean something to one layer or another.
WORDS = [
    "",
    "value",
    "tool",
    "files",
    "outcome",
    "\\u0000",
    "${HOME}",
    "NaN",
    "%n",
    "a",
    "a\0",
    "A",
]
NUMBERS = [
    0,
    -0.0,
    1.0,
    0.1 + 0.2,
    5e-324,
    1.7976931348623157e308,
    1e22,
    2**53 + 1,
    -(2**63),
    2**64,
]


class Values(random.Random):
    def text(self):
        if self.random() < 0.2:
            return self.choice(WORDS)
        # A long one spans several frames of a stream.
        length = 5000 if self.random() < 0.01 else self.randrange(12)
        return "".join(chr(self.choice(self.choice(CHARACTERS))) for _ in range(length))

    def integer(self):
        return self.choice([1, -1]) * self.getrandbits(self.choice([4, 32, 64, 65, 4000]))

    def double(self):
        (number,) = struct.unpack("d", self.randbytes(8))
        return number if number - number == 0 else self.double()

    def scalar(self):
        kinds = [self.text, self.text, self.integer, self.double]
        return self.choice([*kinds, lambda: self.choice([None, True, False, *NUMBERS])])()

    def value(self, depth=4):
        kind = self.randrange(3) if depth else 0
        if kind == 0:
            return self.scalar()
        items = [self.value(depth - 1) for _ in range(self.randrange(5))]
        return items if kind == 1 else {self.text(): item for item in items}

    def deep(self):
        value = self.scalar()
        for _ in range(DEEPEST):
            value = self.choice([[value], {self.text()[:8]: value}])
        return value

    def batch(self):
        return [self.deep(), *NUMBERS, *(self.value() for _ in range(60))]

    def spelling(self, value):
        return json.dumps(value, ensure_ascii=self.random() < 0.5, indent=self.choice([None, 0]))


def assert_same(got, sent, way):
    """By their ASCII form, for which 1 is neither 1.0 nor true, and the order of keys counts."""
    assert len(got) == len(sent), f"{way}, with HATCHWAY_TEST_SEED={SEED}"
    for one, other in zip(got, sent, strict=True):
        assert json.dumps(one) == json.dumps(other), f"{way}, with HATCHWAY_TEST_SEED={SEED}"


def test_any_value_survives_the_bridge(hatchway):
    """Each way is checked alone, against Python's source text, so two faults cannot cancel out."""
    print(f"HATCHWAY_TEST_SEED={SEED}")
    values = Values(SEED)
    inward, outward = ([values.batch() for _ in range(BATCHES)] for _ in range(2))
    for number, batch in enumerate(inward):
        hatchway.write(f"{number}.json", values.spelling(batch).encode())
    hatchway.configure(
        tools={
            "fetch": shell("cat $(tr -dc 0-9).json", parameters=parameters(number="integer")),
            "keep": recorder("kept", parameters=parameters(value={})),
        }
    )
    result = hatchway.run(f"""
        for number, batch in enumerate({outward!a}):
            print(ascii(fetch(number)))
            keep(batch)
        batch
    """).expect("ok")

    assert result.stdout.splitlines() == [ascii(batch) for batch in inward]
    for kept, batch in zip(hatchway.logged("kept"), outward, strict=True):
        assert_same(kept["value"], batch, "to a tool")
    assert_same(result.value, outward[-1], "as the run's value")


def test_any_decimal_reaches_a_tool_with_all_its_digits(hatchway):
    print(f"HATCHWAY_TEST_SEED={SEED}")
    values = Values(SEED)
    sent = [
        f"{values.integer()}.{values.getrandbits(99)}e{values.randint(-500, 500)}"
        for _ in range(50)
    ]
    hatchway.configure(tools={"keep": recorder("kept", parameters=parameters(value={}))})
    hatchway.value_of(f"from decimal import Decimal; keep([*map(Decimal, {sent})]) and None")
    kept = json.loads((hatchway.folder / "kept.log").read_text(), parse_float=Decimal)
    assert kept["value"] == [*map(Decimal, sent)]
