import java.util.ArrayList;
import java.util.List;
import javax.jms.Connection;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Queue;
import javax.jms.QueueRequestor;
import javax.jms.QueueSession;
import javax.jms.Session;
import javax.jms.Topic;
import org.apache.activemq.artemis.api.core.client.ActiveMQClient;
import org.apache.activemq.artemis.api.core.client.ClientMessage;
import org.apache.activemq.artemis.api.core.client.ClientRequestor;
import org.apache.activemq.artemis.api.core.client.ClientSession;
import org.apache.activemq.artemis.api.core.client.ServerLocator;
import org.apache.activemq.artemis.api.core.management.ManagementHelper;
import org.apache.activemq.artemis.api.jms.management.JMSManagementHelper;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;

/** Small applications that lean on the broker's routing. Each gives what it received. */
public final class Destinations {
  private static final long TIMEOUT = 20_000;

  public static void main(String[] arguments) throws Exception {
    CommandLoop.run(command -> {
      String name = command.text("name");
      try (ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(command.text("url"));
          Connection connection = factory.createConnection()) {
        connection.setClientID(name);
        connection.start();
        Session session = connection.createSession();
        return switch (command.verb) {
          case "wildcard" -> wildcard(session, name);
          case "temporary_queue" -> temporaryQueue(connection, session);
          case "subscriptions" -> subscriptions(factory, session, name);
          case "jms_management" -> jmsManagement(session);
          case "core_management" -> coreManagement(command.text("url"));
          default -> throw new IllegalArgumentException("unknown verb " + command.verb);
        };
      }
    });
  }

  private static List<String> texts(MessageConsumer consumer, int count) throws Exception {
    List<String> texts = new ArrayList<>();
    while (texts.size() < count) {
      texts.add(consumer.receive(TIMEOUT).getBody(String.class));
    }
    return texts;
  }

  private static Object wildcard(Session session, String name) throws Exception {
    MessageConsumer any = session.createConsumer(session.createTopic(name + ".#"));
    MessageConsumer one = session.createConsumer(session.createTopic(name + ".*"));
    for (String subject : List.of("eu.sport", "eu")) {
      session.createProducer(session.createTopic(name + "." + subject)).send(session.createTextMessage(subject));
    }
    return List.of(texts(any, 2), texts(one, 1));
  }

  private static Object temporaryQueue(Connection connection, Session session) throws Exception {
    Queue queue;
    try (Session maker = connection.createSession()) {
      queue = maker.createTemporaryQueue();
    }
    session.createProducer(queue).send(session.createTextMessage("kept"));
    return texts(session.createConsumer(queue), 1);
  }

  /** A subscriber with a selector, a durable one with noLocal, and a shared one, all made anew after a change. */
  private static Object subscriptions(ActiveMQConnectionFactory factory, Session session, String name) throws Exception {
    Topic topic = session.createTopic(name);
    MessageConsumer selective = session.createConsumer(topic, "n > 1");
    session.createDurableConsumer(topic, "durable", "n = 0", true).close();
    MessageConsumer notLocal = session.createDurableConsumer(topic, "durable", "n < 3", true);
    MessageConsumer shared = session.createSharedConsumer(topic, "shared", "n = 1");
    try (Connection other = factory.createConnection()) {
      for (int n = 0; n < 4; n++) {
        Session sender = n % 2 == 0 ? other.createSession() : session;
        Message message = sender.createTextMessage("n" + n);
        message.setIntProperty("n", n);
        sender.createProducer(topic).send(message);
      }
    }
    return List.of(texts(selective, 2), texts(notLocal, 2), texts(shared, 1));
  }

  private static Object jmsManagement(Session session) throws Exception {
    Message request = session.createMessage();
    JMSManagementHelper.putOperationInvocation(request, "broker", "makeTea");
    Message reply = new QueueRequestor((QueueSession) session, session.createQueue("activemq.management")).request(request);
    return List.of(JMSManagementHelper.hasOperationSucceeded(reply), JMSManagementHelper.getResult(reply, String.class));
  }

  /** The exchange behind Artemis's own command line. */
  private static Object coreManagement(String url) throws Exception {
    try (ServerLocator locator = ActiveMQClient.createServerLocator(url);
        ClientSession session = locator.createSessionFactory().createSession()) {
      session.start();
      ClientMessage request = session.createMessage(false);
      ManagementHelper.putOperationInvocation(request, "broker", "makeTea");
      ClientMessage reply = new ClientRequestor(session, "activemq.management").request(request, TIMEOUT);
      return List.of(ManagementHelper.hasOperationSucceeded(reply), ManagementHelper.getResult(reply, String.class));
    }
  }
}
