import java.io.OutputStream;
import org.apache.activemq.artemis.api.core.ActiveMQException;
import org.apache.activemq.artemis.api.core.client.ActiveMQClient;
import org.apache.activemq.artemis.api.core.client.ClientConsumer;
import org.apache.activemq.artemis.api.core.client.ClientMessage;
import org.apache.activemq.artemis.api.core.client.ClientProducer;
import org.apache.activemq.artemis.api.core.client.ClientSession;
import org.apache.activemq.artemis.api.core.client.ServerLocator;

/** The tasks of `artemis-flow check client`, on the stock Core client of any release from 2.11.0 on. */
public class CheckClient {
    static final String QUEUE = System.getenv("ARTEMIS_QUEUE");
    static final String TASK = System.getenv("ARTEMIS_TASK");

    public static void main(String[] arguments) {
        try {
            run();
        } catch (Exception error) {
            crash(error);
        }
    }

    /** The client's own threads would keep the JVM alive, and a crash would look like a stall. */
    static void crash(Exception error) {
        error.printStackTrace();
        System.exit(1);
    }

    static void run() throws Exception {
        int window = Integer.parseInt(System.getenv("ARTEMIS_WINDOW"));
        ServerLocator locator = ActiveMQClient.createServerLocator(System.getenv("ARTEMIS_URL"));
        locator.setAckBatchSize(0);
        if (TASK.equals("reconnect")) {
            locator.setReconnectAttempts(-1).setRetryInterval(10);
        }
        if (TASK.equals("send")) {
            send(locator.setProducerWindowSize(window).createSessionFactory().createSession(true, true));
        }
        boolean autoCommit = !TASK.equals("rollback");
        ClientSession session =
                locator.setConsumerWindowSize(window).createSessionFactory().createSession(autoCommit, autoCommit, 0);
        ClientConsumer consumer = session.createConsumer(QUEUE);
        session.start();
        while (true) {
            step(session, consumer);
        }
    }

    static void step(ClientSession session, ClientConsumer consumer) throws Exception {
        switch (TASK) {
            case "receive", "reconnect" -> read(consumer.receive());
            case "skip" -> consumer.receive().acknowledge();
            case "slow" -> {
                // A listener, since it takes another path through the client than receive() does.
                consumer.setMessageHandler(CheckClient::readSlowly);
                Thread.currentThread().join();
            }
            case "poll" -> {
                ClientMessage message = consumer.receiveImmediate();
                if (message == null) {
                    Thread.sleep(10);
                } else {
                    read(message);
                }
            }
            case "rollback" -> {
                consumer.receive().acknowledge();
                session.rollback();
                read(consumer.receive());
                session.commit();
            }
            default -> System.exit(127);
        }
    }

    static void read(ClientMessage message) throws ActiveMQException {
        message.saveToOutputStream(OutputStream.nullOutputStream());
        message.acknowledge();
    }

    static void readSlowly(ClientMessage message) {
        try {
            read(message);
            Thread.sleep(50);
        } catch (Exception error) {
            crash(error);
        }
    }

    static void send(ClientSession session) throws ActiveMQException {
        ClientProducer producer = session.createProducer(QUEUE);
        while (true) {
            producer.send(session.createMessage(false).writeBodyBufferBytes(new byte[1000]));
        }
    }
}
