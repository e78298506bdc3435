import XCTest

@testable import DeployCore

/// The answers that Python and Java must give too.
final class VectorsTests: XCTestCase {
  private func cases<Case: Decodable>(_ name: String) throws -> [Case] {
    let checkout = (0..<5).reduce(URL(fileURLWithPath: #filePath)) { url, _ in url.deletingLastPathComponent() }
    let content = try Data(contentsOf: checkout.appendingPathComponent("tests/vectors/\(name).json"))
    let cases = try JSONDecoder().decode([Case].self, from: content)
    XCTAssertFalse(cases.isEmpty)
    return cases
  }

  private func box(_ rect: [Int]) -> Box { Box(rect[0], rect[1], rect[0] + rect[2], rect[1] + rect[3]) }
  private func point(_ pair: [Int]) -> DeployCore.Point { .init(pair[0], pair[1]) }

  func testMasksBecomeRectanglesAndPins() throws {
    struct Case: Decodable {
      let name: String
      let width, height: Int
      let paint, rects: [[Int]]
      let mask: [UInt8]
      let start, end: [Int]?
    }
    for vector: Case in try cases("regions") {
      let (width, height) = (vector.width, vector.height)
      var frame = Frame(pixels: [UInt8](repeating: 0, count: 4 * width * height), width: width, height: height)
      for paint in vector.paint {
        let area = box(paint)
        for y in stride(from: max(area.top, 0), to: min(area.bottom, height), by: 1) {
          for x in stride(from: max(area.left, 0), to: min(area.right, width), by: 1) {
            for channel in 0..<3 { frame.pixels[4 * (y * width + x) + channel] = UInt8(paint[4 + channel]) }
          }
        }
      }
      let found = frame.selection(mask: vector.mask)
      XCTAssertEqual(found?.boxes ?? [], vector.rects.map(box), vector.name)
      XCTAssertEqual(found?.start, vector.start.map(point), vector.name)
      XCTAssertEqual(found?.end, vector.end.map(point), vector.name)
    }
  }

  func testPinsBecomeMouseDrags() throws {
    struct Case: Decodable {
      let name, pin: String
      let screen, start, end, to, mouse: [Int]
      let rects, moved: [[Int]]
    }
    for vector: Case in try cases("drags") {
      let pin: Selection.Pin = vector.pin == "end" ? .end : .start
      let moved = Selection(
        boxes: vector.rects.map(box), start: point(vector.start), end: point(vector.end), screen: point(vector.screen)
      ).moving(pin, to: point(vector.to))
      let (from, to) = moved.mouseDrag(after: pin)
      XCTAssertEqual(moved.boxes, vector.moved.map(box), vector.name)
      XCTAssertEqual([from.x, from.y, to.x, to.y], vector.mouse, vector.name)
    }
  }
}
