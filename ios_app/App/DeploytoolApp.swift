import SwiftUI

@main
struct DeploytoolApp: App {
  /// Only a paired computer can give an app launch arguments, so no other app can start a job.
  private let job = CommandLine.arguments.dropFirst().first { $0.hasSuffix(".job") }

  var body: some Scene {
    WindowGroup {
      if let job {
        BenchmarkScreen(job: job)
      } else {
        SelectionScreen()
      }
    }
  }
}
