import DeployCore
import PhotosUI
import SwiftUI
import UniformTypeIdentifiers

/// Shows the selection in a screenshot: the bundled one, one that the user opens, or one that another app sends.
@MainActor
struct SelectionScreen: View {
  @State private var reader = ScreenshotReader()
  @State private var reading: ScreenshotReader.Reading?
  @State private var readings = 0
  @State private var requests = 0
  @State private var status = ""
  @State private var times = ""
  @State private var photo: PhotosPickerItem?
  @State private var importing = false

  var body: some View {
    VStack(spacing: 8) {
      SelectionCanvas(reading: reading, number: readings, onDrawn: showTimes, onDrag: send)
      Group {
        Text(verbatim: status).lineLimit(2, reservesSpace: true)
        Text(verbatim: times).font(.caption).foregroundColor(.secondary).lineLimit(2, reservesSpace: true)
      }
      .multilineTextAlignment(.center)
      .padding(.horizontal)
      HStack {
        PhotosPicker("Photos", selection: $photo, matching: .images, preferredItemEncoding: .current)
        Button("Files") { importing = true }
        Button("Sample") { showSample() }
        Button("Run again") { show { try await $0.readAgain() } }
      }
      .buttonStyle(.bordered)
      .padding(.bottom, 8)
    }
    .onAppear { if requests == 0 { showSample() } }
    .onOpenURL { file in show { try await $0.read(file) } }
    .fileImporter(isPresented: $importing, allowedContentTypes: [.image]) { choice in
      show { try await $0.read(choice.get()) }
    }
    .onChange(of: photo) { item in
      guard let item else { return }
      show { try await $0.read(item.loadTransferable(type: Data.self) ?? Data()) }
    }
  }

  private func showSample() {
    show { try await $0.read(bundled("sample.png")) }
  }

  /// Of requests that overlap, only the last is shown.
  private func show(_ work: @escaping (ScreenshotReader) async throws -> ScreenshotReader.Reading) {
    requests += 1
    let request = requests
    status = "Looking for the selection…"
    Task {
      do {
        let result = try await work(reader)
        guard request == requests else { return }
        reading = result
        readings += 1
        let found = result.detection.selection != nil
        status = found ? "Drag a pin. Pinch to zoom." : "Nothing is selected in this screenshot."
      } catch {
        status = "Failed: \(error.localizedDescription)"
      }
    }
  }

  private func showTimes(drawMs: Double) {
    guard let reading else { return }
    let stages = reading.detection
    times = String(
      format: "Load %.0f ms · Prepare %.1f ms · Network %.1f ms\nRectangles %.1f ms · Draw %.1f ms",
      reading.loadMs, stages.prepareMs, stages.networkMs, stages.regionsMs, drawMs)
  }

  /// This is where a remote-desktop client would send the drag.
  private func send(from: DeployCore.Point, to: DeployCore.Point) {
    status = "Mouse drag from (\(from.x), \(from.y)) to (\(to.x), \(to.y))"
    NSLog("%@", status)
  }
}

private struct SelectionCanvas: UIViewRepresentable {
  let reading: ScreenshotReader.Reading?
  let number: Int
  let onDrawn: @MainActor (Double) -> Void
  let onDrag: @MainActor (DeployCore.Point, DeployCore.Point) -> Void

  func makeUIView(context: Context) -> SelectionView { SelectionView(frame: .zero) }

  func updateUIView(_ view: SelectionView, context: Context) {
    view.onDrag = onDrag
    guard let reading, view.tag != number else { return }  // any other update must leave moved pins alone
    view.tag = number
    let began = Date()
    view.show(reading.image, selection: reading.detection.selection)
    Task { onDrawn(Date().timeIntervalSince(began) * 1000) }
  }
}
