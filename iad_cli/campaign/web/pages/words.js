// What the annotator's page says.

const PROMPTS = {
  present: ["Is there any ", " in this image?"],
  verify: ["Is the yellow box tight round one ", "?"],
  another: ["Is the yellow box tight round one ", " that has no box yet?"],
  mask: ["Does the outlined mask fit one ", "?"],
  lastMask: ["Does the outlined mask fit the ", "? It is the last offer."],
  nextMask: ["Does the outlined mask fit the ", " of the dashed box?"],
  mending: ["Click what the mask lacks of the ", ". Right-click what is too much."],
  draw: ["Draw a box round one ", ""],
  drawAnother: ["Draw a box round one ", " that has none yet"],
  more: ["Is there another ", ", with no box yet?"],
  complete: ["Box every object that has no box yet. Now drawing: ", ""],
  edit: ["The boxes of this image, as they are now", ""],
  submit: ["That was the last. Submit?", ""],
  wait: ["Others hold the remaining work. More may come.", ""],
  lacking: ["Some pictures cannot be shown. The owner is told, and this page goes on when they can.", ""],
  stopped: ["Too many of your tasks or tests failed. Please talk to whoever runs this campaign.", ""],
  done: ["All done. Thank you!", ""],
};
const GIVEN = {
  yes: "You answered yes.",
  no: "You answered no.",
  box: "You drew the box with the handles.",
  absent: "You said that there is none, or no more.",
  leave: "You left it as a box.",
  done: "You said that nothing is missing.",
  skip: "You skipped this.",
  mend: "You changed the box with the handles.",
  delete: "You deleted a box.",
};

const counted = (count, one, many) => `${count.toLocaleString()} ${count === 1 ? one : many}`;

// Returns the words before the class's name, and after it.
export function prompt({ kind, boxed, entry, lacks_pictures, new_classes, isMending, is_last, box }) {
  if (kind === "mask" && box) return isMending ? PROMPTS.mending : is_last ? PROMPTS.lastMask : PROMPTS.nextMask;
  if (kind === "wait" && lacks_pictures) return PROMPTS.lacking;
  if (kind === "complete" && entry === undefined && new_classes?.length) return [`New: ${new_classes.join(", ")}. Box any that has no box yet. Now drawing: `, ""];
  if (entry !== undefined && kind === "complete") return PROMPTS.edit;
  const isFurther = boxed?.length && entry === undefined;
  return PROMPTS[(isFurther && { verify: "another", draw: "drawAnother" }[kind]) || kind];
}

export const namesAClass = (words) => words[0].endsWith(" ");

export function given({ back, history, given, given_class, locked, outline }) {
  const what = outline && given === "mend" ? "You mended this mask." : given_class ? `You relabelled it as ${given_class}.` : GIVEN[given];
  return `${back} of ${history.toLocaleString()} back. ${what} ${locked ? `That stands: ${locked}` : ""}`;
}

export function ended({ image, boxed, class: name }, answer) {
  const boxes = counted(boxed.length, "box", "boxes");
  const what = { skip: `Skipped ${image}.`, done: `Finished ${image}, with ${boxes}.`, absent: `Finished ${name} in ${image}, with ${boxes}.` };
  return what[answer] && `${what[answer]} Undo (u) takes that back.`;
}

export function progress({ task, progress: { done, total, seconds_left } }, unit) {
  if (task?.test) return `Test: ${task.done} of ${task.size}`;
  const minutes = Math.ceil(seconds_left / 60);
  const time = minutes < 90 ? `${minutes} min` : `${(minutes / 60).toFixed(minutes < 600 ? 1 : 0)} h`;
  const parts = [task && `Task: ${task.done} of ${task.size}`, `${done.toLocaleString()} of ${total.toLocaleString()} ${unit}`, minutes && `about ${time} left`];
  return parts.filter(Boolean).join(" · ");
}
