import java.lang.reflect.Proxy;
import java.util.HashMap;
import java.util.Map;
import javax.naming.Context;
import org.apache.activemq.artemis.api.core.ActiveMQException;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.api.core.client.ActiveMQClient;
import org.apache.activemq.artemis.api.core.client.ClientSession;
import org.apache.activemq.artemis.api.jms.ActiveMQJMSClient;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;
import org.apache.activemq.artemis.jms.client.ActiveMQQueueConnectionFactory;
import org.apache.activemq.artemis.jms.client.ActiveMQTopicConnectionFactory;
import org.junit.runner.JUnitCore;
import org.objectweb.jtests.jms.admin.Admin;

/** Runs JORAM's test classes on the broker at a URL, and makes the destinations and factories that they ask for. */
public final class Joram implements Admin {
  private static final Map<String, Object> NAMES = new HashMap<>();
  private static String url;
  private static ClientSession session;

  private interface Request {
    void run() throws ActiveMQException;
  }

  public static void main(String[] testClasses) throws Exception {
    url = System.getProperty("url");
    session = ActiveMQClient.createServerLocator(url).createSessionFactory().createSession();
    JUnitCore.main(testClasses);
  }

  private static void ask(Request request) {
    try {
      request.run();
    } catch (ActiveMQException error) {
      throw new IllegalStateException(error);
    }
  }

  private static void bind(String name, ActiveMQConnectionFactory factory) {
    try {
      factory.setBrokerURL(url);
    } catch (Exception error) {
      throw new IllegalStateException(error);
    }
    NAMES.put(name, factory);
  }

  @Override
  public Context createContext() {
    return (Context) Proxy.newProxyInstance(Joram.class.getClassLoader(), new Class<?>[] {Context.class},
        (context, method, arguments) -> method.getName().equals("lookup") ? NAMES.get(arguments[0]) : null);
  }

  @Override
  public void createQueue(String name) {
    ask(() -> session.createQueue(QueueConfiguration.of(name).setRoutingType(RoutingType.ANYCAST)));
    NAMES.put(name, ActiveMQJMSClient.createQueue(name));
  }

  @Override
  public void deleteQueue(String name) {
    ask(() -> session.deleteQueue(name));
  }

  @Override
  public void createTopic(String name) {
    ask(() -> session.createAddress(SimpleString.of(name), RoutingType.MULTICAST, false));
    NAMES.put(name, ActiveMQJMSClient.createTopic(name));
  }

  /** Only management can delete an address, so this deletes the subscriptions that a test has left on it. */
  @Override
  public void deleteTopic(String name) {
    ask(() -> {
      for (SimpleString queue : session.addressQuery(SimpleString.of(name)).getQueueNames()) {
        session.deleteQueue(queue);
      }
    });
  }

  @Override
  public void createConnectionFactory(String name) {
    bind(name, new ActiveMQConnectionFactory());
  }

  @Override
  public void createQueueConnectionFactory(String name) {
    bind(name, new ActiveMQQueueConnectionFactory());
  }

  @Override
  public void createTopicConnectionFactory(String name) {
    bind(name, new ActiveMQTopicConnectionFactory());
  }

  @Override
  public void deleteConnectionFactory(String name) {
    ((ActiveMQConnectionFactory) NAMES.remove(name)).close();
  }

  @Override
  public void deleteQueueConnectionFactory(String name) {
    deleteConnectionFactory(name);
  }

  @Override
  public void deleteTopicConnectionFactory(String name) {
    deleteConnectionFactory(name);
  }

  @Override
  public String getName() {
    return "Artemis Core";
  }

  @Override
  public void startServer() {}

  @Override
  public void stopServer() {}

  @Override
  public void start() {}

  @Override
  public void stop() {}
}
