import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.stream.IntStream;

/** Times several consumers, each with its own processing time, while they share a number of messages. */
final class Drain {
  private static final long POLL_MILLIS = 250;

  private final Command command;
  private final List<Peer.Source> sources;
  private final AtomicInteger remaining;
  private final AtomicIntegerArray counts;
  private final CompletableFuture<Long> end = new CompletableFuture<>();

  Drain(Command command, List<Peer.Source> sources) {
    this.command = command;
    this.sources = sources;
    remaining = new AtomicInteger(command.integer("total"));
    counts = new AtomicIntegerArray(sources.size());
  }

  /** Starts the sessions, and times from then until the last message has been processed. */
  Map<String, Object> run(List<Peer> sessions) throws Exception {
    Thread[] receivers = new Thread[sources.size()];
    List<Application> applications =
        IntStream.range(0, sources.size()).mapToObj(position -> new Application(command, position)).toList();
    for (int position = 0; position < sources.size(); position++) {
      int own = position;
      Application application = applications.get(own);
      if (command.flag("listener")) {
        sources.get(own).listen(message -> process(own, application, message));
      } else {
        receivers[own] = new Thread(() -> poll(own, application));
        receivers[own].start();
      }
    }
    long start = System.nanoTime();
    for (Peer session : sessions) {
      session.start();
    }
    long elapsed = end.completeOnTimeout(null, command.millis("timeout"), TimeUnit.MILLISECONDS)
        .thenApply(this::endOrTimeout).get() - start;
    for (Thread receiver : receivers) {
      if (receiver != null) {
        receiver.join();
      }
    }
    return Map.of("elapsed", elapsed / 1e9, "counts", IntStream.range(0, counts.length()).mapToObj(counts::get).toList(),
        "worked", applications.stream().map(application -> application.workedNanos().sum() / 1e9).toList());
  }

  private long endOrTimeout(Long time) {
    if (time == null) {
      throw new IllegalStateException("timed out with " + remaining + " messages to go; counts " + counts);
    }
    return time;
  }

  private void poll(int position, Application application) {
    try {
      while (!end.isDone()) {
        Peer.Received message = sources.get(position).receive(POLL_MILLIS);
        if (message != null) {
          process(position, application, message);
        }
      }
    } catch (Exception error) {
      end.completeExceptionally(error);
    }
  }

  private void process(int position, Application application, Peer.Received message) {
    try {
      application.process(message);
    } catch (Exception error) {
      end.completeExceptionally(error);
    }
    counts.incrementAndGet(position);
    if (remaining.decrementAndGet() == 0) {
      end.complete(System.nanoTime());
    }
  }
}
