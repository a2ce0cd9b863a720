"""Right clients pass whatever their habits, and each planted bug fails with a report of its own."""

import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from artemis_flow.check import check_client, client_cases

PLANTED = Path(__file__).with_name("planted_client.py")

# Each habit, and the cases on which it bears. The example as it stands runs every case in docs/check.md.
HABITS = {
    "each-frame": "C1.1 C1.2 C1.6 C2.2 C3.1 C6.6 C8.1",
    "tenth": "C1.2 C1.6 C5.4",
    "three-quarters": "C1.1 C1.6 C6.2 C8.5",
    "whole-window": "C1.2 C1.6 C1.7 C2.2 C4.1 C5.1 C6.1 C7.3 C8.1 C9",
    "lumps": "C1.1 C1.2 C1.6 C3.2 C6.1 C8.1",
    "after-processing": "C1.3 C1.4 C2 C5.2 C6.4 C7.2",
    "when-idle": "C1.1 C1.6 C7.3",
    "nagle": "C1.4 C1.7 C7.1",
    "resets-to-ask": "C1.4 C2.1 C3.4 C5.5 C6.4 C7.2 C8.3",
    "always-polls": "C1.4 C2.1 C3.1 C8.3",
    "resets-cross-messages": "C2.1",
    "silent-expiry": "C5",
    "polls-without-acknowledging": "C7",
    "new-consumer-on-rollback": "C6.1 C6.6",
    "resets-on-rollback": "C6.1 C6.3 C6.7",
    "half-after-reconnect": "C8",
    "in-two-parts": "C1.6 C8.1",
    "asks-ahead": "C10",
    "asks-each-message": "C10",
    "spends-frame": "C10",
}

# Each bug, a case that it fails, and what the report says.
BUGS = [
    ("length-prefix", "C1.1", "stalls.*4 short.*length prefix"),
    ("length-prefix", "C1.2", "shrinks.*4 short.*length prefix"),
    ("length-prefix", "C1.3", "stalls.*balance has been -3 .* 4 bytes of credit due.*length prefix"),
    ("length-prefix", "C1.4", "stalls.* 4 bytes of credit due.*length prefix"),
    ("length-prefix", "C8.1", "shrinks.*length prefix"),
    ("frame-header", "C1.3", "stalls.*13 short"),
    ("one-short", "C1.2", "shrinks.*1 short"),
    ("lumps-one-short", "C1.1", "stalls|shrinks"),
    ("one-over", "C1.2", "grows.*1 (over|too)"),
    ("prefix-twice", "C1.1", "grows.*4 (over|too)"),
    ("body-only", "C1.2", "shrinks.*body size"),
    ("counts-messages", "C1.3", "stalls.*each refund is 1,"),
    ("twice", "C1.1", "grows.*twice"),
    ("half", "C1.3", "stalls.*half"),
    ("never", "C1.1", "stalls.*nothing"),
    ("sixteen-bits", "C1.2", "stalls"),
    ("loses-a-rare-frame", "C1.1", "stalls|shrinks"),
    ("drops-remainder", "C1.1", "stalls.*remainder"),
    ("regrants-window", "C1.1", "grows"),
    ("never-clears", "C1.1", "grows.*(total|clear)"),
    ("past-the-window", "C1.6", "stalls"),
    ("strict-whole-window", "C1.6", "stalls: its balance has been 0 .*in place of >="),
    ("negative", "C1.1", "taken off the balance"),
    ("wrong-id", "C1.1", "for consumer 1, which does not exist"),
    ("wrong-channel", "C1.1", "on channel 0"),
    ("short-packet", "C1.1", "breaks the broker.*too short"),
    ("hangs", "C1.1", "stalls.*has not acknowledged"),
    ("no-first-grant", "C1.1", "began with 0 credits"),
    ("half-first-grant", "C1.1", "began with 2,048 credits"),
    ("first-grant-twice", "C1.1", "8,192"),
    ("ignores-window", "C1.5", "granted 1,048,576 where -1 was due"),
    ("refunds-unlimited", "C1.5", "breaks the broker.*after its -1"),
    ("no-discount", "C1.4", "grows"),
    ("asks-for-many", "C1.4", "10,000 credits where 1 was due"),
    ("late", "C1.7", "refunds late"),
    ("prefetches", "C2.1", "takes a message that it has not asked for"),
    ("on-arrival", "C2.2", "refunds a frame as it arrives"),
    ("no-chunks", "C3.2", "stalls.*nothing for chunks"),
    ("no-chunks", "C3.4", "stalls.*nothing for chunks"),
    ("no-large-header", "C3.1", "(stalls|shrinks).*mistake.*header"),
    ("no-last-chunk", "C3.3", "stalls.*last chunk"),
    ("chunk-payload", "C3.2", "shrinks.*26"),
    ("large-twice", "C3.1", "grows.*body twice"),
    ("whole-large-message", "C3.1", "stalls"),
    ("no-unread-chunks", "C4.3", "stalls.*nothing for chunks"),
    ("no-expired", "C5.1", "stalls.*mistake.*expired"),
    ("no-expired", "C5.2", "stalls.*mistake.*expired"),
    ("expired-twice", "C5.1", "grows.*mistake.*expired messages"),
    ("no-expired-chunks", "C5.4", "stalls.*mistake.*chunks"),
    ("no-rollback", "C6.1", "stalls.*mistake.*rollback"),
    ("no-rollback", "C6.3", "stalls.*mistake.*rollback"),
    ("rollback-twice", "C6.1", "grows"),
    # Whether its new window is more or less than the buffer that it drops depends on what was on its way.
    ("regrants-on-rollback", "C6.2", "grows|stalls.*mistake.*rollback"),
    ("stays-stopped", "C6.1", "left its session stopped"),
    ("no-redelivered", "C6.4", "stalls"),
    ("rollback-unlimited", "C6.5", "breaks the broker.*after its -1"),
    ("no-rollback-chunks", "C6.6", "stalls"),
    ("leaves-credit", "C7.1", "leaves credit behind"),
    ("withdraws-with-minus-one", "C7.1", "credit of -1"),
    ("markers", "C7.1", "A poll had .*markers"),
    ("markers", "C7.3", "grows.*markers"),
    ("resets-any-window", "C7.4", "stalls.*sets the balance to 0"),
    ("nothing-after-reconnect", "C8.1", "After a reconnect the client granted nothing"),
    ("nothing-after-reconnect", "C8.4", "granted nothing.*-1 was due"),
    ("no-request-after-reconnect", "C8.3", "granted nothing.*a request of 1"),
    ("one-after-reconnect", "C8.1", "granted only 1 "),
    ("twice-after-reconnect", "C8.2", "grows: the balance reached 2 "),
    ("strict-threshold", "C8.1", "stalls: its balance has been 0 .*in place of >="),
    ("owes-across-reconnect", "C8.1", "grows.*193 bytes too many"),
    ("refunds-old-buffer", "C8.5", "grows with each of 5 reconnects"),
    ("compressed-twice", "C9.1", "grows.*its body again"),
    ("inflated-size", "C9.1", "grows.*inflated size"),
    ("never-asks", "C10.1", "without asking"),
    ("does-not-wait", "C10.1", "does not wait for the answer"),
    ("asks-negative", "C10.1", "a request for -65,536"),
    ("spends-body", "C10.2", "more than its credit.*body"),
    ("spends-one-less", "C10.2", "more than its credit.*1 (byte )?(short|less)"),
    ("ignores-balance", "C10.2", "more than its credit.*goes on"),
    ("hoards", "C10.2", "window grows"),
    ("asks-once", "C10.3", "stalls: .*has not asked"),
    ("gives-up-when-blocked", "C10.3", "stalls after a block"),
    ("caps-at-window", "C10.4", "stalls on a message that is larger.* 500 credits"),
]


def check(name, cases, **options):
    return check_client([sys.executable, PLANTED, name], cases=cases, **options)


@pytest.mark.parametrize("habit", HABITS)
def test_a_right_client_passes(habit):
    report = check(habit, HABITS[habit].split())
    assert report.exit_status == 0, str(report)


@pytest.fixture(scope="module")
def results():
    # Most of a failing case is the wait that proves a stall, so several run at once.
    with ThreadPoolExecutor(6) as pool:
        runs = {(bug, case): pool.submit(check, bug, case, patience=3) for bug, case, _ in BUGS}
        return {key: run.result().cases[0] for key, run in runs.items()}


@pytest.mark.parametrize(("bug", "case", "said"), BUGS, ids=[f"{bug}-{case}" for bug, case, _ in BUGS])
def test_a_bug_fails_its_case(results, bug, case, said):
    result = results[bug, case]
    assert (result.outcome, result.judged) == ("failed", True), str(result)
    assert re.search(said, result.message), str(result)


def test_different_mistakes_give_different_reports(results):
    reports = Counter((result.id, result.message) for result in results.values())
    assert [report for report, count in reports.items() if count > 1] == []


def test_the_docs_have_every_case():
    page = (Path(__file__).parents[2] / "docs" / "check.md").read_text()
    section = page.partition("## Cases")[2].partition("## The report")[0]
    assert sorted(re.findall(r"C\d+\.\d+", section)) == sorted(map(str, client_cases()))
