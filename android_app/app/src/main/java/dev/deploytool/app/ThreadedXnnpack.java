package dev.deploytool.app;

import com.sun.jna.NativeLibrary;
import com.sun.jna.Pointer;
import com.sun.jna.Structure;
import org.tensorflow.lite.Delegate;
import org.tensorflow.lite.TensorFlowLite;

/**
 * XNNPACK on several threads. The Java API gives its thread count to the built-in kernels only, and leaves XNNPACK on
 * one thread, so this asks the runtime's C API.
 */
final class ThreadedXnnpack implements Delegate {
  /** TfLiteXNNPackDelegateOptions. Every release starts it with the thread count; the rest keeps its defaults. */
  @Structure.FieldOrder({"threads", "rest"})
  public static final class Options extends Structure implements Structure.ByValue {
    public int threads;
    public byte[] rest = new byte[508];
  }

  private final NativeLibrary runtime;
  private final Pointer handle;

  ThreadedXnnpack(int threads) {
    TensorFlowLite.init();
    runtime = NativeLibrary.getInstance("tensorflowlite_jni");
    Options options =
        (Options) runtime.getFunction("TfLiteXNNPackDelegateOptionsDefault").invoke(Options.class, new Object[0]);
    options.threads = threads;
    options.write();
    handle = runtime.getFunction("TfLiteXNNPackDelegateCreate").invokePointer(new Object[] {options.getPointer()});
    if (handle == null) {
      throw new IllegalStateException("XNNPACK does not support this processor");
    }
  }

  @Override
  public long getNativeHandle() {
    return Pointer.nativeValue(handle);
  }

  @Override
  public void close() {
    runtime.getFunction("TfLiteXNNPackDelegateDelete").invokeVoid(new Object[] {handle});
  }
}
