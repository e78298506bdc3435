package dev.deploytool.selection;

/** A rectangle in the screenshot's pixels. Its right and bottom edges lie just outside it. */
public final class Box {
  public final int left;
  public final int top;
  public final int right;
  public final int bottom;

  public Box(int left, int top, int right, int bottom) {
    this.left = left;
    this.top = top;
    this.right = right;
    this.bottom = bottom;
  }

  public int width() {
    return right - left;
  }

  public int height() {
    return bottom - top;
  }
}
