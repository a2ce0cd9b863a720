import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.zip.CRC32;

/** What the application does with each message: read it, work on it, acknowledge it. */
record Application(boolean reads, long workNanos, String ack, LongAdder workedNanos) {
  /** The end of a wait is spun, since the scheduler oversleeps by about this much. */
  private static final long SPIN_NANOS = 100_000;

  Application(Command command, int position) {
    this(command.flag("read"), Math.round(command.numbers("work")[position] * 1e9), command.text("ack"),
        new LongAdder());
  }

  /** Returns the body, or null if it is left unread. */
  byte[] process(Peer.Received message) throws Exception {
    byte[] body = reads ? message.readBody() : null;
    long start = System.nanoTime();
    long end = start + workNanos;
    for (long left = workNanos; left > 0; left = end - System.nanoTime()) {
      LockSupport.parkNanos(left - SPIN_NANOS);
    }
    workedNanos.add(System.nanoTime() - start);
    if (ack != null) {
      message.acknowledge(ack.equals("individual"));
    }
    return body;
  }

  Map<String, Object> processAndDescribe(Peer.Received message) throws Exception {
    Map<String, Object> description = new HashMap<>();
    description.put("delivery_count", message.deliveryCount());
    byte[] body = process(message);
    if (body != null) {
      CRC32 checksum = new CRC32();
      checksum.update(body);
      description.put("index", Bodies.index(body));
      description.put("size", body.length);
      description.put("intact", Bodies.intact(body));
      description.put("crc32", checksum.getValue());
    }
    return description;
  }
}
