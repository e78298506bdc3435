/// A place in the screenshot's pixels, which are the desktop's coordinates.
public struct Point: Equatable, Sendable {
  public var x, y: Int

  public init(_ x: Int, _ y: Int) { (self.x, self.y) = (x, y) }
}

/// A rectangle whose right and bottom edges lie just outside it.
public struct Box: Equatable, Sendable {
  public var left, top, right, bottom: Int
  public var width: Int { right - left }
  public var height: Int { bottom - top }

  public init(_ left: Int, _ top: Int, _ right: Int, _ bottom: Int) {
    (self.left, self.top, self.right, self.bottom) = (left, top, right, bottom)
  }
}

/// What is selected, and what moving a pin makes of it. tests/vectors/drags.json holds it to the Java version.
public struct Selection: Equatable, Sendable {
  public enum Pin: Sendable { case start, end }

  private static let shortestLine = 10
  private static let tallestLine = 48  // a taller rectangle holds several lines
  private static let usualLine = 20

  /// In reading order.
  public private(set) var boxes: [Box]
  /// The top left of the first line, and the bottom right of the last.
  public private(set) var start, end: Point
  /// The height of a line.
  public let line: Int
  public var bounds: Box { Box(left, start.y, right, end.y) }

  private let block: Bool  // such as a range of cells, whose corners the pins hold
  private let screen: Point
  private var left, right: Int

  init(boxes: [Box], start: Point, end: Point, screen: Point) {
    let pinned = boxes.filter { $0.top == start.y || $0.bottom == end.y }  // the others may be slivers
    let shortest = max(pinned.map(\.height).min() ?? .max, Self.shortestLine)
    (self.boxes, self.start, self.end, self.screen) = (boxes, start, end, screen)
    line = shortest > Self.tallestLine ? Self.usualLine : shortest
    block = shortest > Self.tallestLine && boxes.count == 1
    left = boxes.map(\.left).reduce(start.x, min)
    right = boxes.map(\.right).reduce(end.x, max)
  }

  public subscript(pin: Pin) -> Point { pin == .start ? start : end }

  /// A preview of what the desktop will select once a pin is at `target`. The pin moves by whole lines, and stops at
  /// the screen's edge and at the other pin.
  public func moving(_ pin: Pin, to target: Point) -> Selection {
    var moved = self
    let distance = target.y - self[pin].y
    let lines = (abs(distance) + line / 2) / line
    let y = self[pin].y + distance.signum() * lines * line
    if pin == .end {
      let bottom = max(start.y + line, min(y, screen.y))
      moved.end = Point(max(isOneBox(start.y, bottom) ? start.x + 1 : 0, min(target.x, screen.x)), bottom)
    } else {
      let top = min(end.y - line, max(y, 0))
      moved.start = Point(min(isOneBox(top, end.y) ? end.x - 1 : screen.x, max(target.x, 0)), top)
    }
    moved.reflow()
    return moved
  }

  /// The mouse drag that makes the desktop select this: from the pin that stayed to the one that moved.
  public func mouseDrag(after pin: Pin) -> (from: Point, to: Point) {
    let first = Point(min(start.x + 1, screen.x - 1), start.y + line / 2)
    let last = Point(max(end.x - 1, 0), end.y - line / 2)
    return pin == .end ? (first, last) : (last, first)
  }

  private mutating func reflow() {
    left = min(left, start.x, end.x)
    right = max(right, start.x, end.x)
    if isOneBox(start.y, end.y) {
      boxes = [Box(start.x, start.y, end.x, end.y)]
      return
    }
    let middle = Box(left, start.y + line, right, end.y - line)
    boxes = [Box(start.x, start.y, right, start.y + line), middle, Box(left, end.y - line, end.x, end.y)]
      .filter { $0.height > 0 }
  }

  private func isOneBox(_ top: Int, _ bottom: Int) -> Bool { block || 2 * (bottom - top) < 3 * line }
}
