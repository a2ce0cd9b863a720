import io.netty.channel.group.ChannelGroup;
import java.lang.reflect.Field;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.remoting.impl.netty.NettyAcceptor;
import org.apache.activemq.artemis.core.security.CheckType;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.ActiveMQServer;
import org.apache.activemq.artemis.core.server.Consumer;
import org.apache.activemq.artemis.core.server.Queue;
import org.apache.activemq.artemis.core.server.impl.ActiveMQServerImpl;
import org.apache.activemq.artemis.core.server.impl.ServerConsumerImpl;
import org.apache.activemq.artemis.core.settings.impl.AddressFullMessagePolicy;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.spi.core.security.ActiveMQSecurityManager;

/** An embedded Artemis on an ephemeral loopback port, which can be asked about its insides. */
public final class RealBroker {
  private ActiveMQServer server;

  public static void main(String[] arguments) throws Exception {
    CommandLoop.run(new RealBroker()::handle);
  }

  private Object handle(Command command) throws Exception {
    switch (command.verb) {
      case "start":
        return start(command.text("user"), command.text("password"));
      case "credits":
        return credits(command.text("queue"));
      case "message_count":
        return queue(command).getMessageCount();
      case "delivering_count":
        return queue(command).getDeliveringCount();
      case "has_queue":
        return queue(command) != null;
      case "limit_address":
        server.getAddressSettingsRepository().addMatch(command.text("address"), new AddressSettings()
            .setMaxSizeBytes(command.integer("max_size"))
            .setAddressFullMessagePolicy(AddressFullMessagePolicy.valueOf(command.text("policy"))));
        return null;
      case "set_default_window":
        server.getAddressSettingsRepository().addMatch(command.text("address"),
            new AddressSettings().setDefaultConsumerWindowSize(command.integer("size")));
        return null;
      default:
        throw new IllegalArgumentException("unknown verb " + command.verb);
    }
  }

  private int start(String user, String password) throws Exception {
    Configuration configuration = new ConfigurationImpl()
        .setPersistenceEnabled(false)
        .setSecurityEnabled(user != null)
        .setJMXManagementEnabled(false)
        .setCriticalAnalyzer(false)
        // Otherwise a nearly full disk blocks producers without a word.
        .setMaxDiskUsage(-1)
        // So that a test can still ask about a queue that JMS made and has emptied.
        .addAddressesSetting("#", new AddressSettings().setAutoDeleteQueues(false))
        // Its periodic scan would race with tests of expiry on delivery.
        .setMessageExpiryScanPeriod(-1)
        .addAcceptorConfiguration("core", "tcp://127.0.0.1:0?protocols=CORE");
    server = new ActiveMQServerImpl(configuration, new ActiveMQSecurityManager() {
      @Override
      public boolean validateUser(String givenUser, String givenPassword) {
        return user.equals(givenUser) && password.equals(givenPassword);
      }

      @Override
      public boolean validateUserAndRole(String givenUser, String givenPassword, Set<Role> roles, CheckType check) {
        return validateUser(givenUser, givenPassword);
      }
    });
    server.start();
    // Old releases have no getter for the port that was bound.
    Object acceptor = server.getRemotingService().getAcceptor("core");
    ChannelGroup listeners = (ChannelGroup) field(NettyAcceptor.class, "serverChannelGroup", acceptor);
    return ((InetSocketAddress) listeners.iterator().next().localAddress()).getPort();
  }

  private Queue queue(Command command) {
    return server.locateQueue(new SimpleString(command.text("queue")));
  }

  /** The balances of a queue's consumers and browsers, oldest first; null where flow control is disabled. */
  private List<Integer> credits(String queue) throws Exception {
    List<ServerConsumerImpl> consumers = new ArrayList<>();
    server.getSessions().forEach(session -> session.getServerConsumers().stream()
        .filter(consumer -> consumer.getQueue().getName().toString().equals(queue))
        .forEach(consumer -> consumers.add((ServerConsumerImpl) consumer)));
    consumers.sort(Comparator.comparingLong(Consumer::sequentialID));
    List<Integer> balances = new ArrayList<>();
    for (ServerConsumerImpl consumer : consumers) {
      AtomicInteger balance = (AtomicInteger) field(ServerConsumerImpl.class, "availableCredits", consumer);
      balances.add(balance == null ? null : balance.get());
    }
    return balances;
  }

  private static Object field(Class<?> type, String name, Object owner) throws ReflectiveOperationException {
    Field field = type.getDeclaredField(name);
    field.setAccessible(true);
    return field.get(owner);
  }
}
