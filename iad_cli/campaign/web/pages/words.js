// What the annotator's page says.

const PAUSES = {
  wait: "Others hold the remaining work. More may come.",
  masks: "All boxes are done. Their masks are being made, and this page goes on by itself.",
  failed: "All boxes are done, but their masks could not be made. Please tell whoever runs this campaign: its status says why.",
  lacking: "Some pictures cannot be shown. The owner has been notified, and this page goes on when they can.",
  stopped: "You are paused, as too many checks were missed. Please talk to whoever runs this campaign. This page goes on when they restart you.",
  done: "All done. Thank you!",
};

export const UNFINISHED = "A box is not finished. Finish it, or discard it first.";

const counted = (count, one, many) => `${count.toLocaleString()} ${count === 1 ? one : many}`;

export function pause({ kind, lacks_pictures, awaits_masks, masks_failed, detail }) {
  if (masks_failed) return detail ?? PAUSES.failed;
  return detail ?? PAUSES[awaits_masks ? "masks" : kind === "wait" && lacks_pictures ? "lacking" : kind] ?? "";
}

export function ended({ image, boxed, class: name }, answer) {
  const boxes = counted(boxed.length, "box", "boxes");
  const what = { skip: `Skipped ${image}.`, done: `Finished ${image}, with ${boxes}.`, absent: `No ${name} in ${image}.` };
  return what[answer] && `${what[answer]} Undo reverses that.`;
}

export function progress({ task, progress: { done, total, seconds_left } }, unit) {
  if (task?.test) return `Test: ${task.done} of ${task.size}`;
  const minutes = Math.ceil(seconds_left / 60);
  const time = minutes < 90 ? `${minutes} min` : `${(minutes / 60).toFixed(minutes < 600 ? 1 : 0)} h`;
  const parts = [task && `Task: ${task.done} of ${task.size}`, `${done.toLocaleString()} of ${total.toLocaleString()} ${unit}`, minutes && `about ${time} left`];
  return parts.filter(Boolean).join(" · ");
}
