import java.util.List;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.ConnectionFactory;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Queue;
import javax.jms.Session;
import javax.jms.XAConnection;
import javax.jms.XASession;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.artemis.api.core.client.ClientMessage;
import org.apache.activemq.artemis.api.core.client.ClientRequestor;
import org.apache.activemq.artemis.api.core.client.ClientSession;
import org.apache.activemq.artemis.api.core.management.ManagementHelper;
import org.apache.activemq.artemis.core.transaction.impl.XidImpl;
import org.apache.activemq.artemis.jms.client.ActiveMQSession;
import org.apache.activemq.artemis.jms.client.ActiveMQXAConnectionFactory;

/** Ordinary JMS applications, healthy and not, which run until the JVM ends. */
public final class Incidents {
  /** The client closes a connection that nothing refers to. */
  private final List<Connection> connections = new CopyOnWriteArrayList<>();
  private ClientSession managementSession;
  private ClientRequestor management;

  public static void main(String[] arguments) throws Exception {
    CommandLoop.run(new Incidents()::handle);
  }

  private Object handle(Command command) throws Exception {
    switch (command.verb) {
      case "send":
        try (Connection connection = factory(command).createConnection()) {
          send(command, connection.createSession(false, Session.AUTO_ACKNOWLEDGE));
        }
        return null;
      case "keep_sending":
        Session session = connect(command).createSession(false, Session.AUTO_ACKNOWLEDGE);
        return forever(() -> send(command, session));
      case "listen":
        return listen(command);
      case "poll":
        return poll(command);
      case "churn":
        return churn(command);
      case "xa":
        return xa(command);
      case "manage":
        return manage(command);
      default:
        throw new IllegalArgumentException("unknown verb " + command.verb);
    }
  }

  private static ActiveMQXAConnectionFactory factory(Command command) {
    return new ActiveMQXAConnectionFactory(command.text("url"), command.text("user"), command.text("password"));
  }

  /** Core, unless `factory` names the class of another protocol's client, which need not be there at compile time. */
  private static Connection open(Command command) throws Exception {
    if (command.text("factory") == null) {
      return factory(command).createConnection();
    }
    Object other = Class.forName(command.text("factory")).getConstructor(String.class).newInstance(command.text("url"));
    return ((ConnectionFactory) other).createConnection(command.text("user"), command.text("password"));
  }

  private Connection connect(Command command) throws Exception {
    Connection connection = open(command);
    connections.add(connection);
    if (command.text("client_id") != null) {
      connection.setClientID(command.text("client_id"));
    }
    return connection;
  }

  private static Object forever(Callable<?> step) {
    new Thread(() -> {
      try {
        while (true) {
          step.call();
        }
      } catch (Exception error) {
        error.printStackTrace();
      }
    }).start();
    return null;
  }

  private static Queue queue(Command command, Session session) throws Exception {
    return session.createQueue(command.text("queue"));
  }

  /** Messages take the `groups` in turn, and have the property `n`, which counts from 0. */
  private static Object send(Command command, Session session) throws Exception {
    try (MessageProducer producer = session.createProducer(queue(command, session))) {
      producer.setDeliveryMode(javax.jms.DeliveryMode.NON_PERSISTENT);
      producer.setDeliveryDelay(command.millis("delay"));
      for (int n = 0; n < command.integer("count"); n++) {
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(new byte[command.integer("size")]);
        message.setIntProperty("n", n);
        if (command.integer("groups") > 0) {
          message.setStringProperty("JMSXGroupID", "group-" + n % command.integer("groups"));
        }
        producer.send(message);
        Thread.sleep(command.millis("work"));
      }
    }
    return null;
  }

  /** A listener that works on each message. At message `at`, counted from 1, and after it, it does `fault`. */
  private Object listen(Command command) throws Exception {
    Connection connection = connect(command);
    int mode = List.of("transacted", "auto", "client", "dups_ok").indexOf(command.text("mode"));
    Session session = connection.createSession(mode == Session.SESSION_TRANSACTED, mode);
    AtomicInteger calls = new AtomicInteger();
    session.createConsumer(queue(command, session), command.text("selector")).setMessageListener(message -> {
      try {
        Thread.sleep(command.millis("work"));
        int call = calls.incrementAndGet();
        String fault = call >= command.integer("at") ? command.text("fault") : "none";
        if (fault.equals("hang")) {
          Thread.sleep(Long.MAX_VALUE);
        } else if (fault.equals("roll_back")) {
          session.rollback();
        } else if (session.getTransacted() && call % command.integer("batch") == 0) {
          session.commit();
        }
      } catch (Exception error) {
        throw new IllegalStateException(error);
      }
    });
    if (!command.text("fault").equals("never_start")) {
      connection.start();
    }
    if (command.text("fault").equals("stop")) {
      while (calls.get() < command.integer("at")) {
        Thread.sleep(5);
      }
      connection.stop();
    }
    return null;
  }

  /** `receive()` acknowledges a message before the work on it begins. */
  private Object poll(Command command) throws Exception {
    Connection connection = connect(command);
    Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
    MessageConsumer consumer = session.createConsumer(queue(command, session));
    connection.start();
    return forever(() -> work(command, consumer.receive()));
  }

  private Object churn(Command command) throws Exception {
    Connection connection = connect(command);
    connection.start();
    return forever(() -> {
      try (Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE)) {
        return work(command, session.createConsumer(queue(command, session), command.text("selector")).receive(500));
      }
    });
  }

  private static Object work(Command command, Message message) throws InterruptedException {
    Thread.sleep(message == null ? 0 : command.millis("work"));
    return null;
  }

  /** Works between prepare and commit, and rolls every seventh back. With a fault, transaction `at` never ends. */
  private Object xa(Command command) throws Exception {
    XAConnection connection = factory(command).createXAConnection();
    connections.add(connection);
    XASession session = connection.createXASession();
    XAResource resource = session.getXAResource();
    MessageConsumer consumer = session.createConsumer(queue(command, session));
    connection.start();
    AtomicInteger transactions = new AtomicInteger();
    return forever(() -> {
      int number = transactions.incrementAndGet();
      Xid xid = new XidImpl("branch".getBytes(), 1, UUID.randomUUID().toString().getBytes());
      resource.start(xid, XAResource.TMNOFLAGS);
      Message message = null;
      for (int taken = 0; taken < command.integer("batch"); taken++) {
        message = consumer.receive();
      }
      resource.end(xid, XAResource.TMSUCCESS);
      if (number % 7 == 0) {
        resource.rollback(xid);
        return null;
      }
      resource.prepare(xid);
      if (command.text("fault").equals("hang") && number == command.integer("at")) {
        Thread.sleep(Long.MAX_VALUE);
      }
      work(command, message);
      resource.commit(xid, false);
      return null;
    });
  }

  /** Calls an operation without arguments, such as `pause` or `getMessageCount`, through Artemis's own helper. */
  private synchronized Object manage(Command command) throws Exception {
    if (management == null) {
      managementSession = ((ActiveMQSession) connect(command).createSession(false, 1)).getCoreSession();
      management = new ClientRequestor(managementSession, "activemq.management");
      managementSession.start();
    }
    ClientMessage request = managementSession.createMessage(false);
    ManagementHelper.putOperationInvocation(request, command.text("resource"), command.text("operation"));
    ClientMessage reply = management.request(request);
    reply.acknowledge();
    managementSession.commit();
    Object result = ManagementHelper.getResult(reply);
    if (!ManagementHelper.hasOperationSucceeded(reply)) {
      throw new IllegalStateException(String.valueOf(result));
    }
    return result instanceof Object[] items ? List.of(items) : result;
  }
}
