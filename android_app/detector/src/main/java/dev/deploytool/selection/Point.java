package dev.deploytool.selection;

/** A place in the screenshot's pixels, which are the desktop's coordinates. */
public final class Point {
  public final int x;
  public final int y;

  public Point(int x, int y) {
    this.x = x;
    this.y = y;
  }
}
