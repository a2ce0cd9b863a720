import java.util.ArrayList;
import java.util.Base64;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.Session;
import javax.jms.TextMessage;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;

/** Sends and reads JMS bodies. Where a message is given no text or entry, its body is never touched. */
public final class JmsBodies {
  public static void main(String[] arguments) throws Exception {
    CommandLoop.run(JmsBodies::handle);
  }

  private static Object handle(Command command) throws Exception {
    try (var factory = new ActiveMQConnectionFactory(command.text("url")); Connection connection = factory.createConnection()) {
      Session session = connection.createSession(Session.AUTO_ACKNOWLEDGE);
      var queue = session.createQueue(command.text("queue"));
      if (command.verb.equals("read")) {
        connection.start();
        return describe(session.createConsumer(queue).receive(60_000));
      }
      session.createProducer(queue).send(make(session, command.verb, command.text("text")));
      return null;
    }
  }

  private static Message make(Session session, String kind, String text) throws Exception {
    if (kind.equals("text")) {
      return text == null ? session.createTextMessage() : session.createTextMessage(text);
    }
    if (kind.equals("bytes")) {
      BytesMessage message = session.createBytesMessage();
      if (text != null) {
        message.writeBytes(text.getBytes("UTF-8"));
      }
      return message;
    }
    MapMessage message = session.createMapMessage();
    if (text != null) {
      Map<String, Object> entries = Map.of("String", text, "Boolean", true, "Byte", (byte) -1, "Short", (short) 2,
          "Integer", 3, "Long", 1L << 40, "Float", 0.5f, "Double", 0.25, "Character", 'é', "byte[]", new byte[] {0, -1});
      for (var entry : entries.entrySet()) {
        message.setObject(entry.getKey(), entry.getValue());
      }
      message.setObject("null", null);
    }
    return message;
  }

  private static List<Object> describe(Message message) throws Exception {
    if (message instanceof TextMessage text) {
      return pair("text", text.getText());
    }
    if (message instanceof BytesMessage bytes) {
      byte[] body = new byte[(int) bytes.getBodyLength()];
      bytes.readBytes(body);
      return pair("bytes", Base64.getEncoder().encodeToString(body));
    }
    MapMessage map = (MapMessage) message;
    Map<String, Object> entries = new TreeMap<>();
    for (Object name : Collections.list((java.util.Enumeration<?>) map.getMapNames())) {
      Object value = map.getObject((String) name);
      String shown = value instanceof byte[] bytes ? Base64.getEncoder().encodeToString(bytes) : String.valueOf(value);
      entries.put((String) name, pair(value == null ? "null" : value.getClass().getSimpleName(), shown));
    }
    return pair("map", entries);
  }

  private static List<Object> pair(String kind, Object value) {
    List<Object> pair = new ArrayList<>(List.of(kind));
    pair.add(value);
    return pair;
  }
}
