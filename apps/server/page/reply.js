// The one reply that may be streaming: asking for it, drawing it, and stopping it.

import { receiveReply } from "./completion.js";
import { endReply, hasLeft, repeatsEarlierVersion } from "./conversation.js";
import { saveConversation } from "./history.js";
import { keepScrollPosition } from "./scroll.js";

/**
 * @typedef {object} Job
 * @property {import("./conversation.js").Conversation} conversation
 * @property {import("./conversation.js").Turn} turn
 * @property {import("./conversation.js").Exchange} exchange
 * @property {{temperature?: number}} request
 * @property {boolean} mustDiffer From the turn's earlier replies.
 * @property {() => void} update Draws the turn.
 */

// The browser often shares its cores with the model, so it draws far less often than tokens come,
// and less often still when formulas and code make a drawing slow.
const DRAW_MILLISECONDS = 50;
const REST_PER_DRAWING = 4;
// A tab that is closed or killed loses at most this much of a reply.
const SAVE_MILLISECONDS = 5000;
// Tried in order until the reply differs. Many models are greedy by default: `min_p` makes them
// sample, and leaves the temperature of the others as it is.
const SAMPLINGS = [
  { min_p: 0.1 },
  { temperature: 1.2, min_p: 0.05 },
  { temperature: 2, min_p: 0.05 },
];

/** @type {{controller: AbortController, save: () => void} | null} */
let active = null;

export function isStreaming() {
  return active !== null;
}

export function stopReply() {
  active?.controller.abort();
}

/**
 * @param {Job} job
 * @param {{signal: AbortSignal, onProgress: () => void}} options
 */
async function receive({ turn, exchange, request, mustDiffer }, options) {
  const isFreeToSample = mustDiffer && request.temperature === undefined;
  for (const sampling of isFreeToSample ? SAMPLINGS : [{}]) {
    Object.assign(exchange, { content: "", reasoning: "", finishReason: undefined });
    await receiveReply(exchange, { request: { ...request, ...sampling }, ...options });
    exchange.isRepeat = mustDiffer && repeatsEarlierVersion(turn, exchange);
    // Asking a cloud again would cost the user money.
    if (!exchange.isRepeat || options.signal.aborted || hasLeft(exchange)) break;
  }
}

/** @param {Job} job */
export async function streamReply(job) {
  const controller = new AbortController();
  const save = () => saveConversation(job.conversation);
  active = { controller, save };

  let timer = 0;
  let rest = DRAW_MILLISECONDS;
  const draw = () => {
    clearTimeout(timer);
    timer = 0;
    const start = performance.now();
    keepScrollPosition(job.update);
    rest = Math.max(DRAW_MILLISECONDS, REST_PER_DRAWING * (performance.now() - start));
  };
  const onProgress = () => {
    timer ||= setTimeout(draw, rest);
  };
  // The seconds are counted while there is no token to show.
  const intervals = [setInterval(onProgress, 1000), setInterval(save, SAVE_MILLISECONDS)];
  save();
  await receive(job, { signal: controller.signal, onProgress });

  intervals.forEach(clearInterval);
  endReply(job.turn);
  active = null;
  draw();
  save();
}

addEventListener("pagehide", () => active?.save());
// A phone discards a hidden tab without another event.
document.addEventListener("visibilitychange", () => active?.save());
