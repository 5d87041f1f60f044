// Places layers of boxes from left to right, each box as level with its neighbours as there is
// room for. The work is linear in the graph's size, since a job may be 10,000 layers deep.

const GAP_X = 40;
const GAP_Y = 14;
const MARGIN = 24;
const SWEEPS = 5;
const MOST_LANES = 5000;

/**
 * Gives each box, which has a `width` and a `height`, its `x` and its middle's `y`. An edge that
 * passes over a layer gets a lane in it, so that it never runs behind a box. Boxes and lanes have
 * `before` and `next`: what they are joined to. Returns the layers with their lanes, and the size.
 */
export function layOut(boxLayers) {
  const layers = withLanes(boxLayers);
  for (const layer of layers) settle(layer, []);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    const sides = sweep === SWEEPS - 1 ? ["before", "next"] : [sweep % 2 ? "next" : "before"];
    for (const layer of sweep % 2 ? layers.toReversed() : layers) settle(layer, sides);
  }

  let [x, top, bottom] = [MARGIN, Infinity, -Infinity];
  for (const layer of layers) {
    const width = Math.max(...layer.map((item) => item.width));
    for (const item of layer) {
      Object.assign(item, { x, width });
      top = Math.min(top, item.y - item.height / 2);
      bottom = Math.max(bottom, item.y + item.height / 2);
    }
    x += width + GAP_X;
  }
  for (const item of layers.flat()) item.y += MARGIN - top;
  return { layers, width: x - GAP_X + MARGIN, height: bottom - top + 2 * MARGIN };
}

function withLanes(boxLayers) {
  const layers = boxLayers.map((layer) => [...layer]);
  const boxes = boxLayers.flat();
  // All the long edges from one box share its lanes. This is the furthest that each has so far.
  const ends = new Map(boxes.map((box) => [box, Object.assign(box, { before: [], next: [] })]));
  const join = (from, to) => from.next.push(to) && to.before.push(from);
  let spare = MOST_LANES;
  for (const box of boxes) {
    for (const parent of box.parents) {
      let end = ends.get(parent);
      for (; end.depth < box.depth - 1 && spare > 0; spare--) {
        const lane = { depth: end.depth + 1, width: 0, height: 0, before: [], next: [] };
        layers[lane.depth].push(lane);
        join(end, lane);
        end = lane;
      }
      ends.set(parent, end);
      join(end, box);
    }
  }
  return layers;
}

/** Orders a layer by where its items want to be, then moves each run that overlaps as one. */
function settle(layer, sides) {
  for (const item of layer) {
    const neighbours = sides.flatMap((side) => item[side]);
    const sum = neighbours.reduce((total, other) => total + other.y, 0);
    item.y = neighbours.length ? sum / neighbours.length : (item.y ?? 0);
  }
  layer.sort((a, b) => a.y - b.y);

  const runs = [];
  let stacked = 0;
  for (const item of layer) {
    item.offset = stacked + item.height / 2;
    stacked += item.height + GAP_Y;
    const run = { size: 1, shift: item.y - item.offset };
    while (runs.length && runs.at(-1).shift > run.shift) {
      const { size, shift } = runs.pop();
      run.shift = (run.shift * run.size + shift * size) / (run.size + size);
      run.size += size;
    }
    runs.push(run);
  }
  const shifts = runs.flatMap((run) => Array(run.size).fill(run.shift));
  for (const [at, item] of layer.entries()) item.y = item.offset + shifts[at];
}

/** The style that puts a box where `layOut` has placed it. */
export function placeOf({ x, y, width, height }) {
  return { left: `${x}px`, top: `${y - height / 2}px`, width: `${width}px`, height: `${height}px` };
}

/** SVG path data from one item's right side to the next one's, or to its left side if it is a box. */
export function curve(from, to) {
  const [x, middle] = [from.x + from.width, to.x - GAP_X / 2];
  const [y1, y2] = [from.y.toFixed(1), to.y.toFixed(1)];
  const through = to.steps ? "" : `h${to.width}`;
  return `M${x} ${y1}H${to.x - GAP_X}C${middle} ${y1} ${middle} ${y2} ${to.x} ${y2}${through}`;
}
