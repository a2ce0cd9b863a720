"""Stuck queues and their healthy look-alikes, staged with stock JMS applications side by side on one real broker."""

import functools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import urlencode

from real_artemis import LIGHT_JVM, OLDEST, _Jvm, wait_until

LOGIN = {"user": "alice", "password": "s3cret"}
_DEFAULTS = {"size": 600, "groups": 0, "delay": 0, "work": 0, "mode": "auto", "fault": "none", "at": 0, "batch": 1}


class Applications(_Jvm):
    """Runs the applications of Incidents.java against a broker."""

    # Under CLIENT_ACKNOWLEDGE, Core's client acknowledges in a transaction, and `acknowledge()` only commits it.
    acknowledges_ahead = True

    def __init__(self, broker, jars=()):
        # Each hung listener keeps a thread of the client's pool, which has only 8 for each core.
        unbounded = "-Dactivemq.artemis.client.global.thread.pool.max.size=-1"
        super().__init__("Incidents", broker.version, (*LIGHT_JVM, unbounded), jars)
        self._url = broker.url

    def run(self, verb, queue, *, window=20_000, url=None, **options):
        self.call(verb, queue=queue, **self.connection(verb, window, url or {}) | LOGIN | _DEFAULTS | options)

    def connection(self, _verb, window, parameters):
        return {"url": f"{self._url}?{urlencode({'consumerWindowSize': window, 'callTimeout': 100_000} | parameters)}"}

    def manage(self, resource, operation):
        return self.call("manage", url=self._url, resource=resource, operation=operation, **LOGIN)


class Stage:
    """One queue, and the verbs of `Applications` for it."""

    def __init__(self, applications, queue):
        self.queue, self.applications = queue, applications
        for verb in ("send", "keep_sending", "listen", "poll", "churn", "xa"):
            setattr(self, verb, functools.partial(applications.run, verb, queue=queue))

    def manage(self, operation):
        return self.applications.manage(f"queue.{self.queue}", operation)

    def until(self, counter, least):
        wait_until(lambda: self.manage(f"get{counter}") >= least, timeout=100)


@dataclass
class Incident:
    play: object
    # The codes of the queue's findings. Where the oldest broker cannot tell, `on_oldest` has what it gives.
    codes: list
    on_oldest: list | None
    queue_attributes: str
    settings: str

    def expected(self, version):
        return self.on_oldest if version == OLDEST and self.on_oldest is not None else self.codes


INCIDENTS = {}
MEBIBYTE = 1 << 20


def incident(*codes, on_oldest=None, queue="", settings=""):
    def register(play):
        INCIDENTS[play.__name__.replace("_", "-")] = Incident(play, list(codes), on_oldest, queue, settings)
        return play

    return register


def configuration(version):
    """The part of broker.xml that makes each incident's queue."""
    addresses = settings = ""
    for name, it in INCIDENTS.items():
        addresses += f'<address name="{name}"><anycast><queue name="{name}" {it.queue_attributes}/></anycast></address>'
        known = it.settings.partition("<max-read-page")[0] if version == OLDEST else it.settings
        settings += f'<address-setting match="{name}">{known}</address-setting>' * bool(known)
    addresses += '<address name="graveyard"><anycast><queue name="graveyard"/></anycast></address>'
    return f"<addresses>{addresses}</addresses><address-settings>{settings}</address-settings>"


def stage_all(applications, names=INCIDENTS):
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda name: INCIDENTS[name].play(Stage(applications, name)), names))


def hang(stage, count, **options):
    stage.send(count=count)
    stage.listen(fault="hang", at=4, client_id=f"{stage.queue}-app", **options)
    stage.until("MessagesAcknowledged", 3)


@incident("not-acknowledging")
def blocked(stage):
    hang(stage, 100)


@incident("not-acknowledging")
def blocked_under_window(stage):
    hang(stage, 30, window=MEBIBYTE)


@incident("not-acknowledging")
def blocked_unlimited(stage):
    hang(stage, 65, window=-1)


@incident("not-acknowledging")
def blocked_window_zero(stage):
    hang(stage, 20, window=0)


@incident("not-acknowledging", on_oldest=[])
def blocked_beside_a_busy_one(stage):
    hang(stage, 2000)
    stage.listen(work=0.1, window=0)


@incident("group-blocked")
def group_blocked(stage):
    stage.listen(fault="hang", at=4)
    stage.listen()
    stage.send(count=200, groups=2)
    wait_until(lambda: stage.manage("getDeliveringCount") > 10, timeout=100)


@incident("not-acknowledging")
def never_acknowledges(stage):
    stage.send(count=150, size=20_000)
    stage.listen(mode="client", window=MEBIBYTE)
    stage.until("DeliveringCount", 150)
    if stage.applications.acknowledges_ahead:
        stage.until("AcknowledgeAttempts", 100)


@incident("not-acknowledging")
def never_commits_and_goes_on_taking(stage):
    stage.send(count=2000)
    stage.listen(mode="client", work=0.1, window=0, url={"ackBatchSize": 0})
    stage.until("AcknowledgeAttempts" if stage.applications.acknowledges_ahead else "DeliveringCount", 1)


@incident("not-asking")
def never_started(stage):
    stage.send(count=20)
    stage.listen(fault="never_start")


@incident("not-asking")
def never_started_with_a_selector(stage):
    stage.send(count=400)
    stage.listen(fault="never_start", selector="n > 350")


@incident("not-acknowledging")
def stopped(stage):
    stage.send(count=200)
    stage.listen(fault="stop", at=8, work=0.02)


@incident("redelivery-loop", settings="<max-delivery-attempts>-1</max-delivery-attempts>")
def redelivery_loop(stage):
    stage.send(count=100)
    stage.listen(mode="transacted", fault="roll_back", work=0.3)
    stage.until("AcknowledgeAttempts", 2)


@incident("redelivery-loop")
def redelivery_until_given_up(stage):
    stage.send(count=200)
    stage.listen(mode="transacted", fault="roll_back", work=0.1, window=0)


BLOCK = "<max-size-bytes>50000</max-size-bytes><address-full-policy>BLOCK</address-full-policy>"


@incident("producer-blocked", settings=BLOCK)
def producer_blocked(stage):
    stage.keep_sending(count=1000)
    wait_until(lambda: stage.applications.manage(f"address.{stage.queue}", "getAddressSize") > 50_000, timeout=100)


@incident("producer-blocked", "not-asking", settings=BLOCK)
def producer_blocked_by_a_consumer(stage):
    stage.listen(fault="never_start")
    producer_blocked(stage)


@incident("prepared-transaction")
def prepared_transaction(stage):
    stage.send(count=3)
    stage.xa(fault="hang", at=1, batch=3)
    stage.until("AcknowledgeAttempts", 3)


@incident("prepared-transaction")
def prepared_transaction_beside_a_busy_one(stage):
    stage.send(count=2000)
    stage.xa(fault="hang", at=2, window=0)
    stage.until("AcknowledgeAttempts", 2)
    stage.listen(work=0.1)


PAGE = "<max-size-bytes>5000</max-size-bytes><page-size-bytes>2000</page-size-bytes>"


@incident(
    "page-limit",
    on_oldest=["not-acknowledging"],
    settings=f"{PAGE}<max-read-page-messages>15</max-read-page-messages><max-read-page-bytes>-1</max-read-page-bytes>",
)
def page_limit(stage):
    stage.send(count=100)
    stage.listen(mode="dups_ok", window=MEBIBYTE)
    stage.until("DeliveringCount", 15)


@incident(
    "page-limit", on_oldest=["not-acknowledging"], settings=f"{PAGE}<max-read-page-bytes>20000</max-read-page-bytes>"
)
def page_limit_in_bytes(stage):
    stage.send(count=100)
    stage.listen(mode="dups_ok", window=MEBIBYTE)
    stage.until("DeliveringSize", 20_000)


@incident("no-match")
def no_match(stage):
    stage.send(count=300)
    stage.listen(selector="region = 'eu'")


@incident("paused")
def paused(stage):
    stage.manage("pause")
    stage.send(count=50)
    stage.listen()


@incident("awaiting-consumers", queue='consumers-before-dispatch="2"')
def awaiting_consumers(stage):
    stage.send(count=20)
    stage.listen()


@incident("no-consumer")
def no_consumer(stage):
    stage.send(count=20)


@incident("scheduled", settings="<redelivery-delay>3600000</redelivery-delay>")
def scheduled(stage):
    stage.send(count=12)
    stage.listen(mode="transacted", fault="roll_back", work=0.2)
    stage.until("ScheduledCount", 12)


@incident("scheduled")
def scheduled_by_the_sender(stage):
    stage.send(count=5, delay=3600)


@incident("hogging")
def hog(stage):
    stage.send(count=600)
    stage.listen(work=0.5, window=MEBIBYTE)
    stage.until("DeliveringCount", 500)
    stage.listen(window=MEBIBYTE)


@incident()
def churn(stage):
    stage.send(count=1000)
    stage.churn(work=0.3)


@incident()
def healthy_idle(stage):
    stage.listen()
    stage.send(count=5)


@incident()
def healthy_busy(stage):
    stage.send(count=4000)
    stage.listen(work=0.05, window=MEBIBYTE)


@incident()
def healthy_slow(stage):
    stage.send(count=200)
    stage.listen(work=1.5)


@incident()
def healthy_window_zero(stage):
    stage.send(count=2000)
    stage.listen(work=0.2, window=0)
    stage.poll(work=0.2, window=0)


@incident()
def healthy_selector(stage):
    stage.send(count=2000)
    stage.listen(work=0.2, selector="n > 500")


@incident(queue='exclusive="true"')
def healthy_exclusive(stage):
    stage.send(count=700)
    for _ in range(2):
        stage.listen(work=0.3, window=MEBIBYTE)


@incident()
def healthy_group(stage):
    stage.send(count=700, groups=1)
    for _ in range(2):
        stage.listen(work=0.3, window=MEBIBYTE)


# Priority is not visible. It shows only when new messages pass an idle consumer over, which the oldest does not tell.
@incident(on_oldest=["hogging"])
def healthy_priority(stage):
    stage.listen(queue=f"{stage.queue}?consumer-priority=5", work=0.3, window=MEBIBYTE)
    stage.listen(window=MEBIBYTE)
    stage.send(count=100)
    stage.keep_sending(count=1, work=0.3)


@incident()
def healthy_xa(stage):
    stage.send(count=1000)
    stage.xa(work=0.3)


@incident()
def healthy_batches(stage):
    stage.send(count=2000)
    stage.listen(mode="transacted", batch=10, work=0.1)


@incident()
def healthy_traffic(stage):
    for _ in range(3):
        stage.listen(work=0.1)
    stage.keep_sending(count=1, work=0.1)


@incident(settings=BLOCK)
def healthy_back_pressure(stage):
    stage.listen(work=0.03)
    stage.keep_sending(count=1000, url={"producerWindowSize": 4000})


@incident(settings=PAGE)
def healthy_paging(stage):
    stage.send(count=1000)
    stage.listen(work=0.2)


@incident(queue='non-destructive="true"')
def healthy_non_destructive(stage):
    stage.send(count=5)
    stage.listen()


@incident(
    settings="<max-delivery-attempts>1</max-delivery-attempts><dead-letter-address>graveyard</dead-letter-address>"
)
def healthy_source_of_dead_letters(stage):
    stage.send(count=3)
    stage.listen(mode="transacted", fault="roll_back", work=0.05)
    stage.until("MessagesKilled", 3)
