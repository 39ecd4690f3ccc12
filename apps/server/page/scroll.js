// Keeps the end of the conversation in view, but only for a reader who is already there.

import { find } from "./dom.js";

// Scroll positions are fractional and heights are rounded.
const TOLERANCE_PIXELS = 4;

const scroller = find("scroller", HTMLElement);
const latest = find("latest", HTMLButtonElement);

let following = true;
let lastTop = 0;

function track() {
  // A hidden view has no geometry.
  if (!scroller.clientHeight) return;
  const below = scroller.scrollHeight - scroller.clientHeight - scroller.scrollTop;
  if (below <= TOLERANCE_PIXELS) following = true;
  else if (scroller.scrollTop < lastTop) following = false;
  lastTop = scroller.scrollTop;
  latest.hidden = following;
}

export function scrollToEnd() {
  following = true;
  scroller.scrollTop = scroller.scrollHeight;
  track();
}

/** @param {() => void} change Something that may make the conversation longer. */
export function keepScrollPosition(change) {
  // The reader may have moved since the last scroll event.
  track();
  change();
  if (following) scrollToEnd();
}

scroller.addEventListener("scroll", track);
latest.addEventListener("click", scrollToEnd);
new ResizeObserver(() => following && scrollToEnd()).observe(scroller);
