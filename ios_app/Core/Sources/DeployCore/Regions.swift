// From the mask to rectangles and pins. tests/vectors/regions.json holds this to the Python and Java versions.

let cell = 8
private let selected: UInt8 = 128  // of 255
private let sure: UInt8 = 200  // a rectangle needs one cell this sure
private let probes = 8  // points along an edge
private let reach = 12  // pixels that an edge may move
private let tolerance: Int16 = 10  // levels by which a pixel may differ from the fill in each channel

func cells(_ pixels: Int) -> Int { (pixels + cell - 1) / cell }

/// A screenshot: four bytes a pixel, red, green, blue and one that is ignored, row by row.
public struct Frame {
  public var pixels: [UInt8]
  public var width, height: Int

  public init(pixels: [UInt8], width: Int, height: Int) {
    self.pixels = pixels
    self.width = width
    self.height = height
  }
}

private typealias Colour = SIMD3<Int16>

extension Frame {
  /// `mask` is probability x 255 per cell, row by row. Nil if nothing is selected.
  public func selection(mask: [UInt8]) -> Selection? {
    let fitted = bands(mask).map(fit)
    let kept = fitted.filter { one in
      min(one.box.width, one.box.height) > cell / 4 && !fitted.contains { holds($0.box, one.box) }
    }
    guard let highest = kept.map(\.box.top).min(), let lowest = kept.map(\.box.bottom).max(),
      let first = kept.filter({ $0.box.top < highest + cell }).min(by: { $0.box.left < $1.box.left }),
      let last = kept.filter({ $0.box.bottom > lowest - cell }).min(by: { $0.box.right > $1.box.right })
    else { return nil }
    // A band's lines may differ by a cell, so each pin is snapped again, on the outermost rows alone.
    let startX = snap(upright: true, first.fill, first.box.left, -1, along: (first.box.top, first.box.top + cell))
    let endX = snap(upright: true, last.fill, last.box.right, 1, along: (last.box.bottom - cell, last.box.bottom))
    return Selection(
      boxes: kept.map(\.box), start: Point(startX, first.box.top), end: Point(endX, last.box.bottom),
      screen: Point(width, height))
  }

  /// Runs of cells, stacked while both ends stay within a cell of the top run's.
  private func bands(_ mask: [UInt8]) -> [Box] {
    let columns = cells(width)
    var bands: [(box: Box, sure: Bool)] = []
    var above: [Int] = []
    for row in 0..<cells(height) {
      let runs = mask[row * columns..<(row + 1) * columns].split { $0 < selected }
      above = runs.map { [above] run in
        let (start, stop) = (run.startIndex - row * columns, run.endIndex - row * columns)
        let match = above.first { abs(bands[$0].box.left - start) <= 1 && abs(bands[$0].box.right - stop) <= 1 }
        let index = match ?? bands.count
        if match == nil { bands.append((Box(start, row, stop, row), false)) }
        bands[index].box.bottom = row + 1
        if run.contains(where: { $0 >= sure }) { bands[index].sure = true }
        return index
      }
    }
    return bands.filter(\.sure).map(\.box)
  }

  private func fit(_ band: Box) -> (box: Box, fill: Colour) {
    let rough = Box(band.left * cell, band.top * cell, min(band.right * cell, width), min(band.bottom * cell, height))
    let fill = commonestColour(in: rough)
    let top = snap(upright: false, fill, rough.top, -1, along: (rough.left, rough.right))
    let bottom = snap(upright: false, fill, rough.bottom, 1, along: (rough.left, rough.right))
    let left = snap(upright: true, fill, rough.left, -1, along: (top, bottom))
    let right = snap(upright: true, fill, rough.right, 1, along: (top, bottom))
    return (Box(left, top, right, bottom), fill)
  }

  private func colour(_ x: Int, _ y: Int) -> Colour {
    let at = 4 * (y * width + x)
    return Colour(Int16(pixels[at]), Int16(pixels[at + 1]), Int16(pixels[at + 2]))
  }

  /// The middles of equal parts of a span.
  private func spread(_ start: Int, _ stop: Int) -> [Int] {
    let length = max(stop - start, 0)
    return (0..<probes).map { (probe: Int) -> Int in start + length * (2 * probe + 1) / (2 * probes) }
  }

  /// On a grid of probes; of equals, the first, row by row.
  private func commonestColour(in box: Box) -> Colour {
    let colours = spread(box.top, box.bottom).flatMap { y in spread(box.left, box.right).map { x in colour(x, y) } }
    let counts = Dictionary(colours.map { ($0, 1) }, uniquingKeysWith: +)
    return colours.min { counts[$0]! > counts[$1]! }!
  }

  /// Moves an edge to where the fill ends, or leaves it if the fill ends nowhere near.
  private func snap(upright: Bool, _ fill: Colour, _ edge: Int, _ outward: Int, along span: (Int, Int)) -> Int {
    let (lines, length) = upright ? (width, height) : (height, width)
    let places = spread(span.0, span.1).map { max(0, min($0, length - 1)) }
    func filled(_ line: Int) -> Int {
      guard (0..<lines).contains(line) else { return 0 }
      return places.filter { place in
        let error = (upright ? colour(line, place) : colour(place, line)) &- fill
        return error.max() <= tolerance && error.min() >= -tolerance
      }.count
    }
    var best = (edge: edge, score: 0)
    var before = filled(edge - reach - 1)
    for offset in -reach...reach {
      let after = filled(edge + offset)
      let (inner, outer) = outward > 0 ? (before, after) : (after, before)
      let distance: Int = max(abs(offset) - cell / 2, 0)
      let score = 4 * inner - 8 * outer - 2 * distance
      if score > best.score { best = (edge + offset, score) }
      before = after
    }
    return best.edge
  }

  /// Whether a larger box holds another, give or take half a cell.
  private func holds(_ outer: Box, _ inner: Box) -> Bool {
    let across = max(outer.left - inner.left, inner.right - outer.right)
    let down = max(outer.top - inner.top, inner.bottom - outer.bottom)
    return max(across, down) <= cell / 2 && inner.width * inner.height < outer.width * outer.height
  }
}
