import Foundation

/// Fits the shipped network to a screen size by rewriting the few lists of integers in it that depend on the size.
enum Sizes {
  static let side = 4  // of the reduced squares: a screen is padded to a multiple of this
  private static let multiple = 16  // of those squares, which the network pads to by itself

  static func padded(_ length: Int, to multiple: Int) -> Int { (length + multiple - 1) / multiple * multiple }

  /// The same lists as in deploytool/selection/sizes.py.
  private static func lists(_ size: Point) -> [Data] {
    let (rows, columns) = (size.y / side, size.x / side)
    let (below, right) = (padded(rows, to: multiple) - rows, padded(columns, to: multiple) - columns)
    func bytes(_ numbers: Int...) -> Data { numbers.map { Int32($0).littleEndian }.withUnsafeBytes { Data($0) } }
    return [
      bytes(1, size.y, size.x, 3),
      bytes(1, rows, side, 3 * size.x),
      bytes(1, columns, side, 3 * rows),
      bytes(1, 6 * columns, rows),
      bytes(0, 0, 0, 6 * right, 0, below),
      bytes(1, rows + below, columns + right, 6),
      bytes(0, (rows + 1) / 2, (columns + 1) / 2, 1),
    ]
  }

  /// Nil if the file is not such a network.
  static func resized(_ model: Data, from old: Point, to new: Point) -> Data? {
    var result = model
    for (before, after) in zip(lists(old), lists(new)) {
      var found = model.range(of: before)
      if found == nil { return nil }
      while let place = found {
        result.replaceSubrange(place, with: after)
        found = model.range(of: before, in: place.upperBound..<model.endIndex)
      }
    }
    return result
  }
}
