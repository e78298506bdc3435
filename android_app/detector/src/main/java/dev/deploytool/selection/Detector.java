package dev.deploytool.selection;

import static dev.deploytool.selection.Regions.CELL;
import static dev.deploytool.selection.Regions.cells;

import java.io.Closeable;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import org.tensorflow.lite.DataType;
import org.tensorflow.lite.Interpreter;
import org.tensorflow.lite.Tensor;

/**
 * Finds the selection in frame after frame. While the frames keep their size, it reuses every large buffer. One thread
 * may use it at a time, and that should not be the UI thread.
 */
public final class Detector implements Closeable {
  // Tiles start on multiples of this, so that each sees the cells as the whole screen would.
  private static final int GRID = 64;

  /** One frame's answer, and the time of each stage. */
  public static final class Detection {
    /** Null if nothing is selected. */
    public Selection selection;
    /** Probability x 255 per 8 x 8 cell, row by row. The next frame overwrites it. */
    public byte[] mask;

    public double prepareMs;
    public double networkMs;
    public double regionsMs;
  }

  private final byte[] model;
  private final int[] modelShape;
  private Interpreter interpreter;
  private int frameWidth;
  private int frameHeight;
  private int tileWidth;
  private int tileHeight;
  private ByteBuffer input;
  private ByteBuffer output;
  private byte[] row;
  private byte[] mask;

  /** {@code model} is a .tflite file that maps 1 x height x width x 3 bytes to a probability per cell. */
  public Detector(byte[] model) {
    this.model = model;
    interpreter = new Interpreter(Sizes.direct(model));
    modelShape = interpreter.getInputTensor(0).shape();
    if (modelShape.length != 4 || modelShape[3] != 3 || interpreter.getInputTensor(0).dataType() != DataType.UINT8) {
      close();
      throw new IllegalArgumentException("The model is not a selection network");
    }
  }

  /** {@code pixels} is ARGB, row by row, as from {@code Bitmap.getPixels}. */
  public Detection detect(int[] pixels, int width, int height) {
    if (width < 1 || height < 1 || pixels.length < (long) width * height) {
      throw new IllegalArgumentException(pixels.length + " pixels are not a frame of " + width + " x " + height);
    }
    Detection detection = new Detection();
    long began = System.nanoTime();
    if (width != frameWidth || height != frameHeight) {
      fit(width, height);
    }
    // A model of one fixed size runs on tiles, which overlap and meet in the middle of the overlap.
    for (int top = 0; top < Math.max(height - tileHeight, 0) + step(tileHeight); top += step(tileHeight)) {
      for (int left = 0; left < Math.max(width - tileWidth, 0) + step(tileWidth); left += step(tileWidth)) {
        fillInput(pixels, left, top);
        ((Buffer) output).clear();
        interpreter.run(input, output);
        detection.networkMs += interpreter.getLastNativeInferenceDurationNanoseconds() / 1e6;
        readOutput(left, top);
      }
    }
    long masked = System.nanoTime();
    detection.prepareMs = (masked - began) / 1e6 - detection.networkMs;
    detection.mask = mask;
    detection.selection = Regions.find(mask, pixels, width, height);
    detection.regionsMs = (System.nanoTime() - masked) / 1e6;
    return detection;
  }

  private void fit(int width, int height) {
    frameWidth = 0; // until all of this has worked
    int paddedWidth = Sizes.padded(width, Sizes.SIDE);
    int paddedHeight = Sizes.padded(height, Sizes.SIDE);
    ByteBuffer resized = Sizes.resized(model, modelShape[2], modelShape[1], paddedWidth, paddedHeight);
    if (resized != null) {
      Interpreter fitted = new Interpreter(resized);
      interpreter.close();
      interpreter = fitted;
    }
    tileWidth = resized == null ? modelShape[2] : paddedWidth;
    tileHeight = resized == null ? modelShape[1] : paddedHeight;
    input = ByteBuffer.allocateDirect(3 * tileWidth * tileHeight).order(ByteOrder.nativeOrder());
    output = ByteBuffer.allocateDirect(interpreter.getOutputTensor(0).numBytes()).order(ByteOrder.nativeOrder());
    row = new byte[3 * tileWidth];
    mask = new byte[cells(width) * cells(height)];
    frameWidth = width;
    frameHeight = height;
  }

  private static int step(int tile) {
    return Math.max(tile * 2 / 3 / GRID * GRID, CELL);
  }

  private static int firstCell(int start, int tile) {
    return start == 0 ? 0 : Math.max(tile - step(tile), 0) / 2 / CELL;
  }

  private void fillInput(int[] pixels, int left, int top) {
    ((Buffer) input).clear();
    for (int y = top; y < top + tileHeight; y++) {
      int count = y < frameHeight ? Math.min(tileWidth, frameWidth - left) : 0;
      for (int x = 0, from = y * frameWidth + left; x < count; x++) {
        int pixel = pixels[from + x];
        row[3 * x] = (byte) (pixel >> 16);
        row[3 * x + 1] = (byte) (pixel >> 8);
        row[3 * x + 2] = (byte) pixel;
      }
      Arrays.fill(row, 3 * count, row.length, (byte) 0);
      input.put(row);
    }
  }

  private void readOutput(int left, int top) {
    Tensor tensor = interpreter.getOutputTensor(0);
    DataType type = tensor.dataType();
    float scale = tensor.quantizationParams().getScale();
    int zero = tensor.quantizationParams().getZeroPoint();
    int rows = Math.min(cells(tileHeight), cells(frameHeight - top));
    int columns = Math.min(cells(tileWidth), cells(frameWidth - left));
    for (int y = firstCell(top, tileHeight); y < rows; y++) {
      for (int x = firstCell(left, tileWidth); x < columns; x++) {
        int at = y * cells(tileWidth) + x;
        float probability =
            type == DataType.FLOAT32
                ? output.getFloat(4 * at)
                : ((type == DataType.UINT8 ? output.get(at) & 0xff : output.get(at)) - zero) * scale;
        int level = Math.max(0, Math.min((int) (probability * 255 + 0.5f), 255));
        mask[(top / CELL + y) * cells(frameWidth) + left / CELL + x] = (byte) level;
      }
    }
  }

  @Override
  public void close() {
    interpreter.close();
  }
}
