import DeployCore
import TensorFlowLiteC

#if os(iOS)
  import TensorFlowLiteCCoreML
  import TensorFlowLiteCMetal
#endif

/// The runtime, through its C API. This file also compiles on Linux, without Apple's two delegates.
final class LiteRTEngine: Engine {
  /// Frees what it was given, newest first, however far `init` got.
  private final class Resources {
    var releases: [() -> Void] = []

    func own<Handle>(_ handle: Handle?, _ release: @escaping (Handle?) -> Void, or reason: String) throws -> Handle {
      guard let handle else { throw Failure(reason) }
      releases.append { release(handle) }
      return handle
    }

    deinit { releases.reversed().forEach { $0() } }
  }

  static var version: String { String(cString: TfLiteVersion()) }

  private let resources: Resources
  private let interpreter: OpaquePointer

  init(model file: Mapped, delegate: String, threads: Int) throws {
    let owned = Resources()
    owned.releases.append { withExtendedLifetime(file) {} }
    let model = try owned.own(
      TfLiteModelCreate(file.bytes.baseAddress, file.bytes.count), TfLiteModelDelete,
      or: "The file is not a .tflite model.")
    let options = try owned.own(TfLiteInterpreterOptionsCreate(), TfLiteInterpreterOptionsDelete, or: "Out of memory.")
    TfLiteInterpreterOptionsSetNumThreads(options, Int32(threads))
    // XNNPACK comes last, and takes what the named delegate leaves.
    for name in delegate == "cpu" ? ["cpu"] : [delegate, "cpu"] {
      TfLiteInterpreterOptionsAddDelegate(options, try Self.delegate(name, threads: threads, owned))
    }
    interpreter = try owned.own(
      TfLiteInterpreterCreate(model, options), TfLiteInterpreterDelete, or: "The runtime cannot load the model.")
    resources = owned
    try check(TfLiteInterpreterAllocateTensors(interpreter), "The runtime cannot prepare the model.")
  }

  private static func delegate(_ name: String, threads: Int, _ owned: Resources) throws
    -> UnsafeMutablePointer<TfLiteDelegate>
  {
    if name == "cpu" {
      var options = TfLiteXNNPackDelegateOptionsDefault()
      options.num_threads = Int32(threads)
      // Some builds of the runtime leave 8-bit ops to its slower built-in kernels unless asked.
      options.flags |= UInt32(TFLITE_XNNPACK_DELEGATE_FLAG_QS8 | TFLITE_XNNPACK_DELEGATE_FLAG_QU8)
      return try owned.own(TfLiteXNNPackDelegateCreate(&options), TfLiteXNNPackDelegateDelete, or: "XNNPACK failed.")
    }
    #if os(iOS)
      if name == "gpu" {
        var options = TFLGpuDelegateOptionsDefault()
        options.allow_precision_loss = true  // as on Android
        return try owned.own(TFLGpuDelegateCreate(&options), TFLGpuDelegateDelete, or: "Metal failed.")
      }
      if name == "coreml" {
        var options = TfLiteCoreMlDelegateOptions()  // zeros choose the defaults
        return try owned.own(
          TfLiteCoreMlDelegateCreate(&options), TfLiteCoreMlDelegateDelete,
          or: "The Core ML delegate needs a Neural Engine, which came with the A12 chip.")
      }
    #endif
    throw Failure("This device has no \(name) delegate.")
  }

  var inputs: [Tensor] {
    (0..<TfLiteInterpreterGetInputTensorCount(interpreter)).map {
      view(TfLiteInterpreterGetInputTensor(interpreter, $0))
    }
  }

  var outputs: [Tensor] {
    (0..<TfLiteInterpreterGetOutputTensorCount(interpreter)).map {
      view(TfLiteInterpreterGetOutputTensor(interpreter, $0))
    }
  }

  func invoke() throws {
    try check(TfLiteInterpreterInvoke(interpreter), "The model failed as it ran.")
  }

  private func check(_ status: TfLiteStatus, _ reason: String) throws {
    if status != kTfLiteOk { throw Failure(reason) }
  }

  private func view(_ tensor: UnsafePointer<TfLiteTensor>?) -> Tensor {
    let element: Tensor.Element
    switch TfLiteTensorType(tensor) {
    case kTfLiteFloat32: element = .float32
    case kTfLiteUInt8: element = .uint8
    case kTfLiteInt8: element = .int8
    default: element = .other
    }
    let data = TfLiteTensorData(tensor)
    let quantization = TfLiteTensorQuantizationParams(tensor)
    return Tensor(
      element: element,
      shape: (0..<max(0, TfLiteTensorNumDims(tensor))).map { Int(TfLiteTensorDim(tensor, $0)) },
      bytes: UnsafeMutableRawBufferPointer(start: data, count: data == nil ? 0 : TfLiteTensorByteSize(tensor)),
      scale: quantization.scale,
      zeroPoint: Int(quantization.zero_point))
  }
}
