package dev.deploytool.app;

import android.app.Activity;
import android.os.Build;
import android.os.Bundle;
import android.os.Handler;
import android.os.Looper;
import android.os.PowerManager;
import android.os.Process;
import android.system.ErrnoException;
import android.system.Os;
import android.system.OsConstants;
import android.util.Log;
import android.view.Gravity;
import android.view.WindowManager.LayoutParams;
import android.widget.TextView;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import org.json.JSONException;
import org.json.JSONObject;

/** Runs the job named by the "job" extra. It stays on the screen meanwhile, as only the top app gets every core. */
public final class BenchmarkActivity extends Activity {
  private static final long SETTLE_MS = 300; // for the first frame to be drawn

  private final Handler main = new Handler(Looper.getMainLooper());
  private final Thread worker = new Thread(this::work, "benchmark");
  private Benchmark benchmark;
  private File log;

  @Override
  @SuppressWarnings("deprecation") // the calls that replace these flags came with Android 8.1
  protected void onCreate(Bundle state) {
    super.onCreate(state);
    String job = getIntent().getStringExtra("job");
    // On every Android version, this app can write to its media folder and adb can read it.
    File[] outboxes = getExternalMediaDirs();
    if (job == null || outboxes.length == 0 || outboxes[0] == null) {
      Log.e("deploytool", "There is no job, or no storage for its report");
      finish();
      return;
    }
    getWindow().addFlags(LayoutParams.FLAG_KEEP_SCREEN_ON);
    getWindow().addFlags(LayoutParams.FLAG_TURN_SCREEN_ON | LayoutParams.FLAG_SHOW_WHEN_LOCKED);
    TextView notice = new TextView(this);
    notice.setGravity(Gravity.CENTER);
    notice.setText(R.string.measuring);
    setContentView(notice);
    log = new File(getCacheDir(), "runtime.log");
    benchmark = new Benchmark(new File(job), outboxes[0], log);
  }

  @Override
  protected void onResume() {
    super.onResume();
    if (worker.getState() == Thread.State.NEW) {
      main.postDelayed(() -> worker.start(), SETTLE_MS);
    }
  }

  @Override
  protected void onPause() {
    main.removeCallbacksAndMessages(null);
    super.onPause();
  }

  @Override
  protected void onStop() {
    if (worker.isAlive()) {
      end(Benchmark.failure("the app left the screen, which slows it down. Leave the phone alone while it measures"));
    }
    super.onStop();
  }

  private void work() {
    try (FileOutputStream stream = new FileOutputStream(log)) {
      Benchmark.write(benchmark.answerFile(".pid"), Integer.toString(Process.myPid()));
      Os.dup2(stream.getFD(), OsConstants.STDERR_FILENO);
      end(benchmark.run().put("thermal_status", thermalStatus()));
    } catch (IOException | ErrnoException | JSONException | ReflectiveOperationException error) {
      end(Benchmark.failure(error.toString()));
    }
  }

  /** By reflection, so that these sources also compile against Android 5. */
  private Object thermalStatus() throws ReflectiveOperationException {
    if (Build.VERSION.SDK_INT < 29) {
      return null;
    }
    return PowerManager.class.getMethod("getCurrentThermalStatus").invoke(getSystemService(POWER_SERVICE));
  }

  private void end(JSONObject report) {
    try {
      benchmark.publish(report);
    } catch (IOException error) {
      Log.e("deploytool", "Cannot write the report", error);
      Process.killProcess(Process.myPid()); // the host sees this at once
    }
    runOnUiThread(this::finish);
  }
}
