import CoreGraphics
import DeployCore
import Foundation
import ImageIO

/// Decodes screenshots and runs the detector, off the main thread, in one pixel buffer.
actor ScreenshotReader {
  struct Reading {
    let image: CGImage
    let detection: Detection
    let loadMs: Double
  }

  private static let mostPixels = 16_000_000  // a 5K screen fits
  private static let longestSide = 8192

  private var detector: Detector?
  private var frame = Frame(pixels: [], width: 0, height: 0)
  private var image: CGImage?
  private var loadMs = 0.0

  func read(_ file: URL) throws -> Reading {
    let granted = file.startAccessingSecurityScopedResource()
    defer { if granted { file.stopAccessingSecurityScopedResource() } }
    return try read(Data(contentsOf: file))
  }

  func read(_ content: Data) throws -> Reading {
    let began = Date()
    // The pixels are decoded only when the image is drawn, which is after the check of its size.
    guard let source = CGImageSourceCreateWithData(content as CFData, nil),
      let decoded = CGImageSourceCreateImageAtIndex(source, 0, nil)
    else { throw Failure("The file is damaged, or not an image. Open a PNG or JPEG screenshot.") }
    let (width, height) = (decoded.width, decoded.height)
    guard max(width, height) <= Self.longestSide, width * height <= Self.mostPixels else {
      throw Failure("\(width) × \(height) is past the limit of 16 megapixels and 8192 a side. Crop it.")
    }
    if frame.pixels.count < 4 * width * height { frame.pixels = [UInt8](repeating: 0, count: 4 * width * height) }
    (frame.width, frame.height, image) = (width, height, nil)
    try frame.pixels.withUnsafeMutableBytes { pixels in
      guard let space = CGColorSpace(name: CGColorSpace.sRGB),
        let canvas = CGContext(
          data: pixels.baseAddress, width: width, height: height, bitsPerComponent: 8, bytesPerRow: 4 * width,
          space: space, bitmapInfo: CGImageAlphaInfo.noneSkipLast.rawValue)
      else { throw Failure("Out of memory.") }
      let whole = CGRect(x: 0, y: 0, width: width, height: height)
      canvas.setFillColor(CGColor(gray: 1, alpha: 1))
      canvas.fill(whole)
      canvas.draw(decoded, in: whole)
    }
    image = decoded
    loadMs = Date().timeIntervalSince(began) * 1000
    return try readAgain()
  }

  func readAgain() throws -> Reading {
    guard let image else { throw Failure("Open a screenshot first.") }
    let ready =
      try detector ?? Detector(model: Data(contentsOf: bundled("selection.tflite")), engine: LiteRTEngine.self)
    detector = ready
    return Reading(image: image, detection: try ready.detect(frame), loadMs: loadMs)
  }
}

func bundled(_ name: String) throws -> URL {
  guard let file = Bundle.main.url(forResource: name, withExtension: nil) else {
    throw Failure("This build lacks \(name). Write the project with `deploytool app build ios`.")
  }
  return file
}
