package dev.deploytool.app;

import java.io.File;
import java.util.Scanner;

/** ThreadsMain N: prints how many threads the delegate adds. They inherit the name of the one that makes them. */
public final class ThreadsMain {
  public static void main(String[] arguments) throws Exception {
    ThreadedXnnpack[] made = new ThreadedXnnpack[1];
    Thread maker = new Thread(() -> made[0] = new ThreadedXnnpack(Integer.parseInt(arguments[0])), "counter");
    maker.start();
    maker.join();
    Thread.sleep(200); // for the maker to leave /proc
    try (ThreadedXnnpack delegate = made[0]) {
      int named = 0;
      for (File task : new File("/proc/self/task").listFiles()) {
        try (Scanner name = new Scanner(new File(task, "comm"))) {
          named += name.next().equals("counter") ? 1 : 0;
        }
      }
      System.out.println(named + " workers");
    }
  }
}
