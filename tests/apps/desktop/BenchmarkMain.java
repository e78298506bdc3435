package dev.deploytool.app;

import java.io.File;

/** BenchmarkActivity's part, on a desktop: BenchmarkMain JOB OUTBOX LOG, with stderr sent to LOG. */
public final class BenchmarkMain {
  public static void main(String[] arguments) throws Exception {
    Benchmark benchmark = new Benchmark(new File(arguments[0]), new File(arguments[1]), new File(arguments[2]));
    benchmark.publish(benchmark.run());
  }
}
