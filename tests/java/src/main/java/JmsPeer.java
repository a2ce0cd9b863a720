import java.util.Enumeration;
import java.util.HashMap;
import java.util.Map;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.QueueBrowser;
import javax.jms.Session;
import javax.jms.TemporaryQueue;
import javax.jms.TemporaryTopic;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.api.jms.ActiveMQJMSConstants;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;
import org.apache.activemq.artemis.jms.client.ActiveMQSession;

final class JmsPeer implements Peer {
  private static final Map<String, Integer> MODES = Map.of(
      "auto", Session.AUTO_ACKNOWLEDGE,
      "client", Session.CLIENT_ACKNOWLEDGE,
      "dups_ok", Session.DUPS_OK_ACKNOWLEDGE,
      "individual", ActiveMQJMSConstants.INDIVIDUAL_ACKNOWLEDGE,
      "pre", ActiveMQJMSConstants.PRE_ACKNOWLEDGE,
      "transacted", Session.SESSION_TRANSACTED);

  private final ActiveMQConnectionFactory factory;
  private final Connection connection;
  private final Session session;
  /** Temporary queues and topics, under the names that the script gave them. */
  private final Map<String, Destination> destinations = new HashMap<>();

  JmsPeer(Command command) throws Exception {
    factory = new ActiveMQConnectionFactory(command.text("url"));
    connection = factory.createConnection(command.text("user"), command.text("password"));
    session = connection.createSession(MODES.get(command.flag("transacted") ? "transacted" : command.text("jms")));
  }

  private Destination destination(String name) throws JMSException {
    return destinations.containsKey(name) ? destinations.get(name) : session.createQueue(name);
  }

  @Override
  public void createQueue(Command command) throws Exception {
    String name = command.text("queue");
    if (command.flag("temporary")) {
      destinations.put(name, command.flag("multicast") ? session.createTemporaryTopic() : session.createTemporaryQueue());
    } else if (command.flag("multicast")) {
      destinations.put(name, session.createTopic(name));
    } else {
      // JMS has no call for this: a queue is made when it is first used.
      session.createProducer(destination(name)).close();
    }
  }

  @Override
  public void deleteQueue(String name) throws Exception {
    if (destinations.get(name) instanceof TemporaryTopic topic) {
      topic.delete();
    } else {
      ((TemporaryQueue) destinations.get(name)).delete();
    }
  }

  @Override
  public void send(Command command) throws Exception {
    int first = command.integer("first");
    int mode = command.flag("durable") ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT;
    try (MessageProducer producer = session.createProducer(destination(command.text("address")))) {
      for (int index = first; index < first + command.integer("count"); index++) {
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(Bodies.make(index, command.integer("size"), command.flag("compressible")));
        producer.send(message, mode, command.integer("priority"), command.millis("ttl"));
      }
    }
    // A round trip, so that the broker has handled every send when this returns.
    ((ActiveMQSession) session).getCoreSession().addressQuery(new SimpleString(command.text("address")));
  }

  @Override
  public Source consumer(Command command) throws Exception {
    Destination destination = destination(command.text("queue"));
    if (command.flag("browse")) {
      QueueBrowser browser = session.createBrowser((javax.jms.Queue) destination, command.text("filter"));
      return new Browser(browser, browser.getEnumeration());
    }
    return new Consumer(session.createConsumer(destination, command.text("filter")));
  }

  @Override
  public void start() throws Exception {
    connection.start();
  }

  @Override
  public void stop() throws Exception {
    connection.stop();
  }

  @Override
  public void commit() throws Exception {
    session.commit();
  }

  @Override
  public void rollback() throws Exception {
    if (session.getTransacted()) {
      session.rollback();
    } else {
      session.recover();
    }
  }

  @Override
  public void close() throws Exception {
    try {
      connection.close();
    } finally {
      factory.close();
    }
  }

  private record Consumer(MessageConsumer consumer) implements Source {
    @Override
    public Received receive(long timeoutMillis) throws Exception {
      Message message = timeoutMillis == 0 ? consumer.receiveNoWait() : consumer.receive(timeoutMillis);
      return message == null ? null : new JmsMessage(message);
    }

    @Override
    public void listen(java.util.function.Consumer<Received> listener) throws Exception {
      consumer.setMessageListener(message -> listener.accept(new JmsMessage(message)));
    }

    @Override
    public int buffered() {
      throw new UnsupportedOperationException("JMS hides its buffer");
    }

    @Override
    public void close() throws Exception {
      consumer.close();
    }
  }

  private record Browser(QueueBrowser browser, Enumeration<?> messages) implements Source {
    @Override
    public Received receive(long timeoutMillis) {
      return messages.hasMoreElements() ? new JmsMessage((Message) messages.nextElement()) : null;
    }

    @Override
    public void listen(java.util.function.Consumer<Received> listener) {
      throw new UnsupportedOperationException("a JMS browser takes no listener");
    }

    @Override
    public int buffered() {
      throw new UnsupportedOperationException("JMS hides its buffer");
    }

    @Override
    public void close() throws Exception {
      browser.close();
    }
  }

  private record JmsMessage(Message message) implements Received {
    @Override
    public byte[] readBody() throws Exception {
      BytesMessage bytes = (BytesMessage) message;
      byte[] body = new byte[(int) bytes.getBodyLength()];
      bytes.readBytes(body);
      return body;
    }

    @Override
    public int deliveryCount() throws Exception {
      return message.getIntProperty("JMSXDeliveryCount");
    }

    @Override
    public void acknowledge(boolean individual) throws Exception {
      message.acknowledge();
    }
  }
}
