import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** A message handler that keeps what it was handed, and can be made to hang on one message. */
final class Listener implements Consumer<Peer.Received> {
  private final Application application;
  private final List<Object> handled = new ArrayList<>();
  private int hangAt;
  private Exception failure;

  /** With a {@code hangAt} of n above 0, the call for the nth message does not return until {@link #release}. */
  Listener(Application application, int hangAt) {
    this.application = application;
    this.hangAt = hangAt;
  }

  @Override
  public void accept(Peer.Received message) {
    try {
      record(application.processAndDescribe(message));
    } catch (Exception error) {
      fail(error);
    }
  }

  private synchronized void record(Object description) throws InterruptedException {
    handled.add(description);
    notifyAll();
    while (handled.size() == hangAt) {
      wait();
    }
  }

  private synchronized void fail(Exception error) {
    failure = error;
    notifyAll();
  }

  synchronized void release() {
    hangAt = 0;
    notifyAll();
  }

  /** All messages so far, once there are {@code count} or the time is up. */
  synchronized List<Object> await(int count, long timeoutMillis) throws Exception {
    long end = System.currentTimeMillis() + timeoutMillis;
    for (long left = timeoutMillis; left > 0 && handled.size() < count && failure == null; ) {
      wait(left);
      left = end - System.currentTimeMillis();
    }
    if (failure != null) {
      throw failure;
    }
    return new ArrayList<>(handled);
  }
}
