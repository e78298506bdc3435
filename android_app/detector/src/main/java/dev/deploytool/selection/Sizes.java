package dev.deploytool.selection;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/** Fits the shipped network to a screen size by rewriting the few lists of integers in it that depend on the size. */
final class Sizes {
  static final int SIDE = 4; // of the reduced squares: a screen is padded to a multiple of this
  private static final int MULTIPLE = 16; // of those squares, which the network pads to by itself

  private Sizes() {}

  /** The same lists as in deploytool/selection/sizes.py. */
  private static int[][] lists(int width, int height) {
    int rows = height / SIDE;
    int columns = width / SIDE;
    int below = padded(rows, MULTIPLE) - rows;
    int right = padded(columns, MULTIPLE) - columns;
    return new int[][] {
      {1, height, width, 3},
      {1, rows, SIDE, 3 * width},
      {1, columns, SIDE, 3 * rows},
      {1, 6 * columns, rows},
      {0, 0, 0, 6 * right, 0, below},
      {1, rows + below, columns + right, 6},
      {0, (rows + 1) / 2, (columns + 1) / 2, 1},
    };
  }

  static int padded(int length, int multiple) {
    return (length + multiple - 1) / multiple * multiple;
  }

  static ByteBuffer direct(byte[] content) {
    return ByteBuffer.allocateDirect(content.length).order(ByteOrder.nativeOrder()).put(content);
  }

  /** Null if the file is not such a network. */
  static ByteBuffer resized(byte[] model, int oldWidth, int oldHeight, int width, int height) {
    ByteBuffer original = ByteBuffer.wrap(model).order(ByteOrder.LITTLE_ENDIAN);
    ByteBuffer result = direct(model);
    int[][] before = lists(oldWidth, oldHeight);
    int[][] after = lists(width, height);
    for (int list = 0; list < before.length; list++) {
      boolean found = false;
      for (int at = 0; at + 4 * before[list].length <= model.length; at += 4) {
        if (holds(original, at, before[list])) {
          found = true;
          for (int i = 0; i < after[list].length; i++) {
            result.putInt(at + 4 * i, after[list][i]);
          }
        }
      }
      if (!found) {
        return null;
      }
    }
    return result;
  }

  private static boolean holds(ByteBuffer bytes, int at, int[] numbers) {
    for (int i = 0; i < numbers.length; i++) {
      if (bytes.getInt(at + 4 * i) != numbers[i]) {
        return false;
      }
    }
    return true;
  }
}
