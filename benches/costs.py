"""Measures the defaults of `Costs`, on loopback."""

from dataclasses import asdict, replace
from statistics import median

from artemis_flow import Costs, measure_costs
from drains import Workload, warmed_artemis

ROUNDS = 7
# Long enough for the next message to come meanwhile at a window of 1.
WORKLOAD = Workload((0.0005,), 1000)
AMPLE = 1 << 20


def main():
    with warmed_artemis() as drains:
        measured = [measure_costs(drains.broker.url) for _ in range(ROUNDS)]
        runs = drains.interleave(WORKLOAD, (0, 1, AMPLE), ROUNDS)
    round_trip = median(one.round_trip_time for one in measured)
    costs = Costs(**{name: median(getattr(one.costs, name) for one in measured) for name in asdict(Costs())})
    beyond_work = {window: (run.elapsed - run.worked[0]) / WORKLOAD.messages for window, run in runs.items()}
    # A window of 1 adds a refund to each message. A window of 0 adds a request too, and the wait for its answer.
    credit = beyond_work[1] - beyond_work[AMPLE]
    wait = beyond_work[0] - beyond_work[1] - credit
    broker = costs.broker_credit + costs.broker_frame + WORKLOAD.size * costs.broker_byte
    costs = replace(
        costs, client_message=beyond_work[AMPLE], client_credit=credit, client_wakeup=wait - round_trip - broker
    )
    print(
        f"round trip {round_trip * 1e6:.0f} µs; beyond the work:", {w: round(s * 1e6) for w, s in beyond_work.items()}
    )
    for name, seconds in asdict(costs).items():
        print(f"{name:15} {seconds * 1e6:8.4g} µs (default {getattr(Costs(), name) * 1e6:g})")


if __name__ == "__main__":
    main()
