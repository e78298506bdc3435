import XCTest

@testable import DeployCore

/// What needs no runtime. `pytest tests/apps` runs whole jobs on the real one.
final class BenchmarkTests: XCTestCase {
  private final class NoEngine: Engine {
    static let version = "0"
    let inputs: [Tensor] = [], outputs: [Tensor] = []

    init(model: Mapped, delegate: String, threads: Int) throws { throw Failure("\(model.bytes.count) bytes") }
    func invoke() {}
  }

  private let folder = FileManager.default.temporaryDirectory.appendingPathComponent(UUID().uuidString)

  override func setUpWithError() throws {
    try FileManager.default.createDirectory(at: folder, withIntermediateDirectories: true)
  }

  override func tearDownWithError() throws { try FileManager.default.removeItem(at: folder) }

  @discardableResult
  private func write(_ name: String, _ text: String) throws -> URL {
    try Data(text.utf8).write(to: folder.appendingPathComponent(name))
    return folder.appendingPathComponent(name)
  }

  private func benchmark(_ job: String) throws -> Benchmark {
    Benchmark(job: try write("a.job", job), engine: NoEngine.self)
  }

  func testAJobThatCannotBeReadIsReported() throws {
    XCTAssertNotNil(try benchmark("{").run().error)
    XCTAssertEqual(try benchmark(#"{"format": 2}"#).run().error, "the job is in another format")
  }

  func testATaskReadsOnlyInsideTheData() throws {
    try write("a.data", "0123456789")
    let rest = #""inputs": [], "delegate": "cpu", "threads": 1, "warmup": 0, "runs": 1, "outputs": false"#
    let tasks = ["[4, 6]", "[4, 7]", "[-1, 2]"].map { #"{"model": \#($0), \#(rest)}"# }.joined(separator: ",")
    let report = try benchmark(#"{"format": 1, "data": "a.data", "keep": ["a.data"], "tasks": [\#(tasks)]}"#).run()
    XCTAssertEqual(report.tasks.map(\.error), ["6 bytes", "The data file is cut short.", "The data file is cut short."])
  }

  func testOnlyEarlierJobsFilesAreSweptAway() throws {
    for name in ["kept.data", "old.data", "old.report", "system.db"] { try write(name, "") }
    XCTAssertNil(try benchmark(#"{"format": 1, "data": "", "keep": ["kept.data"], "tasks": []}"#).run().error)
    let left = try FileManager.default.contentsOfDirectory(atPath: folder.path)
    XCTAssertEqual(left.sorted(), ["a.job", "kept.data", "system.db"])
  }

  func testTheFirstReportStands() throws {
    let job = try benchmark("{}")
    try job.publish(Report(error: "interrupted"))
    try job.publish(Report())
    let report = try String(contentsOf: folder.appendingPathComponent("a.report"), encoding: .utf8)
    XCTAssertTrue(report.contains("interrupted"))
  }
}
