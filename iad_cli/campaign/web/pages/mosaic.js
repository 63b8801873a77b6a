// A grid of crops, laid out as one picture, so that it is zoomed and edited like any other.

const CELL = 200;
const GAP = 8;
const FEWEST = 6; // a grid of fewer crops has cells of the same size

// Each of the `crops` has a `picture` that `covers` a part of its image, and the `window` to show.
export function layOut(crops, [width, height]) {
  const count = Math.max(crops.length, FEWEST);
  const side = (columns) => Math.min(width / columns, height / Math.ceil(count / columns));
  const columns = Array.from({ length: count }, (_, n) => n + 1).reduce((best, each) => (side(each) > side(best) ? each : best));
  const cells = crops.map(({ picture, covers, window }, index) => {
    const sides = [window[2] - window[0], window[3] - window[1]];
    const scale = CELL / Math.max(...sides);
    const corner = [index % columns, Math.floor(index / columns)].map((n, axis) => n * (CELL + GAP) + (CELL - scale * sides[axis]) / 2);
    const toCell = (values) => values.map((value, n) => corner[n % 2] + (value - window[n % 2]) * scale);
    const toImage = (values) => values.map((value, n) => window[n % 2] + (value - corner[n % 2]) / scale);
    return { picture, covers, window, place: toCell(window), toCell, toImage };
  });
  return { cells, size: [columns, Math.ceil(count / columns)].map((n) => n * (CELL + GAP) - GAP) };
}
