package dev.deploytool.app;

import android.app.Activity;
import android.content.Intent;
import android.graphics.Bitmap;
import android.graphics.BitmapFactory;
import android.graphics.Canvas;
import android.graphics.Color;
import android.graphics.PorterDuff;
import android.net.Uri;
import android.os.Bundle;
import android.util.Log;
import android.widget.TextView;
import dev.deploytool.selection.Detector;
import dev.deploytool.selection.Point;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Shows the selection in a screenshot: the bundled one, one that the user opens, or one that another app sends. */
public final class SelectionActivity extends Activity {
  private static final int PICK = 1;
  private static final int MOST_PIXELS = 16_000_000; // a 5K screen fits
  private static final int LONGEST_SIDE = 8192;

  /** It alone touches the fields below it. */
  final ExecutorService worker = Executors.newSingleThreadExecutor();

  private Detector detector;
  private Bitmap screenshot;
  private int[] pixels = new int[0];
  private double loadMs;

  @Override
  @SuppressWarnings("deprecation") // the typed getParcelableExtra came with Android 13
  protected void onCreate(Bundle state) {
    super.onCreate(state);
    setContentView(R.layout.selection);
    view().setDragListener(this::send);
    findViewById(R.id.open).setOnClickListener(button -> pick());
    findViewById(R.id.sample).setOnClickListener(button -> open(null));
    findViewById(R.id.again).setOnClickListener(button -> inBackground(this::detect));
    Object sent = getIntent().getParcelableExtra(Intent.EXTRA_STREAM);
    open(sent instanceof Uri ? (Uri) sent : getIntent().getData());
  }

  @Override
  protected void onDestroy() {
    worker.execute(
        () -> {
          if (detector != null) {
            detector.close();
          }
        });
    worker.shutdown();
    super.onDestroy();
  }

  private void pick() {
    Intent images = new Intent(Intent.ACTION_GET_CONTENT).setType("image/*").addCategory(Intent.CATEGORY_OPENABLE);
    startActivityForResult(Intent.createChooser(images, null), PICK);
  }

  @Override
  protected void onActivityResult(int request, int result, Intent data) {
    if (request == PICK && result == RESULT_OK && data != null && data.getData() != null) {
      open(data.getData());
    }
  }

  /** This is where a remote-desktop client would send the drag. */
  private void send(Point from, Point to) {
    String drag = getString(R.string.drag, from.x, from.y, to.x, to.y);
    Log.i("deploytool", drag);
    say(R.id.status, drag);
  }

  private interface Work {
    void run() throws IOException;
  }

  private void inBackground(Work work) {
    say(R.id.status, getString(R.string.working));
    worker.execute(
        () -> {
          try {
            work.run();
          } catch (IOException | RuntimeException | LinkageError | OutOfMemoryError error) {
            Log.e("deploytool", "Detection failed", error);
            runOnUiThread(() -> say(R.id.status, getString(R.string.failed, error.getMessage())));
          }
        });
  }

  /** Null opens the sample. */
  private void open(Uri source) {
    inBackground(
        () -> {
          long began = System.nanoTime();
          Bitmap decoded = decode(source);
          int width = decoded.getWidth();
          if (pixels.length < width * decoded.getHeight()) {
            pixels = new int[width * decoded.getHeight()];
          }
          decoded.getPixels(pixels, 0, width, 0, 0, width, decoded.getHeight());
          screenshot = decoded;
          loadMs = (System.nanoTime() - began) / 1e6;
          detect();
        });
  }

  private Bitmap decode(Uri source) throws IOException {
    BitmapFactory.Options options = new BitmapFactory.Options();
    options.inJustDecodeBounds = true;
    decode(source, options);
    int longest = Math.max(options.outWidth, options.outHeight);
    if (longest > LONGEST_SIDE || (long) options.outWidth * options.outHeight > MOST_PIXELS) {
      throw new IOException(getString(R.string.too_large, options.outWidth, options.outHeight));
    }
    options.inJustDecodeBounds = false;
    options.inMutable = true;
    Bitmap bitmap = longest > 0 ? decode(source, options) : null;
    if (bitmap == null) {
      throw new IOException(getString(R.string.not_an_image));
    }
    if (bitmap.hasAlpha()) {
      new Canvas(bitmap).drawColor(Color.WHITE, PorterDuff.Mode.DST_OVER);
    }
    return bitmap;
  }

  private Bitmap decode(Uri source, BitmapFactory.Options options) throws IOException {
    try (InputStream stream =
        source == null ? getAssets().open("sample.png") : getContentResolver().openInputStream(source)) {
      return BitmapFactory.decodeStream(stream, null, options);
    }
  }

  private void detect() throws IOException {
    if (screenshot == null) {
      throw new IOException(getString(R.string.nothing_open));
    }
    if (detector == null) {
      detector = new Detector(asset("selection.tflite"));
    }
    Bitmap shown = screenshot;
    double load = loadMs;
    Detector.Detection found = detector.detect(pixels, shown.getWidth(), shown.getHeight());
    long detected = System.nanoTime();
    Runnable showTimes =
        () -> {
          double draw = (System.nanoTime() - detected) / 1e6;
          say(R.id.times, getString(R.string.times, load, found.prepareMs, found.networkMs, found.regionsMs, draw));
        };
    runOnUiThread(
        () -> {
          view().show(shown, found.selection, showTimes);
          say(R.id.status, getString(found.selection == null ? R.string.nothing_selected : R.string.hint));
        });
  }

  private byte[] asset(String name) throws IOException {
    try (InputStream stream = getAssets().open(name)) {
      ByteArrayOutputStream content = new ByteArrayOutputStream();
      byte[] block = new byte[1 << 16];
      for (int count; (count = stream.read(block)) >= 0; ) {
        content.write(block, 0, count);
      }
      return content.toByteArray();
    }
  }

  private SelectionView view() {
    return (SelectionView) findViewById(R.id.screenshot);
  }

  private void say(int label, String text) {
    ((TextView) findViewById(label)).setText(text);
  }
}
