// Review: many boxes on their image, or a grid of boxes or masks. Only the wrong ones are touched.
import { clamp } from "../dom.js";
import { layOut } from "../mosaic.js";

const MOST_NAMED = 40; // more boxes than this show their class by colour alone
const IN_PLACE = { toCell: (box) => box, toImage: (box) => box };

// The state has the `edits`, by the proposal's index. A deleted one keeps its box, to be restored.
const now = ({ view, state }, index) => ({ ...view.proposals[index], ...state.edits[index] });
const changes = (page) => page.view.proposals.filter((shown, index) => String(verdict(page, index)?.box) !== String(shown.box) || now(page, index).class !== shown.class).length;

function verdict(page, index) {
  const { box, class: name, isDeleted } = now(page, index);
  return isDeleted ? null : { box, class: name };
}

const mosaics = new WeakMap();

function mosaic({ view, surface }) {
  if (view.is_grid && !mosaics.has(view)) mosaics.set(view, layOut(view.proposals, surface.viewport.room));
  return mosaics.get(view);
}

// The boxes that an image has already are faint, and are cut to the cell.
function boxed(page, { boxed, boxed_classes }, { toCell, place }) {
  const cut = (box) => (place ? toCell(box).map((value, side) => clamp(value, place[side % 2], place[(side % 2) + 2])) : box);
  const all = boxed.map((box, index) => ({ box: cut(box), colour: page.colourOf(boxed_classes[index]), dashed: true, isFaint: true }));
  return all.filter(({ box }) => box[0] < box[2] && box[1] < box[3]);
}

function proposal(page, index, { toCell, place }) {
  const { box, class: name, outline, object, isDeleted } = now(page, index);
  const { view, job } = page;
  const common = { id: String(index), name, bounds: place, colour: page.colourOf(name), isFaint: isDeleted, isCrossed: isDeleted };
  if (outline) {
    const mask = { ...common, box: place, outline: outline.map((ring) => ring.map(toCell)), colour: "#ffea00", isFixed: true };
    return [{ box: toCell(object), colour: "#fff", dashed: true, isFaint: true }, mask];
  }
  const isNamed = !isDeleted && (view.is_grid ? name !== view.class : job.classes.length > 1 && view.proposals.length <= MOST_NAMED);
  return [{ ...common, box: toCell(box), label: name, isNamed, isFixed: isDeleted }];
}

function edit(page, index, fields) {
  page.change({ edits: { ...page.state.edits, [index]: { ...page.state.edits[index], ...fields } } });
}

export default {
  prompt({ is_grid, proposals }, state, { job, isTouch }) {
    const verb = isTouch ? "Tap" : "Click";
    if (job.has_masks) return `${verb} each mask that does not fit its {class}.`;
    if (is_grid) return `Each box should fit one {class}. ${verb} any wrong one to fix or delete it.`;
    return `Check ${proposals.length === 1 ? "this box" : `these ${proposals.length} boxes`}. ${verb} any wrong one to fix or delete it. Missing objects come next.`;
  },
  begin: () => ({ edits: {} }),
  shapes(page) {
    const [{ proposals }, { cells, size } = {}] = [page.view, mosaic(page)];
    const beside = cells ? cells.flatMap((cell, index) => boxed(page, proposals[index], cell)) : boxed(page, proposals[0], IN_PLACE);
    const boxes = [...beside, ...proposals.flatMap((_, index) => proposal(page, index, cells?.[index] ?? IN_PLACE))];
    return { boxes, asked: null, isAll: true, ...(cells && { tiles: cells, size }) };
  },
  buttons: [
    {
      key: "enter",
      text: (page) => (changes(page) ? `Done: ${changes(page)} changed` : "All correct"),
      answer: "reviewed",
      run: (page) => page.answer("reviewed", { boxes: page.view.proposals.map((_, index) => verdict(page, index)) }),
    },
  ],
  onEdit(page, index, box, name) {
    if (!box) return edit(page, index, { isDeleted: !now(page, index).isDeleted });
    const { toImage, toCell } = mosaic(page)?.cells[index] ?? IN_PLACE;
    const [old, moved] = [now(page, index).box, toImage(box)];
    const inImage = moved.map((value, side) => (box[side] === toCell(old)[side] ? old[side] : value));
    if (inImage[2] - inImage[0] >= 1 && inImage[3] - inImage[1] >= 1) edit(page, index, { box: inImage, class: name, isDeleted: false });
  },
  onPick(page, index) {
    if (!page.job.has_masks) return;
    page.surface.pick(null);
    edit(page, index, { isDeleted: !now(page, index).isDeleted });
  },
};
