package dev.deploytool.app;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import dev.deploytool.selection.Box;
import dev.deploytool.selection.Point;
import dev.deploytool.selection.Regions;
import dev.deploytool.selection.Selection;
import java.io.File;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.json.JSONArray;
import org.json.JSONObject;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.robolectric.RobolectricTestRunner;

/** The answers that Python and Swift must give too. */
@RunWith(RobolectricTestRunner.class)
public class VectorsTest {
  private static JSONArray cases(String name) throws Exception {
    File file = new File(System.getProperty("vectors", "../../tests/vectors"), name);
    JSONArray cases = new JSONArray(new String(Files.readAllBytes(file.toPath()), "UTF-8"));
    assertTrue(cases.length() > 0);
    return cases;
  }

  private static int[] ints(JSONArray array) {
    int[] numbers = new int[array.length()];
    Arrays.setAll(numbers, array::optInt);
    return numbers;
  }

  private static Point point(JSONObject vector, String key) {
    return new Point(vector.optJSONArray(key).optInt(0), vector.optJSONArray(key).optInt(1));
  }

  private static String json(List<Box> boxes) {
    JSONArray array = new JSONArray();
    boxes.forEach(box -> array.put(new JSONArray(Arrays.asList(box.left, box.top, box.width(), box.height()))));
    return array.toString();
  }

  private static String json(Point point) {
    return "[" + point.x + "," + point.y + "]";
  }

  @Test
  public void masksBecomeRectanglesAndPins() throws Exception {
    JSONArray cases = cases("regions.json");
    for (int i = 0; i < cases.length(); i++) {
      JSONObject vector = cases.getJSONObject(i);
      int width = vector.getInt("width");
      int height = vector.getInt("height");
      int[] pixels = new int[width * height];
      for (int n = 0; n < vector.getJSONArray("paint").length(); n++) {
        int[] paint = ints(vector.getJSONArray("paint").getJSONArray(n));
        for (int y = Math.max(paint[1], 0); y < Math.min(paint[1] + paint[3], height); y++) {
          for (int x = Math.max(paint[0], 0); x < Math.min(paint[0] + paint[2], width); x++) {
            pixels[y * width + x] = 0xff000000 | paint[4] << 16 | paint[5] << 8 | paint[6];
          }
        }
      }
      byte[] mask = new byte[vector.getJSONArray("mask").length()];
      for (int n = 0; n < mask.length; n++) {
        mask[n] = (byte) vector.getJSONArray("mask").getInt(n);
      }
      Selection found = Regions.find(mask, pixels, width, height);
      assertEquals(
          vector.getString("name"),
          vector.get("rects") + " " + vector.get("start") + " " + vector.get("end"),
          found == null ? "[] null null" : json(found.boxes) + " " + json(found.start) + " " + json(found.end));
    }
  }

  @Test
  public void pinsBecomeMouseDrags() throws Exception {
    JSONArray cases = cases("drags.json");
    for (int i = 0; i < cases.length(); i++) {
      JSONObject vector = cases.getJSONObject(i);
      List<Box> boxes = new ArrayList<>();
      for (int n = 0; n < vector.getJSONArray("rects").length(); n++) {
        int[] rect = ints(vector.getJSONArray("rects").getJSONArray(n));
        boxes.add(new Box(rect[0], rect[1], rect[0] + rect[2], rect[1] + rect[3]));
      }
      Point screen = point(vector, "screen");
      boolean end = vector.getString("pin").equals("end");
      Selection moved =
          new Selection(boxes, point(vector, "start"), point(vector, "end"), screen.x, screen.y)
              .moved(end, point(vector, "to").x, point(vector, "to").y);
      String mouse = (json(moved.mouse(!end)) + json(moved.mouse(end))).replace("][", ",");
      assertEquals(
          vector.getString("name"), vector.get("moved") + " " + vector.get("mouse"), json(moved.boxes) + " " + mouse);
    }
  }
}
