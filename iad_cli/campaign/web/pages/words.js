// What the annotator's page says.

const PAUSES = {
  wait: "Others hold the remaining work. More may come.",
  lacking: "Some pictures cannot be shown. The owner has been notified, and this page goes on when they can.",
  stopped: "Too many of your tasks or tests failed. Please talk to whoever runs this campaign.",
  done: "All done. Thank you!",
};

const GIVEN = {
  yes: "You answered yes.",
  no: "You answered no.",
  box: "You drew the box with the handles.",
  absent: "You said that there is none.",
  leave: "You left it as a box.",
  done: "You said that nothing is missing.",
  skip: "You skipped this.",
  mend: "You edited the box with the handles.",
  delete: "You deleted a box.",
};

const counted = (count, one, many) => `${count.toLocaleString()} ${count === 1 ? one : many}`;

export const pause = ({ kind, lacks_pictures, detail }) => detail ?? PAUSES[kind === "wait" && lacks_pictures ? "lacking" : kind] ?? "";

export function given({ back, history, given, given_class, locked, outline }) {
  const what = outline && given === "mend" ? "You edited this mask." : given_class ? `You relabelled it as ${given_class}.` : (GIVEN[given] ?? `You answered ${given}.`);
  return `${back} of ${history.toLocaleString()} back. ${what} ${locked ? `It cannot be changed: ${locked}` : ""}`;
}

export function ended({ image, boxed, class: name }, answer) {
  const boxes = counted(boxed.length, "box", "boxes");
  const what = { skip: `Skipped ${image}.`, done: `Finished ${image}, with ${boxes}.`, absent: `No ${name} in ${image}.` };
  return what[answer] && `${what[answer]} Undo (u) reverses that.`;
}

export function progress({ task, progress: { done, total, seconds_left } }, unit) {
  if (task?.test) return `Test: ${task.done} of ${task.size}`;
  const minutes = Math.ceil(seconds_left / 60);
  const time = minutes < 90 ? `${minutes} min` : `${(minutes / 60).toFixed(minutes < 600 ? 1 : 0)} h`;
  const parts = [task && `Task: ${task.done} of ${task.size}`, `${done.toLocaleString()} of ${total.toLocaleString()} ${unit}`, minutes && `about ${time} left`];
  return parts.filter(Boolean).join(" · ");
}
