"""A consumer runs out of credit, says why, and is revived."""

from artemis_flow import FlowCreditMessage, ServerSession

session = ServerSession()
queue = session.create_queue("orders")
consumer = session.create_consumer(0, queue)
session.start()
queue.send(bytes(100), count=3)

consumer.receive_credits(200)
print(f"200 bytes of credit bought {len(consumer.take_deliveries())} of 3 messages, at 175 bytes each.")

stall = consumer.why_not_receiving()
print(f"Why is it stuck? {stall}.")

token = FlowCreditMessage(consumer_id=0, credits=stall.credits_needed)
session.feed(token.encode())
print(f"{token} revived it: {len(consumer.take_deliveries())} more message came.\n")

print(consumer.trace)
