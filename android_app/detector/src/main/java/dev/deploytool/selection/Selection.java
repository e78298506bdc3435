package dev.deploytool.selection;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** What is selected, and what moving a pin makes of it. tests/vectors/drags.json holds it to the Swift version. */
public final class Selection {
  private static final int SHORTEST_LINE = 10;
  private static final int TALLEST_LINE = 48; // a taller rectangle holds several lines
  private static final int USUAL_LINE = 20;

  /** In reading order. */
  public final List<Box> boxes;
  /** The top left of the first line. */
  public final Point start;
  /** The bottom right of the last line. */
  public final Point end;
  /** The height of a line. */
  public final int line;

  private final boolean block; // such as a range of cells, whose corners the pins hold
  private final int left;
  private final int right;
  private final int width;
  private final int height;

  public Selection(List<Box> boxes, Point start, Point end, int width, int height) {
    int shortest = Integer.MAX_VALUE;
    int leftmost = start.x;
    int rightmost = end.x;
    for (Box box : boxes) {
      if (box.top == start.y || box.bottom == end.y) { // the others may be slivers
        shortest = Math.min(shortest, Math.max(box.height(), SHORTEST_LINE));
      }
      leftmost = Math.min(leftmost, box.left);
      rightmost = Math.max(rightmost, box.right);
    }
    this.boxes = Collections.unmodifiableList(boxes);
    this.start = start;
    this.end = end;
    this.line = shortest > TALLEST_LINE ? USUAL_LINE : shortest;
    this.block = shortest > TALLEST_LINE && boxes.size() == 1;
    this.left = leftmost;
    this.right = rightmost;
    this.width = width;
    this.height = height;
  }

  private Selection(Selection old, Point start, Point end) {
    this.start = start;
    this.end = end;
    line = old.line;
    block = old.block;
    left = Math.min(old.left, Math.min(start.x, end.x));
    right = Math.max(old.right, Math.max(start.x, end.x));
    width = old.width;
    height = old.height;
    List<Box> lines = new ArrayList<>();
    if (isOneBox(start.y, end.y)) {
      lines.add(new Box(start.x, start.y, end.x, end.y));
    } else {
      lines.add(new Box(start.x, start.y, right, start.y + line));
      if (end.y - start.y > 2 * line) {
        lines.add(new Box(left, start.y + line, right, end.y - line));
      }
      lines.add(new Box(left, end.y - line, end.x, end.y));
    }
    boxes = Collections.unmodifiableList(lines);
  }

  /**
   * A preview of what the desktop will select once a pin is at (x, y). The pin moves by whole lines, and stops at the
   * screen's edge and at the other pin.
   */
  public Selection moved(boolean endPin, int x, int y) {
    if (endPin) {
      int bottom = Math.max(start.y + line, Math.min(onLine(end.y, y), height));
      int leftmost = isOneBox(start.y, bottom) ? start.x + 1 : 0;
      return new Selection(this, start, new Point(Math.max(leftmost, Math.min(x, width)), bottom));
    }
    int top = Math.min(end.y - line, Math.max(onLine(start.y, y), 0));
    int rightmost = isOneBox(top, end.y) ? end.x - 1 : width;
    return new Selection(this, new Point(Math.min(rightmost, Math.max(x, 0)), top), end);
  }

  public Box bounds() {
    return new Box(left, start.y, right, end.y);
  }

  /** Where the mouse goes for a pin: just inside the selection, halfway up the pin's line. */
  public Point mouse(boolean endPin) {
    Point inside = endPin ? new Point(end.x - 1, end.y - line / 2) : new Point(start.x + 1, start.y + line / 2);
    return new Point(Math.max(0, Math.min(inside.x, width - 1)), inside.y);
  }

  private int onLine(int from, int to) {
    return from + Integer.signum(to - from) * ((Math.abs(to - from) + line / 2) / line * line);
  }

  private boolean isOneBox(int top, int bottom) {
    return block || 2 * (bottom - top) < 3 * line;
  }
}
