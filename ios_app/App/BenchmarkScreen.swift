import DeployCore
import SwiftUI
import UIKit

/// Runs one job, and stands still meanwhile: an animation would take time from the model.
struct BenchmarkScreen: View {
  @State private var benchmark: Benchmark
  @State private var done = false
  @Environment(\.scenePhase) private var phase

  init(job: String) {
    let file = URL.cachesDirectory.appendingPathComponent(job)
    _benchmark = State(initialValue: Benchmark(job: file, engine: LiteRTEngine.self))
  }

  var body: some View {
    Text(done ? "Measured. deploytool may send more." : "Measuring. Leave the phone alone.")
      .task { await measure() }
      .onChange(of: phase) { phase in
        if phase == .background {
          publish(Report(error: "the app left the screen, which stops it. Leave the phone alone while it measures"))
        }
      }
  }

  @MainActor
  private func measure() async {
    UIApplication.shared.isIdleTimerDisabled = true
    UIDevice.current.isBatteryMonitoringEnabled = true
    try? await Task.sleep(for: .milliseconds(500))  // for the launch animation to end
    let benchmark = self.benchmark
    var report: Report = await withCheckedContinuation { continuation in
      DispatchQueue.global(qos: .userInteractive).async { continuation.resume(returning: benchmark.run()) }
    }
    // On Android's scale: none, light, severe, critical.
    let statuses: [ProcessInfo.ThermalState: Int] = [.nominal: 0, .fair: 1, .serious: 3, .critical: 4]
    report.thermalStatus = statuses[ProcessInfo.processInfo.thermalState]
    let level = UIDevice.current.batteryLevel
    report.batteryPercent = level < 0 ? nil : (Double(level) * 100).rounded()
    publish(report)
    done = true
    // A locked phone starts no app, so it stays awake for the next job.
    try? await Task.sleep(for: .seconds(900))
    UIApplication.shared.isIdleTimerDisabled = false
  }

  private func publish(_ report: Report) {
    do {
      try benchmark.publish(report)
    } catch {
      fatalError("Cannot write the report: \(error)")  // the host sees this at once
    }
  }
}
