import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.SplittableRandom;

/** Message bodies that carry their own number, so that a message needs no property to be recognised. */
final class Bodies {
  static byte[] make(int index, int size, boolean compressible) {
    byte[] body = new byte[size];
    if (!compressible) {
      new SplittableRandom(index).nextBytes(body);
    }
    if (size >= Integer.BYTES) {
      ByteBuffer.wrap(body).putInt(index);
    }
    return body;
  }

  static int index(byte[] body) {
    return body.length >= Integer.BYTES ? ByteBuffer.wrap(body).getInt() : -1;
  }

  static boolean intact(byte[] body) {
    int index = index(body);
    return Arrays.equals(body, make(index, body.length, false)) || Arrays.equals(body, make(index, body.length, true));
  }
}
