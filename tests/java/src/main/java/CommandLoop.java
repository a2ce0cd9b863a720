import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Collection;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;

/** Answers each command on standard input with a line of JSON. Commands overlap, so one may block. */
final class CommandLoop {
  interface Handler {
    Object handle(Command command) throws Exception;
  }

  /** Serves until standard input ends, as it does when the parent dies, and then ends the JVM. */
  static void run(Handler handler) throws IOException {
    PrintStream replies = System.out;
    System.setOut(System.err);
    ExecutorService threads = Executors.newCachedThreadPool();
    BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      Command command = new Command(line);
      threads.execute(() -> replies.println("{\"id\":" + command.id + "," + answer(handler, command) + "}"));
    }
    Runtime.getRuntime().halt(0);
  }

  private static String answer(Handler handler, Command command) {
    try {
      return "\"result\":" + json(handler.handle(command));
    } catch (Throwable error) {
      error.printStackTrace();
      StringBuilder text = new StringBuilder(error.toString());
      for (Throwable cause = error.getCause(); cause != null; cause = cause.getCause()) {
        text.append("; caused by ").append(cause);
      }
      return "\"error\":" + json(text.toString());
    }
  }

  private static String json(Object value) {
    if (value instanceof Map<?, ?> map) {
      return map.entrySet().stream()
          .map(entry -> json(entry.getKey()) + ":" + json(entry.getValue()))
          .collect(Collectors.joining(",", "{", "}"));
    }
    if (value instanceof Collection<?> items) {
      return items.stream().map(CommandLoop::json).collect(Collectors.joining(",", "[", "]"));
    }
    if (value instanceof String text) {
      return text.chars().mapToObj(unit -> String.format("\\u%04x", unit)).collect(Collectors.joining("", "\"", "\""));
    }
    return String.valueOf(value);
  }
}
