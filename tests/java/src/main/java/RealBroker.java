import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.remoting.impl.netty.NettyAcceptor;
import org.apache.activemq.artemis.core.security.CheckType;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.server.ActiveMQServer;
import org.apache.activemq.artemis.core.server.Consumer;
import org.apache.activemq.artemis.core.server.Queue;
import org.apache.activemq.artemis.core.server.impl.ServerConsumerImpl;
import org.apache.activemq.artemis.core.settings.impl.AddressFullMessagePolicy;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;

/** The package's Launcher, with commands to ask about the broker's insides. */
public final class RealBroker {
  private final Map<String, String> passwords = new ConcurrentHashMap<>();
  private final Map<String, List<String>> roles = new ConcurrentHashMap<>();
  private ActiveMQServer server;

  public static void main(String[] arguments) throws Exception {
    CommandLoop.run(new RealBroker()::handle);
  }

  private Object handle(Command command) throws Exception {
    switch (command.verb) {
      case "start":
        start(command.text("user"), command.text("password"));
        return null;
      case "add_acceptor":
        return addAcceptor(command.text("parameters"));
      case "add_user":
        roles.put(command.text("user"), List.of(command.text("roles").split(",")));
        passwords.put(command.text("user"), command.text("password"));
        return null;
      case "credits":
        return credits(command.text("queue"));
      case "message_count":
        return queue(command).getMessageCount();
      case "delivering_count":
        return queue(command).getDeliveringCount();
      case "flush":
        Queue flushed = queue(command);
        return flushed == null || flushed.flushExecutor();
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

  private void start(String user, String password) throws Exception {
    Configuration configuration = Launcher.configuration();
    // So that a test can still ask about a queue that JMS made and has emptied.
    configuration.getAddressesSettings().computeIfAbsent("#", match -> new AddressSettings()).setAutoDeleteQueues(false);
    server = Launcher.start(configuration, new Launcher.OneUser(user, password) {
      @Override
      public boolean validateUser(String name, String given) {
        return super.validateUser(name, given) || name != null && given != null && given.equals(passwords.get(name));
      }

      @Override
      public boolean validateUserAndRole(String name, String given, Set<Role> allowed, CheckType check) {
        return super.validateUser(name, given) || validateUser(name, given)
            && allowed.stream().anyMatch(role -> check.hasRole(role) && roles.get(name).contains(role.getName()));
      }
    });
  }

  private int addAcceptor(String parameters) throws Exception {
    NettyAcceptor acceptor = Launcher.accept(server, 0, parameters);
    return parameters.contains("httpUpgradeEnabled=true") ? HttpUpgrade.listen(acceptor) : Launcher.port(acceptor);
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
      AtomicInteger balance = (AtomicInteger) Launcher.field(ServerConsumerImpl.class, "availableCredits", consumer);
      balances.add(balance == null ? null : balance.get());
    }
    return balances;
  }
}
