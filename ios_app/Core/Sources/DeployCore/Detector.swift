import Foundation

/// One frame's answer, and the time of each stage.
public struct Detection: Sendable {
  /// Nil if nothing is selected.
  public var selection: Selection?
  /// Probability x 255 per 8 x 8 cell, row by row.
  public var mask: [UInt8]
  public var prepareMs = 0.0, networkMs = 0.0, regionsMs = 0.0
}

/// Finds the selection in frame after frame, writing pixels straight into the runtime's memory. One thread may use
/// it at a time, and that should not be the main thread.
public final class Detector {
  /// Tiles start on multiples of this, so that each sees the cells as the whole screen would.
  private static let grid = 64

  private let model: Data
  private let modelSize: Point
  private var engine: Engine
  private var tile: Point
  private var fitted: Point

  /// `model` is a .tflite file that maps 1 x height x width x 3 bytes to a probability per cell.
  public init(model: Data, engine type: Engine.Type) throws {
    self.model = model
    engine = try Self.load(model, type)
    guard let input = engine.inputs.first, input.element == .uint8, input.shape.count == 4, input.shape[3] == 3,
      let output = engine.outputs.first, output.element != .other,
      output.shape == [1, cells(input.shape[1]), cells(input.shape[2]), 1]
    else { throw Failure("The model is not a selection network.") }
    modelSize = Point(input.shape[2], input.shape[1])
    (tile, fitted) = (modelSize, modelSize)
  }

  private static func load(_ model: Data, _ type: Engine.Type) throws -> Engine {
    let copy = model.withUnsafeBytes { NSData(bytes: $0.baseAddress, length: $0.count) }
    return try type.init(model: Mapped(copy), delegate: "cpu", threads: 1)
  }

  public func detect(_ frame: Frame) throws -> Detection {
    guard frame.width > 0, frame.height > 0, frame.pixels.count >= 4 * frame.width * frame.height else {
      throw Failure("\(frame.pixels.count) bytes are not a frame of \(frame.width) x \(frame.height).")
    }
    var mask = [UInt8](repeating: 0, count: cells(frame.width) * cells(frame.height))
    var networkMs = 0.0
    let maskMs = try milliseconds {
      try fit(Point(Sizes.padded(frame.width, to: Sizes.side), Sizes.padded(frame.height, to: Sizes.side)))
      for rows in tiles(frame.height, tile.y) {
        for columns in tiles(frame.width, tile.x) {
          let corner = Point(columns.start, rows.start)
          fillInput(frame, at: corner)
          networkMs += try milliseconds(of: engine.invoke)
          readOutput(into: &mask, frame, at: corner, from: Point(columns.firstCell, rows.firstCell))
        }
      }
    }
    var selection: Selection?
    let regionsMs = milliseconds { selection = frame.selection(mask: mask) }
    return Detection(
      selection: selection, mask: mask, prepareMs: maskMs - networkMs, networkMs: networkMs, regionsMs: regionsMs)
  }

  private func fit(_ size: Point) throws {
    guard size != fitted else { return }
    if let resized = Sizes.resized(model, from: modelSize, to: size) {
      engine = try Self.load(resized, type(of: engine))
      tile = size
    }
    fitted = size
  }

  /// A model of one fixed size runs on tiles, which overlap and meet in the middle of the overlap.
  private func tiles(_ length: Int, _ tile: Int) -> [(start: Int, firstCell: Int)] {
    let step = max(tile * 2 / 3 / Self.grid * Self.grid, cell)
    let skipped = max(tile - step, 0) / 2 / cell
    return stride(from: 0, to: max(length - tile, 0) + step, by: step).map { ($0, $0 == 0 ? 0 : skipped) }
  }

  private func fillInput(_ frame: Frame, at corner: Point) {
    let input = engine.inputs[0].bytes
    let (rows, columns) = (min(tile.y, frame.height - corner.y), min(tile.x, frame.width - corner.x))
    if rows < tile.y || columns < tile.x { input.initializeMemory(as: UInt8.self, repeating: 0) }
    frame.pixels.withUnsafeBufferPointer { pixels in
      for y in 0..<rows {
        let from = pixels.baseAddress! + 4 * ((corner.y + y) * frame.width + corner.x)
        let to = input.baseAddress!.assumingMemoryBound(to: UInt8.self) + 3 * y * tile.x
        for x in 0..<columns {
          to[3 &* x] = from[4 &* x]
          to[3 &* x &+ 1] = from[4 &* x &+ 1]
          to[3 &* x &+ 2] = from[4 &* x &+ 2]
        }
      }
    }
  }

  private func readOutput(into mask: inout [UInt8], _ frame: Frame, at corner: Point, from first: Point) {
    let output = engine.outputs[0]
    for y in stride(from: first.y, to: cells(min(tile.y, frame.height - corner.y)), by: 1) {
      let row = (corner.y / cell + y) * cells(frame.width) + corner.x / cell
      for x in stride(from: first.x, to: cells(min(tile.x, frame.width - corner.x)), by: 1) {
        let level = output.value(at: y * cells(tile.x) + x) * 255 + 0.5
        mask[row + x] = level > 0 ? UInt8(min(level, 255)) : 0
      }
    }
  }
}

extension Tensor {
  fileprivate func value(at index: Int) -> Float {
    if element == .float32 { return bytes.load(fromByteOffset: 4 * index, as: Float.self) }
    let stored = element == .int8 ? Int(Int8(bitPattern: bytes[index])) : Int(bytes[index])
    return Float(stored - zeroPoint) * scale
  }
}
