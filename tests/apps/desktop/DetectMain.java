package dev.deploytool.app;

import dev.deploytool.selection.Box;
import dev.deploytool.selection.Detector;
import dev.deploytool.selection.Selection;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** DetectMain MODEL (RGBA_FILE WIDTH HEIGHT)...: writes RGBA_FILE.mask, and prints the pins and boxes of each frame. */
public final class DetectMain {
  public static void main(String[] arguments) throws Exception {
    try (Detector detector = new Detector(Files.readAllBytes(Path.of(arguments[0])))) {
      for (int i = 1; i < arguments.length; i += 3) {
        ByteBuffer rgba = ByteBuffer.wrap(Files.readAllBytes(Path.of(arguments[i])));
        int[] pixels = new int[rgba.capacity() / 4];
        java.util.Arrays.setAll(pixels, n -> Integer.rotateRight(rgba.getInt(4 * n), 8));
        Detector.Detection found =
            detector.detect(pixels, Integer.parseInt(arguments[i + 1]), Integer.parseInt(arguments[i + 2]));
        Files.write(Path.of(arguments[i] + ".mask"), found.mask);
        List<List<Integer>> rows = new ArrayList<>();
        Selection selection = found.selection;
        if (selection != null) {
          rows.add(List.of(selection.start.x, selection.start.y, selection.end.x, selection.end.y));
          for (Box box : selection.boxes) {
            rows.add(List.of(box.left, box.top, box.width(), box.height()));
          }
        }
        System.out.println(rows);
        System.err.printf("%.2f %.2f %.2f ms%n", found.prepareMs, found.networkMs, found.regionsMs);
      }
    }
  }
}
