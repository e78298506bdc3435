// The iOS screens' part, on a desktop.
// `app JOB` runs a job; `app MODEL (RGBA_FILE WIDTH HEIGHT)...` is as DetectMain.java.
import DeployCore
import Foundation

let arguments = Array(CommandLine.arguments.dropFirst())
let first = URL(fileURLWithPath: arguments[0])
if arguments.count == 1 {
  let benchmark = Benchmark(job: first, engine: LiteRTEngine.self)
  var report = benchmark.run()
  report.thermalStatus = ProcessInfo.processInfo.environment["THERMAL_STATUS"].flatMap { Int($0) }
  try benchmark.publish(report)
} else {
  let detector = try Detector(model: Data(contentsOf: first), engine: LiteRTEngine.self)
  for index in stride(from: 1, to: arguments.count, by: 3) {
    let file = URL(fileURLWithPath: arguments[index])
    let pixels = try [UInt8](Data(contentsOf: file))
    let found = try detector.detect(
      Frame(pixels: pixels, width: Int(arguments[index + 1])!, height: Int(arguments[index + 2])!))
    try Data(found.mask).write(to: file.appendingPathExtension("mask"))
    let pins = found.selection.map { [[$0.start.x, $0.start.y, $0.end.x, $0.end.y]] } ?? []
    print(pins + (found.selection?.boxes ?? []).map { [$0.left, $0.top, $0.width, $0.height] })
    let times = String(format: "%.2f %.2f %.2f ms\n", found.prepareMs, found.networkMs, found.regionsMs)
    FileHandle.standardError.write(Data(times.utf8))
  }
}
