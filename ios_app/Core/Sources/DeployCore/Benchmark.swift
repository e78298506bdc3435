import Foundation

// deploytool/runners/app_job.py defines the job and the report.

private let jobFormat = 1

private struct Versioned: Decodable {
  let format: Int
}

private struct Order: Decodable {
  struct Task: Decodable {
    let model: [Int]
    let inputs: [[Int]]
    let delegate: String
    let threads, warmup, runs: Int
    let outputs: Bool
  }

  let tasks: [Task]
  let data: String
  let keep: [String]
}

public struct Report: Encodable {
  public struct Outcome: Encodable {
    var error: String?
    var log = ""
    var startupMs: Double?
    var samplesMs: [Double] = []
  }

  var format = jobFormat
  public var error: String?
  var runtime = ""
  var tasks: [Outcome] = []
  var peakMemoryBytes: Int?
  public var thermalStatus: Int?
  public var batteryPercent: Double?

  public init(error: String? = nil) { self.error = error }
}

/// Runs one job file, and writes its answers beside it.
public final class Benchmark: @unchecked Sendable {
  private let job: URL
  private let engine: Engine.Type
  private let lock = NSLock()
  private var reported = false

  public init(job: URL, engine: Engine.Type) {
    self.job = job
    self.engine = engine
  }

  /// A failure becomes the report's error, or its task's.
  public func run() -> Report {
    do {
      let content = try Data(contentsOf: job)
      guard try JSONDecoder().decode(Versioned.self, from: content).format == jobFormat else {
        return Report(error: "the job is in another format")
      }
      let order = try JSONDecoder().decode(Order.self, from: content)
      try sweep(keeping: order.keep + [job.lastPathComponent])
      var report = Report()
      report.runtime = engine.version
      if !order.tasks.isEmpty {
        let data = try Mapped(job.deletingLastPathComponent().appendingPathComponent(order.data))
        report.tasks = try order.tasks.map { try attempt($0, data) }
      }
      report.peakMemoryBytes = peakMemoryBytes()
      return report
    } catch {
      return Report(error: error.localizedDescription)
    }
  }

  /// The first report stands. It appears whole, as the host takes it as soon as it exists.
  public func publish(_ report: Report) throws {
    lock.lock()
    defer { lock.unlock() }
    guard !reported else { return }
    reported = true
    let encoder = JSONEncoder()
    encoder.keyEncodingStrategy = .convertToSnakeCase
    try encoder.encode(report).write(to: answer("report"), options: .atomic)
  }

  private func answer(_ pathExtension: String) -> URL {
    job.deletingPathExtension().appendingPathExtension(pathExtension)
  }

  /// The host can put files here but not delete them.
  private func sweep(keeping kept: [String]) throws {
    let folder = job.deletingLastPathComponent()
    for file in try FileManager.default.contentsOfDirectory(at: folder, includingPropertiesForKeys: nil)
    where ["job", "data", "log", "outputs", "report"].contains(file.pathExtension)
      && !kept.contains(file.lastPathComponent)
    {
      try FileManager.default.removeItem(at: file)
    }
  }

  private func attempt(_ task: Order.Task, _ data: Mapped) throws -> Report.Outcome {
    var outcome = Report.Outcome()
    let log = try capturingStderr {
      do { outcome = try measure(task, data) } catch { outcome.error = error.localizedDescription }
    }
    outcome.log = log
    return outcome
  }

  /// Only on stderr does the runtime say why it failed, or what a delegate took.
  private func capturingStderr(_ work: () -> Void) throws -> String {
    let log = try emptyFile("log")
    let original = dup(STDERR_FILENO)
    dup2(log.fileDescriptor, STDERR_FILENO)
    work()
    dup2(original, STDERR_FILENO)
    close(original)
    try log.close()
    return String(decoding: try Data(contentsOf: answer("log")), as: UTF8.self)
  }

  private func emptyFile(_ pathExtension: String) throws -> FileHandle {
    try Data().write(to: answer(pathExtension))
    return try FileHandle(forWritingTo: answer(pathExtension))
  }

  private func measure(_ task: Order.Task, _ data: Mapped) throws -> Report.Outcome {
    var outcome = Report.Outcome()
    var model: Engine!
    outcome.startupMs = try milliseconds {
      model = try engine.init(model: Mapped(data, span: task.model), delegate: task.delegate, threads: task.threads)
    }
    try fill(model.inputs, from: task.inputs.map { try Mapped(data, span: $0) })
    for run in -task.warmup..<task.runs {
      let sample = try milliseconds(of: model.invoke)
      if run >= 0 { outcome.samplesMs.append(sample) }
    }
    if task.outputs {
      let file = try emptyFile("outputs")
      try withExtendedLifetime(model) {
        for tensor in model.outputs { try file.write(contentsOf: UnsafeRawBufferPointer(tensor.bytes)) }
      }
      try file.close()
    }
    return outcome
  }

  private func fill(_ tensors: [Tensor], from given: [Mapped]) throws {
    if given.isEmpty { return tensors.forEach(fillWithNoise) }
    let (wanted, sizes) = (tensors.map(\.bytes.count), given.map(\.bytes.count))
    guard wanted == sizes else { throw Failure("The model takes inputs of \(wanted) bytes, not \(sizes).") }
    for (tensor, source) in zip(tensors, given) { tensor.bytes.copyMemory(from: source.bytes) }
  }

  /// Some kernels skip all-zero input. Wide integers stay zero, as they may be indices.
  private func fillWithNoise(_ tensor: Tensor) {
    var state: UInt32 = 1
    func next() -> UInt8 {
      state = state &* 1_664_525 &+ 1_013_904_223
      return UInt8(state >> 24)
    }
    switch tensor.element {
    case .float32:
      let values = tensor.bytes.bindMemory(to: Float.self)
      for index in values.indices { values[index] = Float(next()) / 255 }
    case .int8, .uint8:
      for index in tensor.bytes.indices { tensor.bytes[index] = next() }
    case .other:
      tensor.bytes.initializeMemory(as: UInt8.self, repeating: 0)
    }
  }

  private func peakMemoryBytes() -> Int? {
    var usage = rusage()
    #if os(Linux)
      return getrusage(RUSAGE_SELF.rawValue, &usage) == 0 ? usage.ru_maxrss * 1024 : nil
    #else
      return getrusage(RUSAGE_SELF, &usage) == 0 ? usage.ru_maxrss : nil
    #endif
  }
}
