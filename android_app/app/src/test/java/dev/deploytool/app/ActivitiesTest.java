package dev.deploytool.app;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertNotNull;
import static org.junit.Assert.assertNull;
import static org.junit.Assert.assertTrue;
import static org.junit.Assume.assumeTrue;
import static org.robolectric.shadows.ShadowLooper.shadowMainLooper;

import android.content.ComponentName;
import android.content.Context;
import android.content.Intent;
import android.graphics.Bitmap;
import android.graphics.Canvas;
import android.net.Uri;
import android.os.Build;
import android.os.PowerManager;
import android.view.MotionEvent;
import android.view.View;
import android.widget.TextView;
import dev.deploytool.selection.Point;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.time.Duration;
import org.json.JSONObject;
import org.junit.Before;
import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import org.junit.runner.RunWith;
import org.robolectric.Robolectric;
import org.robolectric.RobolectricTestRunner;
import org.robolectric.RuntimeEnvironment;
import org.robolectric.android.controller.ActivityController;
import org.robolectric.annotation.Config;
import org.robolectric.shadow.api.Shadow;
import org.robolectric.shadows.ShadowEnvironment;
import org.robolectric.shadows.ShadowPowerManager;

/** Needs a runtime that loads on this computer, which `pytest tests/apps` provides. */
@RunWith(RobolectricTestRunner.class)
public class ActivitiesTest {
  @Rule public final TemporaryFolder folder = new TemporaryFolder();

  private final Context context = RuntimeEnvironment.getApplication();
  private SelectionActivity activity;

  @Before
  public void needsTheRuntime() {
    assumeTrue(System.getProperty("pictures") != null);
  }

  private void open(Intent intent) throws Exception {
    activity = Robolectric.buildActivity(SelectionActivity.class, intent).setup().get();
    settle();
  }

  private void settle() throws Exception {
    activity.worker.submit(() -> {}).get();
    shadowMainLooper().idle();
  }

  private String label(int id) {
    return ((TextView) activity.findViewById(id)).getText().toString();
  }

  private Bitmap draw() {
    View screen = activity.getWindow().getDecorView();
    Bitmap picture = Bitmap.createBitmap(screen.getWidth(), screen.getHeight(), Bitmap.Config.ARGB_8888);
    screen.draw(new Canvas(picture));
    shadowMainLooper().idle();
    return picture;
  }

  private static File save(Bitmap picture, File file) throws IOException {
    try (OutputStream stream = new FileOutputStream(file)) {
      picture.compress(Bitmap.CompressFormat.PNG, 100, stream);
    }
    return file;
  }

  private void receive(File file) throws Exception {
    open(new Intent(Intent.ACTION_SEND).setType("image/png").putExtra(Intent.EXTRA_STREAM, Uri.fromFile(file)));
  }

  @Test
  public void findsTheSamplesSelectionAndItsPinsDrag() throws Exception {
    open(new Intent());
    SelectionView view = activity.findViewById(R.id.screenshot);
    assertNotNull(label(R.id.status), view.selection());
    view.onDraw(new Canvas());
    shadowMainLooper().idle();
    assertTrue(label(R.id.times), label(R.id.times).matches("(?s)Load .* Network \\d.* Draw \\d.*"));
    save(draw(), new File(System.getProperty("pictures"), "found-" + Build.VERSION.SDK_INT + ".png"));

    Point end = view.selection().end;
    float y = view.viewY(end.y) + 18;
    view.dispatchTouchEvent(MotionEvent.obtain(0, 0, MotionEvent.ACTION_DOWN, view.viewX(end.x), y, 0));
    view.dispatchTouchEvent(MotionEvent.obtain(0, 9, MotionEvent.ACTION_UP, view.viewX(end.x - 30), y + 60, 0));
    assertTrue(label(R.id.status), label(R.id.status).contains(" to (" + (end.x - 31) + ", "));
    save(draw(), new File(System.getProperty("pictures"), "dragged-" + Build.VERSION.SDK_INT + ".png"));

    activity.findViewById(R.id.again).performClick();
    settle();
    assertEquals(end.x, view.selection().end.x);
  }

  @Test
  public void receivesAScreenshotOfAnotherSize() throws Exception {
    Bitmap blank = Bitmap.createBitmap(1366, 767, Bitmap.Config.ARGB_8888);
    blank.eraseColor(0xffffffff);
    receive(save(blank, folder.newFile("blank.png")));
    assertEquals(context.getString(R.string.nothing_selected), label(R.id.status));
    assertNull(((SelectionView) activity.findViewById(R.id.screenshot)).selection());
  }

  @Test
  @Config(sdk = 35)
  public void saysWhyAFileIsRefused() throws Exception {
    receive(Files.write(folder.newFile("notes.png").toPath(), new byte[] {1, 2, 3}).toFile());
    assertTrue(label(R.id.status), label(R.id.status).contains("not an image"));
    receive(save(Bitmap.createBitmap(9000, 1, Bitmap.Config.ARGB_8888), folder.newFile("wide.png")));
    assertTrue(label(R.id.status), label(R.id.status).contains("past the limit"));
  }

  @Test
  public void onlyTheShellMayStartABenchmark() throws Exception {
    ComponentName name = new ComponentName(context, BenchmarkActivity.class);
    assertEquals("android.permission.DUMP", context.getPackageManager().getActivityInfo(name, 0).permission);
  }

  private ActivityController<BenchmarkActivity> startBenchmark(String name, int runs) throws IOException {
    ShadowEnvironment.addExternalDir("sdcard");
    File model = new File(System.getProperty("model"));
    Files.copy(model.toPath(), new File(folder.getRoot(), "data").toPath());
    File job = folder.newFile(name + ".job");
    Benchmark.write(
        job,
        "{format: 1, data: data, tasks: [{model: [0, " + model.length() + "], inputs: [], delegate: cpu, threads: 1,"
            + " warmup: " + runs + ", runs: 3, outputs: false}]}");
    ActivityController<BenchmarkActivity> controller =
        Robolectric.buildActivity(BenchmarkActivity.class, new Intent().putExtra("job", job.getPath())).setup();
    shadowMainLooper().idleFor(Duration.ofSeconds(1));
    return controller;
  }

  private JSONObject awaitReport(String name) throws Exception {
    File report = new File(context.getExternalMediaDirs()[0], name + ".report");
    for (int waits = 0; waits < 3000 && !report.exists(); waits++) {
      Thread.sleep(50);
    }
    return new JSONObject(new String(Files.readAllBytes(report.toPath()), "UTF-8"));
  }

  @Test
  public void benchmarksUnattended() throws Exception {
    if (Build.VERSION.SDK_INT >= 29) {
      Shadow.<ShadowPowerManager>extract(context.getSystemService(PowerManager.class)).setCurrentThermalStatus(2);
    }
    startBenchmark("whole", 1);
    JSONObject report = awaitReport("whole");
    JSONObject task = report.getJSONArray("tasks").getJSONObject(0);
    assertEquals(3, task.getJSONArray("samples_ms").length());
    assertEquals(Build.VERSION.SDK_INT >= 29 ? 2 : -1, report.optInt("thermal_status", -1));
    assertTrue(new File(context.getExternalMediaDirs()[0], "whole.pid").exists());
  }

  @Test
  public void leavingTheScreenFailsTheJob() throws Exception {
    startBenchmark("cut", 300).pause().stop();
    JSONObject report = awaitReport("cut");
    assertTrue(report.toString(), report.getString("error").contains("left the screen"));
    assertFalse(report.has("tasks"));
  }
}
