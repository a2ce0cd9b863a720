"""Generated selectors, good and bad, against Artemis's own `FilterImpl`."""

import math
import os
import random

import pytest

from artemis_flow import FrameDecoder, Message
from artemis_flow.packets import DeliverMessage
from artemis_flow.properties import Byte, Char, Float, Int, Short
from real_artemis import NEWEST
from selector_verdicts import RealFilter, verdicts

# For a longer hunt: SELECTOR_SEEDS=100:400
SEEDS = range(*map(int, os.environ.get("SELECTOR_SEEDS", "0:6").split(":")))
USER_ID = bytes(range(0xA0, 0xB0))
STRINGS = [
    *["", "a", "ab", "aab", "abab", "a_b", "a%b", "a\\b", "it's", "A", "größe", "😀", "a😀b", "\uffee", "a\nb", " ac"],
    *["3", "+3", "-3", "03", "3.0", " 3.0f", "1e2", "300", "NaN", "Infinity", "inf", "true", "TRUE", "a3", "a3.0"],
    *["DURABLE", "NON_DURABLE", "orders", "a1.0E10", "atrue", "a0.1", "ID:a0a1a2a3-a4a5-16a7-a8a9-aaabacadaeaf"],
]
DECIMALS = [0.0, -0.0, 0.1, 3.0, 2.5, 100.0, 1e10, 1e-4, 16777217.0, math.inf, math.nan]
VALUES = [
    *[True, False, None, b"", b"\0\0\0\3", Char("a"), Char("3")],
    *[kind(number) for kind in (Byte, Short, Int, int) for number in (0, 3, -3, 100)],
    *[Int(2**31 - 1), Int(-(2**31)), Int(16777217), 2**63 - 1, -(2**63), 2**31, 2**53 + 1],
    *[kind(number) for kind in (Float, float) for number in DECIMALS],
]
PROPERTIES = ["a", "b", "c", "a-b", "_AMQ_GROUP_ID", "NATIVE_MESSAGE_ID", "_AMQ_Hops", "AMQGroupID", "AMQOther"]
NAMES = [
    *["a", "b", "c"] * 8,
    *["A", '"a"', '"a-b"', "a-b", "$x", "_AMQ_Hops", "_AMQ_Hops2", "AMQOther", "AMQGroupID", "AMQUserID", "AMQSize"],
    *["AMQPriority", "AMQDurable", "AMQAddress", "AMQTimestamp", "AMQExpiration"],
]
NUMBERS = [
    *["0", "1", "3", "3", "3L", "03", "0x3", "0X64", "100", "3.", "3.0", ".1", "0.0", "2.5", "1e2", "1E+10", "1e-4"],
    *["2147483647", "2147483648", "16777217", "9007199254740993", "9223372036854775807", "9223372036854775808"],
    *["18446744073709551619", "99999999999999999999", "0x7fffffffffffffff", "1e999", "08.5"],
]
NOISE = [
    *["(", ")", ",", "'", '"', "=", "<>", "!=", "<", "+", "-", "--", "*", "NOT", "AND", "IS", "NULL", "IN", "ESCAPE"],
    *[
        "/* c */",
        "/**/",
        "/*/",
        "-- c\n",
        "--\r",
        "\t",
        "\f",
        "\v",
        "\xa0",
        "é",
        ";",
        ".",
        "08",
        "0L",
        "1e",
        "0x",
        "1f",
    ],
    *["0x8000000000000000", "01777777777777777777777", "XQUERY 'a'", "TRUE", "'a'", "a", "3"],
]
PREFIXES = [""] * 10 + ["convert_string_expressions:"] * 3 + ["hyphenated_props:", "no_hyphenated_props:", " "]


class Generator(random.Random):
    def message(self):
        names = [name for index, name in enumerate(PROPERTIES) if self.random() < (0.8 if index < 3 else 0.3)]
        return Message(
            bytes(self.randrange(9)),
            address="orders",
            priority=self.randrange(10),
            durable=self.random() < 0.5,
            timestamp=self.choice([0, 3, 2**40]),
            expiration=self.choice([0, 100]),
            user_id=self.choice([None, USER_ID]),
            properties={name: self.choice(self.choice([VALUES, VALUES, STRINGS])) for name in names},
        )

    def string(self, text=None):
        return "'{}'".format((self.choice(STRINGS) if text is None else text).replace("'", "''"))

    def value(self, depth):
        match self.randrange(12 if depth else 7):
            case 0 | 1 | 2 | 3:
                return [self.choice(NAMES)]
            case 4 | 5:
                return [self.choice(NUMBERS)]
            case 6:
                return [self.choice([self.string()] * 4 + ["TRUE", "false", "NULL"])]
            case 7:
                return [self.choice("--+"), *self.value(depth - 1)]
            case 8:
                return ["(", *self.choice([self.value, self.condition])(depth - 1), ")"]
        return [*self.value(depth - 1), self.choice("+++-*/%"), *self.value(depth - 1)]

    def like(self):
        pattern = "".join(self.choices([*"%%%__aaabb3\\€.[😀", "\\_", "\\%", "€€", "\t\t", "\n"], k=self.randrange(5)))
        escape = ["ESCAPE", self.string(self.choice([*"\\\\\\a%_€\t😀", ""]))] if self.random() < 0.3 else []
        return ["LIKE", self.string(pattern), *escape]

    def condition(self, depth):
        value, negated = self.value(depth), self.choice([[], ["NOT"]])
        match self.randrange(13 if depth else 9):
            case 0 | 1 | 2 | 3:
                return [*value, self.choice(["=", "=", "<>", "<", "<=", ">", ">="]), *self.value(depth)]
            case 4:
                return [*value, *negated, "between", *self.value(depth), "AND", *self.value(depth)]
            case 5 | 6:
                return [*value, *negated, *self.like()]
            case 7:
                strings = ", ".join(self.string() for _ in range(self.choice([1, 3, 12])))
                return [self.choice(NAMES), *negated, "IN", "(", strings, ")"]
            case 8:
                return self.choice([[*value, "IS", *negated, "null"], [*negated, *value]])
            case 9:
                return ["NOT", "(", *self.condition(depth - 1), ")"]
        return [*self.condition(depth - 1), self.choice(["AND", "or", "OR", "="]), *self.condition(depth - 1)]

    def selector(self):
        words = self.condition(self.randrange(4))
        if self.random() < 0.2:
            at = self.randrange(len(words) + 1)
            words[at : at + self.randrange(2)] = self.choices(NOISE, k=self.randrange(3))
        return self.choice(PREFIXES) + self.choice([" "] * 9 + [""]).join(words)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_engine_and_artemis_give_the_same_verdicts(jvms, seed):
    generator = Generator(seed)
    messages = [generator.message() for _ in range(60)]
    selectors = [generator.selector() for _ in range(1500)]
    real = jvms(RealFilter, NEWEST).verdicts(selectors, messages)
    compared = zip(selectors, verdicts(selectors, messages), real, strict=True)
    different = [f"{selector!r}\n {ours}\n {theirs}" for selector, ours, theirs in compared if ours != theirs]
    assert not different, "\n".join(different[:5])
    assert real.count("invalid") > 100
    assert sum("0" in verdict and "1" in verdict for verdict in real) > 300


@pytest.mark.parametrize(("others", "padding"), [(0, 0), (1, 0), (40, 0), (2000, 0), (40, 70_000)])
def test_a_name_is_found_among_any_number_and_the_last_of_two_counts(jvms, others, padding):
    """Few properties, and very long ones, are walked through. The rest have an index."""
    properties = {"twin1": "first" + "." * padding, **{f"n{n}": n for n in range(others)}, "twin2": "last"}
    frame = DeliverMessage(0, Message(address="orders", properties=properties)).encode()
    [packet] = FrameDecoder().feed(frame.replace("twin2".encode("utf-16-le"), "twin1".encode("utf-16-le")))
    expected = {"twin1 = 'last'": "1", "twin1 LIKE 'first%'": "0", "twin2 IS NULL": "1"}
    expected |= {f"n{n} = {n}": str(int(n < others)) for n in range(others + 50)}
    assert jvms(RealFilter, NEWEST).verdicts(expected, [packet.message]) == list(expected.values())
    assert verdicts(expected, [packet.message]) == list(expected.values())
