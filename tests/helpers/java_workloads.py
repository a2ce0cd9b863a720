"""Random work for the stock Java client, none of which breaks the rules of flow control."""

import random

from real_artemis import OLDEST

WINDOWS = [-1, 0, 0, 1, 2, 700, 4096, 20_000, 1 << 20]


def play(java, url, queue, seed):
    """Run one workload, and leave its consumers open."""
    pick = random.Random(seed)
    jms = pick.choice([None, None, None, "auto", "client", "dups_ok", "individual", "pre"])
    transacted = jms in (None, "auto") and pick.random() < 0.4
    parameters = {"consumerWindowSize": pick.choice(WINDOWS), "minLargeMessageSize": 2048}
    if jms is None:
        parameters |= {"ackBatchSize": pick.choice([0, 1500, 1 << 20])}
        parameters |= {"preAcknowledge": not transacted and pick.random() < 0.3}
    # The oldest client has two real faults: ARTEMIS-5616 in compression, and ARTEMIS-4141 in expiry.
    is_old, has_large = java.version == OLDEST, pick.random() < 0.5
    compresses = has_large and not is_old and pick.random() < 0.4
    expires = not (is_old and has_large) and pick.random() < 0.3

    producer = java.session(url, jms=jms and "auto", minLargeMessageSize=2048, compressLargeMessage=compresses)
    producer.create_queue(queue)
    sessions = [java.session(url, jms=jms, transacted=transacted, **parameters) for _ in range(pick.choice([1, 1, 3]))]
    consumers = [
        session.consumer(queue, browse=jms is None and pick.random() < 0.15)
        for session in sessions
        for _ in range(pick.choice([1, 1, 2]))
    ]
    listening = [consumer for consumer in consumers if jms is None and pick.random() < 0.25]
    receiving = [consumer for consumer in consumers if consumer not in listening]

    def manner():
        return {
            "ack": pick.choice(["batch", "batch", "individual" if jms is None else "batch"]),
            "read": pick.random() < 0.8,
        }

    def send():
        producer.send(
            queue,
            pick.randint(1, 12),
            pick.choice([16, 300, 900] + has_large * [3000, 9000, 30_000]),
            priority=pick.choice([4, 4, 4, 4, 7]),
            ttl=0.03 if expires and pick.random() < 0.5 else 0,
            compressible=pick.random() < 0.5,
        )

    send()
    for session in sessions:
        session.start()
    for consumer in listening:
        consumer.listen(**manner())
    for _ in range(25):
        step, session = pick.random(), pick.choice(sessions)
        if step < 0.25:
            send()
        elif step < 0.8 and receiving:
            pick.choice(receiving).receive(pick.randint(1, 8), timeout=pick.choice([0, 0.01]), **manner())
        elif step < 0.9 and (transacted or jms in ("client", "individual")):
            session.rollback()
        elif step < 0.95 and transacted:
            session.commit()
        else:
            session.stop()
            session.start()
