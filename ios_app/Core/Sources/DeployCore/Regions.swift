// From the mask to rectangles and pins. tests/vectors/regions.json holds this to the Python and Java versions.

let cell = 8
private let possible: UInt8 = 12  // of 255
private let selected: UInt8 = 128
private let sure: UInt8 = 220
private let certain: UInt8 = 250
private let signsNeeded = 4  // of six: a sharp edge on each side, being large, and a certain cell
private let large = 60  // cells
private let sharp = 8  // an edge's score
private let shown = 5  // of a cell's 16 probes
private let near = 72  // pixels above or below the selection
private let probes = 8  // points along an edge
private let reach = 12  // pixels that an edge may move
private let sweep = 64  // pixels that a pin may move outward
private let veto = 5  // votes that a column loses outside the possible cells
private let share = 12  // of a piece's 64 probes, that give it the selection's colour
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
private typealias Edge = (at: Int, score: Int)

/// A band of cells, fitted to the pixels.
private struct Piece {
  let box: Box
  let fill: Colour
  let sure: Bool
  let merit: Int  // 0 if the piece is too doubtful to stand alone
}

private func isClose(_ one: Colour, _ other: Colour) -> Bool {
  let error = one &- other
  return error.max() <= tolerance && error.min() >= -tolerance
}

extension Frame {
  /// `mask` is probability x 255 per cell, row by row. Nil if nothing is selected.
  public func selection(mask: [UInt8]) -> Selection? {
    let fitted = members(mask)
    let kept = fitted.filter { one in
      min(one.box.width, one.box.height) > cell / 4 && !fitted.contains { holds($0.box, one.box) }
    }
    guard let highest = kept.map(\.box.top).min(), let lowest = kept.map(\.box.bottom).max(),
      let first = kept.filter({ $0.box.top < highest + cell }).min(by: { $0.box.left < $1.box.left }),
      let last = kept.filter({ $0.box.bottom > lowest - cell }).min(by: { $0.box.right > $1.box.right })
    else { return nil }
    // A band's lines may differ, so only its outer rows count.
    let startX = end(mask, first.fill, top: first.box.top, from: first.box.right, past: first.box.left)
    let endX = end(mask, last.fill, top: last.box.bottom - cell, from: last.box.left, past: last.box.right)
    return Selection(
      boxes: kept.map(\.box), start: Point(startX, first.box.top), end: Point(endX, last.box.bottom),
      screen: Point(width, height))
  }

  /// Where the selection ends in a cell's rows. Each column votes by its fill and by the mask.
  private func end(_ mask: [UInt8], _ fill: Colour, top: Int, from: Int, past: Int) -> Int {
    let step = past > from ? 1 : -1
    let row: Int = min(max(top + cell / 2, 0) / cell, cells(height) - 1) * cells(width)
    var best: Edge = (past, 0)
    var sum = 0
    for edge in stride(from: from, to: max(0, min(past + step * sweep, width)), by: step) {
      let x = min(edge, edge + step)
      let left: UInt8 = mask[row + max(x - cell / 2, 0) / cell]
      let right: UInt8 = mask[row + min(x + cell / 2, width - 1) / cell]
      sum -= max(left, right) < possible ? 3 + veto : 3
      for y in max(top, 0)..<min(top + cell, height) where isClose(colour(x, y), fill) { sum += 2 }
      if sum > best.score { best = (edge + step, sum) }
    }
    return best.at
  }

  /// A screen has one selection. Its most convincing piece gives the colour, by which the others are judged.
  private func members(_ mask: [UInt8]) -> [Piece] {
    guard let best = pieces(mask).min(by: { $0.merit > $1.merit }), best.merit > 0 else { return [] }
    let all = pieces(completed(mask, best.fill), preferring: best.fill)
    var members: [Piece] = []
    while true {
      let highest = members.map(\.box.top).reduce(best.box.top, min)
      let lowest = members.map(\.box.bottom).reduce(best.box.bottom, max)
      let grown = all.filter { piece in
        let same = isClose(piece.fill, best.fill)
        let distance = max(piece.box.top - lowest, highest - piece.box.bottom)
        return same ? piece.sure || distance <= near : piece.merit > 0 && distance <= near
      }
      if grown.count == members.count { return members }
      members = grown
    }
  }

  /// Also selects the cells that are possible and show the colour: short first and last lines, mostly.
  private func completed(_ mask: [UInt8], _ fill: Colour) -> [UInt8] {
    let columns = cells(width)
    var completed = mask
    for index in 0..<columns * cells(height) where (possible..<selected).contains(mask[index]) {
      let (top, left) = (index / columns * cell, index % columns * cell)
      var count = 0
      for y in stride(from: top + 1, to: top + cell, by: 2) {
        for x in stride(from: left + 1, to: left + cell, by: 2) {
          if isClose(colour(min(x, width - 1), min(y, height - 1)), fill) { count += 1 }
        }
      }
      if count >= shown { completed[index] = selected }
    }
    return completed
  }

  /// Runs of cells, stacked while both ends stay within a cell of the top run's.
  private func pieces(_ mask: [UInt8], preferring known: Colour? = nil) -> [Piece] {
    let columns = cells(width)
    var bands: [Box] = []
    var above: [Int] = []
    for row in 0..<cells(height) {
      let runs = mask[row * columns..<(row + 1) * columns].split { $0 < selected }
      above = runs.map { [above] run in
        let (start, stop) = (run.startIndex - row * columns, run.endIndex - row * columns)
        let match = above.first { abs(bands[$0].left - start) <= 1 && abs(bands[$0].right - stop) <= 1 }
        let index = match ?? bands.count
        if match == nil { bands.append(Box(start, row, stop, row)) }
        bands[index].bottom = row + 1
        return index
      }
    }
    return bands.map { fit($0, mask, known) }
  }

  private func fit(_ band: Box, _ mask: [UInt8], _ known: Colour?) -> Piece {
    let rough = Box(band.left * cell, band.top * cell, min(band.right * cell, width), min(band.bottom * cell, height))
    let fill = fillColour(in: rough, known)
    let top = snap(upright: false, fill, rough.top, -1, along: (rough.left, rough.right))
    let bottom = snap(upright: false, fill, rough.bottom, 1, along: (rough.left, rough.right))
    let left = snap(upright: true, fill, rough.left, -1, along: (top.at, bottom.at))
    let right = snap(upright: true, fill, rough.right, 1, along: (top.at, bottom.at))
    let columns = cells(width)
    let values = (band.top..<band.bottom).flatMap { (row: Int) -> ArraySlice<UInt8> in
      mask[row * columns + band.left..<row * columns + band.right]
    }
    let (size, peak) = (values.count, values.max()!)
    let sharpEdges = [left, top, right, bottom].map { $0.score >= sharp }
    let signs = (sharpEdges + [size >= large, peak >= certain]).filter { $0 }.count
    let mean: Int = values.reduce(0) { $0 + Int($1) } / size
    let merit: Int = signs * max(mean - Int(selected), 1) * (Int.bitWidth - size.leadingZeroBitCount)
    return Piece(
      box: Box(left.at, top.at, right.at, bottom.at), fill: fill, sure: peak >= sure,
      merit: peak >= sure && signs >= signsNeeded ? merit : 0)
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

  /// The known colour, if enough probes show it. Else, of every fifth, the first that most are close to.
  private func fillColour(in box: Box, _ known: Colour?) -> Colour {
    let colours = spread(box.top, box.bottom).flatMap { y in spread(box.left, box.right).map { x in colour(x, y) } }
    if let known, colours.filter({ isClose($0, known) }).count >= share { return known }
    // Probes above and below vote against, as a short word's cells may be mostly paper.
    let rows: [Int] = [max(box.top - cell / 2 - 1, 0), min(box.bottom + cell / 2, height - 1)]
    let beside = rows.flatMap { y in spread(box.left, box.right).map { x in colour(x, y) } }
    let candidates = stride(from: 0, to: colours.count, by: 5).map { (index: Int) -> (colour: Colour, count: Int) in
      let alike = { (other: Colour) -> Bool in isClose(other, colours[index]) }
      return (colours[index], colours.filter(alike).count - 2 * beside.filter(alike).count)
    }
    return candidates.min { $0.count > $1.count }!.colour
  }

  /// Moves an edge to where the fill ends, or leaves it if the fill ends nowhere near.
  private func snap(upright: Bool, _ fill: Colour, _ edge: Int, _ outward: Int, along span: (Int, Int)) -> Edge {
    let (lines, length) = upright ? (width, height) : (height, width)
    let places = spread(span.0, span.1).map { max(0, min($0, length - 1)) }
    func filled(_ line: Int) -> Int {
      guard (0..<lines).contains(line) else { return 0 }
      return places.filter { isClose(upright ? colour(line, $0) : colour($0, line), fill) }.count
    }
    var best: Edge = (edge, 0)
    var before = filled(edge - reach - 1)
    for offset in -reach...reach {
      let after = filled(edge + offset)
      let (inner, outer) = outward > 0 ? (before, after) : (after, before)
      let distance: Int = max(abs(offset) - cell / 2, 0)
      let score = 4 * inner - 8 * outer - 2 * distance
      if score > best.score { best = (edge + offset, score) }
      before = after
    }
    return best
  }

  /// Whether a larger box holds another, give or take half a cell.
  private func holds(_ outer: Box, _ inner: Box) -> Bool {
    let across = max(outer.left - inner.left, inner.right - outer.right)
    let down = max(outer.top - inner.top, inner.bottom - outer.bottom)
    return max(across, down) <= cell / 2 && inner.width * inner.height < outer.width * outer.height
  }
}
