/** One connection with one session on it, through the Core API or through JMS. */
interface Peer {
  /** A message in the application's hands. */
  interface Received {
    byte[] readBody() throws Exception;

    int deliveryCount() throws Exception;

    void acknowledge(boolean individual) throws Exception;
  }

  /** A consumer or a browser. */
  interface Source {
    /** The next message, or null. A timeout of 0 means receiveImmediate. */
    Received receive(long timeoutMillis) throws Exception;

    void listen(java.util.function.Consumer<Received> listener) throws Exception;

    /** How many messages wait in the client's buffer. */
    int buffered() throws Exception;

    void close() throws Exception;
  }

  void createQueue(Command command) throws Exception;

  void deleteQueue(String name) throws Exception;

  void send(Command command) throws Exception;

  Source consumer(Command command) throws Exception;

  void start() throws Exception;

  void stop() throws Exception;

  void commit() throws Exception;

  void rollback() throws Exception;

  void close() throws Exception;
}
