import Foundation

/// A failure whose text is fit to show.
public struct Failure: Error, LocalizedError, Equatable {
  public let errorDescription: String?

  public init(_ reason: String) { errorDescription = reason }
}

/// Part of a mapped file. Holding it keeps the file mapped.
public struct Mapped {
  private let file: NSData
  public let bytes: UnsafeRawBufferPointer

  public init(_ url: URL) throws {
    self.init(try NSData(contentsOf: url, options: .alwaysMapped))
  }

  init(_ file: NSData) {
    self.file = file
    bytes = UnsafeRawBufferPointer(start: file.length > 0 ? file.bytes : nil, count: file.length)
  }

  init(_ whole: Mapped, span: [Int]) throws {
    guard span.count == 2, span.min()! >= 0, span[1] <= whole.bytes.count - span[0] else {
      throw Failure("The data file is cut short.")
    }
    file = whole.file
    bytes = UnsafeRawBufferPointer(rebasing: whole.bytes[span[0]..<span[0] + span[1]])
  }
}

/// A view of the runtime's own memory, valid until the next run.
public struct Tensor {
  public enum Element { case float32, uint8, int8, other }

  public let element: Element
  public let shape: [Int]
  public let bytes: UnsafeMutableRawBufferPointer
  public let scale: Float
  public let zeroPoint: Int

  public init(element: Element, shape: [Int], bytes: UnsafeMutableRawBufferPointer, scale: Float, zeroPoint: Int) {
    self.element = element
    self.shape = shape
    self.bytes = bytes
    self.scale = scale
    self.zeroPoint = zeroPoint
  }
}

/// One model, loaded and ready to run. The app's LiteRTEngine is the real one.
public protocol Engine: AnyObject {
  static var version: String { get }
  init(model: Mapped, delegate: String, threads: Int) throws
  var inputs: [Tensor] { get }
  var outputs: [Tensor] { get }
  func invoke() throws
}

func milliseconds(of work: () throws -> Void) rethrows -> Double {
  let began = DispatchTime.now().uptimeNanoseconds
  try work()
  return Double(DispatchTime.now().uptimeNanoseconds - began) / 1e6
}
