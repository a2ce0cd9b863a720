import java.net.URLDecoder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/** One line of input: {@code id verb name=value&name=value}, with the values form-encoded. */
final class Command {
  final String id;
  final String verb;
  private final Map<String, String> arguments = new HashMap<>();

  Command(String line) {
    String[] parts = line.split(" ", 3);
    id = parts[0];
    verb = parts[1];
    for (String pair : parts[2].split("&")) {
      String[] halves = pair.split("=", 2);
      if (halves.length == 2) {
        arguments.put(halves[0], URLDecoder.decode(halves[1], StandardCharsets.UTF_8));
      }
    }
  }

  /** The argument, or null where it was not given. */
  String text(String name) {
    return arguments.get(name);
  }

  int integer(String name) {
    return Integer.parseInt(text(name));
  }

  boolean flag(String name) {
    return Boolean.parseBoolean(text(name));
  }

  double[] numbers(String name) {
    return Arrays.stream(text(name).split(",")).mapToDouble(Double::parseDouble).toArray();
  }

  /** An argument given in seconds, as milliseconds. */
  long millis(String name) {
    return Math.round(numbers(name)[0] * 1000);
  }
}
