// The iOS app's screens' part, on a desktop: `app JOB`.
import DeployCore
import Foundation

let benchmark = Benchmark(job: URL(fileURLWithPath: CommandLine.arguments[1]), engine: LiteRTEngine.self)
var report = benchmark.run()
report.thermalStatus = ProcessInfo.processInfo.environment["THERMAL_STATUS"].flatMap { Int($0) }
try benchmark.publish(report)
