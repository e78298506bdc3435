package dev.deploytool.app;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.Map;
import java.util.Random;
import java.util.Scanner;
import org.json.JSONArray;
import org.json.JSONException;
import org.json.JSONObject;
import org.tensorflow.lite.DataType;
import org.tensorflow.lite.Delegate;
import org.tensorflow.lite.Interpreter;
import org.tensorflow.lite.Tensor;
import org.tensorflow.lite.TensorFlowLite;
import org.tensorflow.lite.gpu.GpuDelegate;
import org.tensorflow.lite.nnapi.NnApiDelegate;

/** Runs one job file. deploytool/runners/app_job.py defines the job and the report. */
final class Benchmark {
  private static final int FORMAT = 1;

  private final File job;
  private final File outbox;
  private final File log;
  private long logRead;
  private boolean reported;

  /** {@code log} is where this process's stderr goes: only there does the runtime say what a delegate took. */
  Benchmark(File job, File outbox, File log) {
    this.job = job;
    this.outbox = outbox;
    this.log = log;
  }

  File answerFile(String extension) {
    return new File(outbox, job.getName().replaceFirst("\\.job$", "") + extension);
  }

  /** Never throws: a failure becomes the report's error, or its task's. */
  JSONObject run() {
    try {
      JSONObject order = new JSONObject(read(job, 0));
      if (order.getInt("format") != FORMAT) {
        return failure("the job is in another format");
      }
      JSONObject report = new JSONObject().put("format", FORMAT).put("runtime", TensorFlowLite.runtimeVersion());
      JSONArray tasks = order.getJSONArray("tasks");
      JSONArray outcomes = new JSONArray();
      for (int i = 0; i < tasks.length(); i++) {
        outcomes.put(attempt(tasks.getJSONObject(i), new File(job.getParentFile(), order.getString("data"))));
      }
      return report.put("tasks", outcomes).put("peak_memory_bytes", peakMemoryBytes());
    } catch (IOException | JSONException | RuntimeException | LinkageError | OutOfMemoryError error) {
      return failure(error.toString());
    }
  }

  static JSONObject failure(String reason) {
    try {
      return new JSONObject().put("format", FORMAT).put("error", reason);
    } catch (JSONException impossible) {
      throw new AssertionError(impossible);
    }
  }

  /** The first report stands. It appears whole, as the host takes it as soon as it exists. */
  synchronized void publish(JSONObject report) throws IOException {
    if (reported) {
      return;
    }
    reported = true;
    File partial = answerFile(".partial");
    write(partial, report.toString());
    if (!partial.renameTo(answerFile(".report"))) {
      throw new IOException("Cannot rename " + partial);
    }
  }

  static void write(File file, String text) throws IOException {
    try (FileOutputStream stream = new FileOutputStream(file)) {
      stream.write(text.getBytes(StandardCharsets.UTF_8));
    }
  }

  private JSONObject attempt(JSONObject task, File data) throws IOException, JSONException {
    JSONObject outcome;
    try (RandomAccessFile file = new RandomAccessFile(data, "r")) {
      outcome = measure(task, file.getChannel());
    } catch (IOException | RuntimeException | LinkageError | OutOfMemoryError error) {
      outcome = new JSONObject().put("error", error.toString());
    }
    outcome.put("log", read(log, logRead));
    logRead = log.length();
    return outcome;
  }

  private JSONObject measure(JSONObject task, FileChannel data) throws IOException, JSONException {
    int threads = task.getInt("threads");
    try (Delegate named = delegate(task.getString("delegate"));
        Delegate threaded = threads > 1 ? new ThreadedXnnpack(threads) : null) {
      long began = System.nanoTime();
      ByteBuffer model = map(data, task.getJSONArray("model"));
      try (Interpreter interpreter = new Interpreter(model, options(threads, named, threaded))) {
        JSONObject outcome = new JSONObject().put("startup_ms", (System.nanoTime() - began) / 1e6);
        outcome.put("samples_ms", sample(interpreter, inputs(interpreter, task.getJSONArray("inputs"), data), task));
        if (task.getBoolean("outputs")) {
          saveOutputs(interpreter);
        }
        return outcome;
      }
    }
  }

  private static JSONArray sample(Interpreter interpreter, Object[] inputs, JSONObject task) throws JSONException {
    Map<Integer, Object> leaveOutputs = Collections.emptyMap();
    JSONArray samples = new JSONArray();
    for (int run = -task.getInt("warmup"), runs = task.getInt("runs"); run < runs; run++) {
      interpreter.runForMultipleInputsOutputs(inputs, leaveOutputs);
      if (run >= 0) {
        samples.put(interpreter.getLastNativeInferenceDurationNanoseconds() / 1e6); // without the copy of the inputs
      }
    }
    return samples;
  }

  private static Interpreter.Options options(int threads, Delegate... delegates) {
    Interpreter.Options options = new Interpreter.Options().setNumThreads(threads);
    for (Delegate delegate : delegates) {
      if (delegate != null) {
        options.addDelegate(delegate);
      }
    }
    return options;
  }

  private static Delegate delegate(String name) {
    switch (name) {
      case "cpu":
        return null; // the runtime applies XNNPACK itself
      case "gpu":
        return new GpuDelegate();
      case "nnapi":
        return new NnApiDelegate();
      default:
        throw new IllegalArgumentException("Android has no " + name + " delegate");
    }
  }

  private static ByteBuffer map(FileChannel data, JSONArray span) throws IOException, JSONException {
    return data.map(FileChannel.MapMode.READ_ONLY, span.getLong(0), span.getLong(1)).order(ByteOrder.nativeOrder());
  }

  private static Object[] inputs(Interpreter interpreter, JSONArray given, FileChannel data)
      throws IOException, JSONException {
    Object[] inputs = new Object[interpreter.getInputTensorCount()];
    if (given.length() != 0 && given.length() != inputs.length) {
      throw new IllegalArgumentException("The model takes " + inputs.length + " inputs, not " + given.length());
    }
    for (int i = 0; i < inputs.length; i++) {
      inputs[i] = given.length() == 0 ? noise(interpreter.getInputTensor(i)) : map(data, given.getJSONArray(i));
    }
    return inputs;
  }

  /** Some kernels skip all-zero input. Wide integers stay zero, as they may be indices. */
  private static ByteBuffer noise(Tensor tensor) {
    ByteBuffer buffer = ByteBuffer.allocateDirect(tensor.numBytes()).order(ByteOrder.nativeOrder());
    Random random = new Random(0);
    DataType type = tensor.dataType();
    for (int i = 0, count = tensor.numElements(); i < count; i++) {
      if (type == DataType.FLOAT32) {
        buffer.putFloat(4 * i, random.nextFloat());
      } else if (type == DataType.INT8 || type == DataType.UINT8) {
        buffer.put(i, (byte) random.nextInt());
      }
    }
    return buffer;
  }

  private void saveOutputs(Interpreter interpreter) throws IOException {
    try (FileOutputStream stream = new FileOutputStream(answerFile(".outputs"))) {
      for (int i = 0; i < interpreter.getOutputTensorCount(); i++) {
        ByteBuffer tensor = interpreter.getOutputTensor(i).asReadOnlyBuffer();
        while (tensor.hasRemaining()) {
          stream.getChannel().write(tensor);
        }
      }
    }
  }

  private static Long peakMemoryBytes() throws IOException {
    try (Scanner status = new Scanner(new File("/proc/self/status"), "UTF-8")) {
      return status.findWithinHorizon("VmHWM:", 0) == null ? null : Long.valueOf(1024 * Long.parseLong(status.next()));
    }
  }

  private static String read(File source, long from) throws IOException {
    try (RandomAccessFile file = new RandomAccessFile(source, "r")) {
      byte[] bytes = new byte[(int) (file.length() - from)];
      file.seek(from);
      file.readFully(bytes);
      return new String(bytes, StandardCharsets.UTF_8);
    }
  }
}
