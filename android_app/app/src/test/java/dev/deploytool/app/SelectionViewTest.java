package dev.deploytool.app;

import static android.view.MotionEvent.ACTION_CANCEL;
import static android.view.MotionEvent.ACTION_DOWN;
import static android.view.MotionEvent.ACTION_MOVE;
import static android.view.MotionEvent.ACTION_POINTER_DOWN;
import static android.view.MotionEvent.ACTION_POINTER_INDEX_SHIFT;
import static android.view.MotionEvent.ACTION_UP;
import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertSame;
import static org.junit.Assert.assertTrue;

import android.graphics.Bitmap;
import android.view.MotionEvent;
import dev.deploytool.selection.Box;
import dev.deploytool.selection.Point;
import dev.deploytool.selection.Selection;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.junit.Before;
import org.junit.Test;
import org.junit.runner.RunWith;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.annotation.Config;

@RunWith(RobolectricTestRunner.class)
public class SelectionViewTest {
  private static final float KNOB = 18; // pixels from a pin's tip to the middle of its knob

  private final Selection word =
      new Selection(Arrays.asList(new Box(600, 400, 700, 420)), new Point(600, 400), new Point(700, 420), 1440, 900);
  private final List<String> drags = new ArrayList<>();
  private SelectionView view;
  private long time;

  @Before
  public void showAWord() {
    view = new SelectionView(RuntimeEnvironment.getApplication(), null);
    view.layout(0, 0, 720, 1000);
    view.setDragListener((from, to) -> drags.add(from.x + "," + from.y + " " + to.x + "," + to.y));
    view.show(Bitmap.createBitmap(1440, 900, Bitmap.Config.ARGB_8888), word, null);
  }

  /** {@code places} holds an x and a y for each finger. */
  private void touch(int action, float... places) {
    int count = places.length / 2;
    MotionEvent.PointerProperties[] fingers = new MotionEvent.PointerProperties[count];
    MotionEvent.PointerCoords[] at = new MotionEvent.PointerCoords[count];
    for (int i = 0; i < count; i++) {
      fingers[i] = new MotionEvent.PointerProperties();
      fingers[i].id = i;
      at[i] = new MotionEvent.PointerCoords();
      at[i].x = places[2 * i];
      at[i].y = places[2 * i + 1];
    }
    time += 400;
    view.dispatchTouchEvent(MotionEvent.obtain(0, time, action, count, fingers, at, 0, 0, 1, 1, 0, 0, 0, 0));
  }

  private void dragEndPin(int toX, int toY, int ending) {
    touch(ACTION_DOWN, view.viewX(700), view.viewY(420) + KNOB);
    touch(ACTION_MOVE, view.viewX(toX), view.viewY(toY) + KNOB);
    assertEquals(toX, view.selection().end.x);
    touch(ending, view.viewX(toX), view.viewY(toY) + KNOB);
  }

  @Test
  public void opensZoomedOnTheSelection() {
    assertEquals(360, view.viewX(650), 0.5);
    assertEquals(200, view.viewX(700) - view.viewX(600), 0.5);
  }

  @Test
  public void draggingTheEndPinEmitsOneDragInDesktopCoordinates() {
    dragEndPin(650, 458, ACTION_UP);
    assertEquals(Arrays.asList("601,410 649,450"), drags);
    assertEquals(3, view.selection().boxes.size());
  }

  @Test
  public void draggingTheStartPinDragsFromTheEnd() {
    touch(ACTION_DOWN, view.viewX(600), view.viewY(400) - KNOB);
    touch(ACTION_UP, view.viewX(550), view.viewY(400) - KNOB);
    assertEquals(Arrays.asList("699,410 551,410"), drags);
  }

  @Test
  public void aTapOrACancelledDragChangesNothing() {
    dragEndPin(700, 420, ACTION_UP);
    dragEndPin(760, 420, ACTION_CANCEL);
    assertSame(word, view.selection());
    assertTrue(drags.isEmpty());
  }

  @Test
  public void panningMovesTheScreenshotButNotTheDesktopsCoordinates() {
    float before = view.viewX(0);
    touch(ACTION_DOWN, 300, 100);
    touch(ACTION_MOVE, 200, 100);
    touch(ACTION_UP, 200, 100);
    assertEquals(before - 100, view.viewX(0), 0.5);
    dragEndPin(750, 420, ACTION_UP);
    assertEquals(Arrays.asList("601,410 749,410"), drags);
  }

  @Test
  @Config(sdk = 35)
  public void pinchingZooms() {
    touch(ACTION_DOWN, 360, 300);
    touch(ACTION_POINTER_DOWN | 1 << ACTION_POINTER_INDEX_SHIFT, 360, 300, 360, 700);
    for (int spread = 50; spread <= 250; spread += 50) {
      touch(ACTION_MOVE, 360, 300 - spread, 360, 700 + spread);
    }
    touch(ACTION_CANCEL, 360, 50);
    assertTrue(view.viewX(700) - view.viewX(600) > 280);
    dragEndPin(710, 420, ACTION_UP);
    assertEquals(Arrays.asList("601,410 709,410"), drags);
  }
}
