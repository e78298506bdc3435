package dev.deploytool.app;

import android.content.Context;
import android.graphics.Bitmap;
import android.graphics.Canvas;
import android.graphics.Color;
import android.graphics.Paint;
import android.util.AttributeSet;
import android.view.GestureDetector;
import android.view.MotionEvent;
import android.view.ScaleGestureDetector;
import android.view.View;
import dev.deploytool.selection.Box;
import dev.deploytool.selection.Point;
import dev.deploytool.selection.Selection;

/** A screenshot that zooms and pans, with its selection and two pins on top. */
public final class SelectionView extends View {
  /** Receives the mouse drag that makes the desktop select what the pins now hold. */
  public interface DragListener {
    void onDrag(Point from, Point to);
  }

  private static final int ACCENT = 0xFFFF6D00; // unlike the blues that desktops select with
  private static final float KNOB_DP = 9;
  private static final float REACH_DP = 32;
  private static final float MOST_ZOOM_DP = 6;

  private final float dp = getResources().getDisplayMetrics().density;
  private final Paint paint = new Paint(Paint.ANTI_ALIAS_FLAG | Paint.FILTER_BITMAP_FLAG);
  private final ScaleGestureDetector pinches = new ScaleGestureDetector(getContext(), new Pinch());
  private final GestureDetector pans = new GestureDetector(getContext(), new Pan());
  private Bitmap screenshot;
  private Selection selection;
  private DragListener listener;
  private Runnable whenDrawn;
  private float zoom = 1;
  private float originX; // where the screenshot's top left lies in the view
  private float originY;
  private Selection grabbed; // the selection when a pin was touched; null between drags
  private boolean grabbedEnd;
  private float grabX;
  private float grabY;

  public SelectionView(Context context, AttributeSet attributes) {
    super(context, attributes);
  }

  public void setDragListener(DragListener listener) {
    this.listener = listener;
  }

  /** {@code selection} may be null. {@code whenDrawn} runs once, after the next drawing. */
  public void show(Bitmap screenshot, Selection selection, Runnable whenDrawn) {
    boolean another = screenshot != this.screenshot;
    this.screenshot = screenshot;
    this.selection = selection;
    this.whenDrawn = whenDrawn;
    grabbed = null;
    if (another) {
      frame();
    }
    invalidate();
  }

  Selection selection() {
    return selection;
  }

  float viewX(float desktopX) {
    return originX + desktopX * zoom;
  }

  float viewY(float desktopY) {
    return originY + desktopY * zoom;
  }

  @Override
  protected void onSizeChanged(int width, int height, int oldWidth, int oldHeight) {
    frame();
  }

  private float leastZoom() {
    return Math.min((float) getWidth() / screenshot.getWidth(), (float) getHeight() / screenshot.getHeight());
  }

  /** Zooms in on the selection, as far as a dp per pixel; with none, shows the whole screenshot. */
  private void frame() {
    if (screenshot == null || getWidth() == 0 || getHeight() == 0) {
      return;
    }
    zoom = leastZoom();
    if (selection != null) {
      Box bounds = selection.bounds();
      float margin = 3 * REACH_DP * dp;
      float fitting = Math.min((getWidth() - margin) / bounds.width(), (getHeight() - margin) / bounds.height());
      zoom = Math.max(zoom, Math.min(fitting, dp));
      originX = (getWidth() - (bounds.left + bounds.right) * zoom) / 2;
      originY = (getHeight() - (bounds.top + bounds.bottom) * zoom) / 2;
    }
    keepInSight();
  }

  private void keepInSight() {
    originX = limited(originX, getWidth() - screenshot.getWidth() * zoom);
    originY = limited(originY, getHeight() - screenshot.getHeight() * zoom);
    invalidate();
  }

  /** Centres what fits. What does not may be pulled past its edge far enough to reach a pin there. */
  private float limited(float origin, float spare) {
    return spare >= -1 ? spare / 2 : Math.max(spare - REACH_DP * dp, Math.min(origin, REACH_DP * dp));
  }

  @Override
  protected void onDraw(Canvas canvas) {
    if (screenshot == null) {
      return;
    }
    canvas.save();
    canvas.translate(originX, originY);
    canvas.scale(zoom, zoom);
    paint.setColor(Color.BLACK);
    canvas.drawBitmap(screenshot, 0, 0, paint);
    if (selection != null) {
      paint.setColor(ACCENT & 0x50FFFFFF);
      for (Box box : selection.boxes) {
        canvas.drawRect(box.left, box.top, box.right, box.bottom, paint);
      }
    }
    canvas.restore();
    if (selection != null) {
      drawPin(canvas, false);
      drawPin(canvas, true);
    }
    if (whenDrawn != null) {
      post(whenDrawn);
      whenDrawn = null;
    }
  }

  private Point pin(boolean end) {
    return end ? selection.end : selection.start;
  }

  private float knobY(boolean end) {
    return viewY(pin(end).y) + (end ? KNOB_DP : -KNOB_DP) * dp;
  }

  private void drawPin(Canvas canvas, boolean end) {
    float x = viewX(pin(end).x);
    paint.setColor(Color.WHITE);
    canvas.drawCircle(x, knobY(end), (KNOB_DP + 1.5f) * dp, paint);
    paint.setColor(ACCENT);
    canvas.drawCircle(x, knobY(end), KNOB_DP * dp, paint);
    paint.setStrokeWidth(2 * dp);
    canvas.drawLine(x, knobY(end), x, viewY(pin(end).y + (end ? -selection.line : selection.line)), paint);
  }

  @Override
  public boolean onTouchEvent(MotionEvent event) {
    if (screenshot == null) {
      return false;
    }
    if (event.getActionMasked() == MotionEvent.ACTION_DOWN) {
      grab(event);
    }
    if (grabbed != null) {
      drag(event);
    } else {
      pinches.onTouchEvent(event);
      pans.onTouchEvent(event);
    }
    return true;
  }

  private void grab(MotionEvent event) {
    grabbed = null;
    if (selection == null) {
      return;
    }
    double toStart = Math.hypot(event.getX() - viewX(selection.start.x), event.getY() - knobY(false));
    double toEnd = Math.hypot(event.getX() - viewX(selection.end.x), event.getY() - knobY(true));
    if (Math.min(toStart, toEnd) <= REACH_DP * dp) {
      grabbed = selection;
      grabbedEnd = toEnd <= toStart;
      grabX = event.getX();
      grabY = event.getY();
    }
  }

  /** A second finger puts the pin back, as does a cancelled touch. */
  private void drag(MotionEvent event) {
    int action = event.getActionMasked();
    int dx = Math.round((event.getX() - grabX) / zoom);
    int dy = Math.round((event.getY() - grabY) / zoom);
    boolean abandoned = action == MotionEvent.ACTION_CANCEL || action == MotionEvent.ACTION_POINTER_DOWN;
    Point from = grabbedEnd ? grabbed.end : grabbed.start;
    selection = abandoned || (dx == 0 && dy == 0) ? grabbed : grabbed.moved(grabbedEnd, from.x + dx, from.y + dy);
    if (action == MotionEvent.ACTION_UP && selection != grabbed && listener != null) {
      listener.onDrag(selection.mouse(!grabbedEnd), selection.mouse(grabbedEnd));
    }
    if (abandoned || action == MotionEvent.ACTION_UP) {
      grabbed = null;
    }
    invalidate();
  }

  private void zoomAbout(float x, float y, float wanted) {
    float change = Math.max(leastZoom(), Math.min(wanted, MOST_ZOOM_DP * dp)) / zoom;
    zoom *= change;
    originX = x - (x - originX) * change;
    originY = y - (y - originY) * change;
    keepInSight();
  }

  private final class Pinch extends ScaleGestureDetector.SimpleOnScaleGestureListener {
    @Override
    public boolean onScale(ScaleGestureDetector pinch) {
      zoomAbout(pinch.getFocusX(), pinch.getFocusY(), zoom * pinch.getScaleFactor());
      return true;
    }
  }

  private final class Pan extends GestureDetector.SimpleOnGestureListener {
    @Override
    public boolean onScroll(MotionEvent first, MotionEvent latest, float dx, float dy) {
      originX -= dx;
      originY -= dy;
      keepInSight();
      return true;
    }
  }
}
