package dev.deploytool.selection;

import java.util.ArrayList;
import java.util.List;

/** From the mask to rectangles and pins. tests/vectors/regions.json holds it to the Python and Swift versions. */
public final class Regions {
  static final int CELL = 8;
  private static final int POSSIBLE = 12; // of 255
  private static final int SELECTED = 128;
  private static final int SURE = 220;
  private static final int CERTAIN = 250;
  private static final int SIGNS = 4; // of six: a sharp edge on each side, being large, and a certain cell
  private static final int LARGE = 60; // cells
  private static final int SHARP = 8; // an edge's score
  private static final int SHOWN = 5; // of a cell's 16 probes
  private static final int NEAR = 72; // pixels above or below the selection
  private static final int PROBES = 8; // points along an edge
  private static final int REACH = 12; // pixels that an edge may move
  private static final int SWEEP = 64; // pixels that a pin may move outward
  private static final int VETO = 5; // votes that a column loses outside the possible cells
  private static final int SHARE = 12; // of a band's 64 probes, that give it the selection's colour
  private static final int TOLERANCE = 10; // levels by which a pixel may differ from the fill in each channel

  /** Runs of cells, stacked while both ends stay within a cell of the top run's. */
  private static final class Band {
    int left;
    int top;
    int right;
    int bottom;
    boolean sure;
    int fill;
    int merit; // 0 if the band is too doubtful to stand alone
    Box box;
  }

  private static final class Edge {
    int at;
    int score;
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
    List<Band> bands = members(mask);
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
    // A band's lines may differ, so only its outer rows count.
    int startX = end(mask, first.fill, first.box.top, first.box.right, first.box.left);
    int endX = end(mask, last.fill, last.box.bottom - CELL, last.box.left, last.box.right);
    return new Selection(boxes, new Point(startX, first.box.top), new Point(endX, last.box.bottom), width, height);
  }

  /** Where the selection ends in CELL rows, going from one edge past the other. Columns vote by fill and mask. */
  private int end(byte[] mask, int fill, int top, int from, int to) {
    int step = to > from ? 1 : -1;
    int limit = Math.max(0, Math.min(to + step * SWEEP, width));
    int row = Math.min(Math.max(top + CELL / 2, 0) / CELL, cells(height) - 1) * cells(width);
    int end = to;
    int sum = 0;
    int most = 0;
    for (int edge = from; edge != limit; edge += step) {
      int x = Math.min(edge, edge + step);
      int left = mask[row + Math.max(x - CELL / 2, 0) / CELL] & 0xff;
      int right = mask[row + Math.min(x + CELL / 2, width - 1) / CELL] & 0xff;
      sum -= 3 + (Math.max(left, right) < POSSIBLE ? VETO : 0);
      for (int y = Math.max(top, 0); y < Math.min(top + CELL, height); y++) {
        sum += isClose(pixels[y * width + x], fill) ? 2 : 0;
      }
      if (sum > most) {
        most = sum;
        end = edge + step;
      }
    }
    return end;
  }

  /** A screen has one selection. Its most convincing band gives the colour, by which the others are judged. */
  private List<Band> members(byte[] mask) {
    Band best = null;
    for (Band band : bands(mask, null)) {
      if (band.merit > (best == null ? 0 : best.merit)) {
        best = band;
      }
    }
    List<Band> members = new ArrayList<>();
    if (best == null) {
      return members;
    }
    List<Band> bands = bands(completed(mask, best.fill), best.fill);
    int highest = best.box.top;
    int lowest = best.box.bottom;
    for (int count = -1; count < members.size(); ) {
      count = members.size();
      members.clear();
      for (Band band : bands) {
        boolean same = isClose(band.fill, best.fill);
        boolean near = band.box.top <= lowest + NEAR && band.box.bottom >= highest - NEAR;
        if (same ? band.sure || near : band.merit > 0 && near) {
          members.add(band);
          highest = Math.min(highest, band.box.top);
          lowest = Math.max(lowest, band.box.bottom);
        }
      }
    }
    return members;
  }

  /** Also selects the cells that are possible and show the colour: short first and last lines, mostly. */
  private byte[] completed(byte[] mask, int colour) {
    byte[] completed = mask.clone();
    int columns = cells(width);
    for (int i = 0; i < columns * cells(height); i++) {
      if ((mask[i] & 0xff) < POSSIBLE || (mask[i] & 0xff) >= SELECTED) {
        continue;
      }
      int shown = 0;
      for (int y = 1; y < CELL; y += 2) {
        int row = Math.min(i / columns * CELL + y, height - 1);
        for (int x = 1; x < CELL; x += 2) {
          shown += isClose(pixels[row * width + Math.min(i % columns * CELL + x, width - 1)], colour) ? 1 : 0;
        }
      }
      if (shown >= SHOWN) {
        completed[i] = (byte) SELECTED;
      }
    }
    return completed;
  }

  /** {@code colour} is the selection's, or null while that is unknown. */
  private List<Band> bands(byte[] mask, Integer colour) {
    int columns = cells(width);
    List<Band> all = new ArrayList<>();
    List<Band> above = new ArrayList<>();
    for (int row = 0; row < cells(height); row++) {
      List<Band> current = new ArrayList<>();
      for (int start = 0, stop; start < columns; start = stop + 1) {
        stop = start;
        while (stop < columns && (mask[row * columns + stop] & 0xff) >= SELECTED) {
          stop++;
        }
        if (stop > start) {
          Band band = bandFor(row, start, stop, above, all);
          band.bottom = row + 1;
          current.add(band);
        }
      }
      above = current;
    }
    for (Band band : all) {
      judge(band, fit(band, colour), mask);
    }
    return all;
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

  /** Fits the band to the pixels, and returns how many of its edges are sharp. */
  private int fit(Band band, Integer colour) {
    int cellsLeft = band.left * CELL;
    int cellsRight = Math.min(band.right * CELL, width);
    int cellsBottom = Math.min(band.bottom * CELL, height);
    band.fill = fill(cellsLeft, band.top * CELL, cellsRight, cellsBottom, colour);
    Edge top = snap(false, band.fill, band.top * CELL, -1, cellsLeft, cellsRight);
    Edge bottom = snap(false, band.fill, cellsBottom, 1, cellsLeft, cellsRight);
    Edge left = snap(true, band.fill, cellsLeft, -1, top.at, bottom.at);
    Edge right = snap(true, band.fill, cellsRight, 1, top.at, bottom.at);
    band.box = new Box(left.at, top.at, right.at, bottom.at);
    int sharp = 0;
    for (Edge edge : new Edge[] {left, top, right, bottom}) {
      sharp += edge.score >= SHARP ? 1 : 0;
    }
    return sharp;
  }

  private void judge(Band band, int sharpEdges, byte[] mask) {
    int peak = 0;
    int total = 0;
    for (int row = band.top; row < band.bottom; row++) {
      for (int column = band.left; column < band.right; column++) {
        int value = mask[row * cells(width) + column] & 0xff;
        peak = Math.max(peak, value);
        total += value;
      }
    }
    int size = (band.right - band.left) * (band.bottom - band.top);
    int signs = sharpEdges + (size >= LARGE ? 1 : 0) + (peak >= CERTAIN ? 1 : 0);
    band.sure = peak >= SURE;
    if (band.sure && signs >= SIGNS) {
      band.merit = signs * Math.max(total / size - SELECTED, 1) * (Integer.SIZE - Integer.numberOfLeadingZeros(size));
    }
  }

  /** The middle of one of PROBES equal parts of a span. */
  private static int spread(int start, int stop, int probe) {
    return start + Math.max(stop - start, 0) * (2 * probe + 1) / (2 * PROBES);
  }

  /** The colour, if enough probes show it. Else, of every fifth, the first that most are close to: JPEG varies all. */
  private int fill(int left, int top, int right, int bottom, Integer colour) {
    int[] colours = new int[PROBES * PROBES];
    for (int i = 0; i < colours.length; i++) {
      colours[i] = pixels[spread(top, bottom, i / PROBES) * width + spread(left, right, i % PROBES)] & 0xffffff;
    }
    if (colour != null && countClose(colours, colour) >= SHARE) {
      return colour;
    }
    // Probes above and below vote against, as a short word's cells may be mostly paper.
    int[] rows = {Math.max(top - CELL / 2 - 1, 0), Math.min(bottom + CELL / 2, height - 1)};
    int[] beside = new int[2 * PROBES];
    for (int i = 0; i < beside.length; i++) {
      beside[i] = pixels[rows[i / PROBES] * width + spread(left, right, i % PROBES)];
    }
    int commonest = 0;
    int most = Integer.MIN_VALUE;
    for (int i = 0; i < colours.length; i += 5) {
      int count = countClose(colours, colours[i]) - 2 * countClose(beside, colours[i]);
      if (count > most) {
        commonest = colours[i];
        most = count;
      }
    }
    return commonest;
  }

  private static int countClose(int[] colours, int colour) {
    int count = 0;
    for (int other : colours) {
      count += isClose(other, colour) ? 1 : 0;
    }
    return count;
  }

  /** Moves an edge to where the fill ends, or leaves it if the fill ends nowhere near. */
  private Edge snap(boolean upright, int fill, int edge, int outward, int start, int stop) {
    Edge best = new Edge();
    best.at = edge;
    int before = filled(upright, fill, edge - REACH - 1, start, stop);
    for (int offset = -REACH; offset <= REACH; offset++) {
      int after = filled(upright, fill, edge + offset, start, stop);
      int inner = outward > 0 ? before : after;
      int outer = outward > 0 ? after : before;
      int score = 4 * inner - 8 * outer - 2 * Math.max(Math.abs(offset) - CELL / 2, 0);
      if (score > best.score) {
        best.at = edge + offset;
        best.score = score;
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
      count += isClose(pixels[upright ? along * width + line : line * width + along], fill) ? 1 : 0;
    }
    return count;
  }

  private static boolean isClose(int one, int other) {
    boolean close = true;
    for (int shift = 0; shift < 24; shift += 8) {
      close &= Math.abs((one >> shift & 0xff) - (other >> shift & 0xff)) <= TOLERANCE;
    }
    return close;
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
