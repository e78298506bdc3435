package dev.deploytool.selection;

import java.util.ArrayList;
import java.util.List;

/** From the mask to rectangles and pins. tests/vectors/regions.json holds it to the Python and Swift versions. */
public final class Regions {
  static final int CELL = 8;
  private static final int SELECTED = 128; // of 255
  private static final int SURE = 200; // a rectangle needs one cell this sure
  private static final int PROBES = 8; // points along an edge
  private static final int REACH = 12; // pixels that an edge may move
  private static final int TOLERANCE = 10; // levels by which a pixel may differ from the fill in each channel

  /** Runs of cells, stacked while both ends stay within a cell of the top run's. */
  private static final class Band {
    int left;
    int top;
    int right;
    int bottom;
    boolean sure;
    int fill;
    Box box;
  }

  private final int[] pixels;
  private final int width;
  private final int height;

  private Regions(int[] pixels, int width, int height) {
    this.pixels = pixels;
    this.width = width;
    this.height = height;
  }

  static int cells(int pixels) {
    return (pixels + CELL - 1) / CELL;
  }

  /** {@code mask} is probability x 255 per cell and {@code pixels} ARGB, both row by row. Null if none is selected. */
  public static Selection find(byte[] mask, int[] pixels, int width, int height) {
    return new Regions(pixels, width, height).find(mask);
  }

  private Selection find(byte[] mask) {
    List<Band> bands = bands(mask);
    for (Band band : bands) {
      fit(band);
    }
    List<Box> boxes = new ArrayList<>();
    List<Band> kept = new ArrayList<>();
    int highest = Integer.MAX_VALUE;
    int lowest = Integer.MIN_VALUE;
    for (Band band : bands) {
      if (isDistinct(band.box, bands)) {
        kept.add(band);
        boxes.add(band.box);
        highest = Math.min(highest, band.box.top);
        lowest = Math.max(lowest, band.box.bottom);
      }
    }
    Band first = null;
    Band last = null;
    for (Band band : kept) {
      if (band.box.top < highest + CELL && (first == null || band.box.left < first.box.left)) {
        first = band;
      }
      if (band.box.bottom > lowest - CELL && (last == null || band.box.right > last.box.right)) {
        last = band;
      }
    }
    if (first == null || last == null) {
      return null;
    }
    // A band's lines may differ by a cell, so each pin is snapped again, on the outermost rows alone.
    int startX = snap(true, first.fill, first.box.left, -1, first.box.top, first.box.top + CELL);
    int endX = snap(true, last.fill, last.box.right, 1, last.box.bottom - CELL, last.box.bottom);
    return new Selection(boxes, new Point(startX, first.box.top), new Point(endX, last.box.bottom), width, height);
  }

  private List<Band> bands(byte[] mask) {
    int columns = cells(width);
    List<Band> all = new ArrayList<>();
    List<Band> above = new ArrayList<>();
    for (int row = 0; row < cells(height); row++) {
      List<Band> current = new ArrayList<>();
      for (int start = 0, stop; start < columns; start = stop + 1) {
        boolean sure = false;
        for (stop = start; stop < columns && (mask[row * columns + stop] & 0xff) >= SELECTED; stop++) {
          sure |= (mask[row * columns + stop] & 0xff) >= SURE;
        }
        if (stop > start) {
          Band band = bandFor(row, start, stop, above, all);
          band.bottom = row + 1;
          band.sure |= sure;
          current.add(band);
        }
      }
      above = current;
    }
    List<Band> sure = new ArrayList<>();
    for (Band band : all) {
      if (band.sure) {
        sure.add(band);
      }
    }
    return sure;
  }

  private static Band bandFor(int row, int start, int stop, List<Band> above, List<Band> all) {
    for (Band band : above) {
      if (Math.abs(band.left - start) <= 1 && Math.abs(band.right - stop) <= 1) {
        return band;
      }
    }
    Band band = new Band();
    band.left = start;
    band.top = row;
    band.right = stop;
    all.add(band);
    return band;
  }

  private void fit(Band band) {
    int left = band.left * CELL;
    int right = Math.min(band.right * CELL, width);
    int cellsBottom = Math.min(band.bottom * CELL, height);
    band.fill = fill(left, band.top * CELL, right, cellsBottom);
    int top = snap(false, band.fill, band.top * CELL, -1, left, right);
    int bottom = snap(false, band.fill, cellsBottom, 1, left, right);
    left = snap(true, band.fill, left, -1, top, bottom);
    right = snap(true, band.fill, right, 1, top, bottom);
    band.box = new Box(left, top, right, bottom);
  }

  /** The middle of one of PROBES equal parts of a span. */
  private static int spread(int start, int stop, int probe) {
    return start + Math.max(stop - start, 0) * (2 * probe + 1) / (2 * PROBES);
  }

  /** The commonest colour on a grid of probes; of equals, the first, row by row. */
  private int fill(int left, int top, int right, int bottom) {
    int[] colours = new int[PROBES * PROBES];
    for (int i = 0; i < colours.length; i++) {
      colours[i] = pixels[spread(top, bottom, i / PROBES) * width + spread(left, right, i % PROBES)] & 0xffffff;
    }
    int commonest = 0;
    int most = 0;
    for (int colour : colours) {
      int count = 0;
      for (int other : colours) {
        count += other == colour ? 1 : 0;
      }
      if (count > most) {
        commonest = colour;
        most = count;
      }
    }
    return commonest;
  }

  /** Moves an edge to where the fill ends, or leaves it if the fill ends nowhere near. */
  private int snap(boolean upright, int fill, int edge, int outward, int start, int stop) {
    int best = edge;
    int bestScore = 0;
    int before = filled(upright, fill, edge - REACH - 1, start, stop);
    for (int offset = -REACH; offset <= REACH; offset++) {
      int after = filled(upright, fill, edge + offset, start, stop);
      int inner = outward > 0 ? before : after;
      int outer = outward > 0 ? after : before;
      int score = 4 * inner - 8 * outer - 2 * Math.max(Math.abs(offset) - CELL / 2, 0);
      if (score > bestScore) {
        best = edge + offset;
        bestScore = score;
      }
      before = after;
    }
    return best;
  }

  /** How many probes on one column (upright) or row of pixels have the fill's colour. */
  private int filled(boolean upright, int fill, int line, int start, int stop) {
    if (line < 0 || line >= (upright ? width : height)) {
      return 0;
    }
    int count = 0;
    for (int probe = 0; probe < PROBES; probe++) {
      int along = Math.max(0, Math.min(spread(start, stop, probe), (upright ? height : width) - 1));
      int pixel = pixels[upright ? along * width + line : line * width + along];
      boolean close = true;
      for (int shift = 0; shift < 24; shift += 8) {
        close &= Math.abs((pixel >> shift & 0xff) - (fill >> shift & 0xff)) <= TOLERANCE;
      }
      count += close ? 1 : 0;
    }
    return count;
  }

  /** Neither a sliver, nor held by a larger box, give or take half a cell. */
  private static boolean isDistinct(Box box, List<Band> bands) {
    int slack = CELL / 2;
    for (Band band : bands) {
      Box other = band.box;
      if (box.width() * box.height() < other.width() * other.height()
          && box.left >= other.left - slack
          && box.top >= other.top - slack
          && box.right <= other.right + slack
          && box.bottom <= other.bottom + slack) {
        return false;
      }
    }
    return box.width() > CELL / 4 && box.height() > CELL / 4;
  }
}
