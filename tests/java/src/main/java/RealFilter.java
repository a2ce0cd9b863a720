import io.netty.buffer.Unpooled;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import org.apache.activemq.artemis.api.core.ActiveMQException;
import org.apache.activemq.artemis.api.core.Message;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.filter.Filter;
import org.apache.activemq.artemis.core.filter.impl.FilterImpl;
import org.apache.activemq.artemis.core.message.impl.CoreMessage;

/** Artemis's own FilterImpl, on messages given as they are encoded on the wire. */
public final class RealFilter {
  public static void main(String[] arguments) throws Exception {
    CommandLoop.run(RealFilter::handle);
  }

  private static Object handle(Command command) throws Exception {
    Message[] messages = list(command, "messages").stream().map(RealFilter::decode).toArray(Message[]::new);
    List<SimpleString> selectors = list(command, "selectors").stream().map(SimpleString::new).toList();
    if (command.verb.equals("verdicts")) {
      return selectors.stream().map(selector -> verdict(selector, messages)).toList();
    }
    Filter filter = FilterImpl.createFilter(selectors.get(0));
    int rounds = command.integer("rounds");
    long matched = 0;
    long start = System.nanoTime();
    for (int round = 0; round < rounds; round++) {
      matched += count(filter, messages);
    }
    return List.of(System.nanoTime() - start, matched);
  }

  private static List<byte[]> list(Command command, String name) {
    return Arrays.stream(command.text(name).split(",", -1)).map(HexFormat.of()::parseHex).toList();
  }

  private static Message decode(byte[] encoded) {
    CoreMessage message = new CoreMessage();
    message.receiveBuffer(Unpooled.wrappedBuffer(encoded));
    return message;
  }

  private static int count(Filter filter, Message[] messages) {
    int count = 0;
    for (Message message : messages) {
      count += filter.match(message) ? 1 : 0;
    }
    return count;
  }

  /** "invalid", or a digit for each message. */
  private static String verdict(SimpleString selector, Message[] messages) {
    try {
      Filter filter = FilterImpl.createFilter(selector);
      StringBuilder digits = new StringBuilder();
      for (Message message : messages) {
        digits.append(filter == null || filter.match(message) ? '1' : '0');
      }
      return digits.toString();
    } catch (ActiveMQException invalid) {
      return "invalid";
    }
  }
}
