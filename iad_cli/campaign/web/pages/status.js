// The pictures of what was skipped, or said not to be there. Each leads to the review.

import { card } from "./cards.js";
import { ask } from "./outbox.js";

const MOST = 10;

for (const gallery of document.querySelectorAll("[data-source]")) {
  const { source } = gallery.dataset;
  const { reply } = await ask(`gallery?source=${source}&order=newest`, null, () => {});
  for (const each of reply.cards?.slice(0, MOST) ?? []) {
    gallery.appendChild(card(each, () => "#00e676")).addEventListener("click", () => location.assign(`review#source=${source}`));
  }
}
