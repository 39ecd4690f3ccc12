// A conversation as plain data.
//
// Regenerating or editing adds a version to the last turn, and overwrites nothing. The private mark
// is on the turn, so every version of a private message has it, and it is never taken off.

import { randomId } from "./encrypted.js";

/**
 * @typedef {import("./images.js").Picture} Picture
 * @typedef {{prompt: string, pictures: Picture[]}} Message
 */

/**
 * @typedef {object} Conversation
 * @property {string} id
 * @property {string} title As the user gave it, or "".
 * @property {number} updatedAt When its last message was sent, in milliseconds since 1970.
 * @property {string[]} revisions The one that the archive is known to have ("" if none), and then
 *   one for each change since. A private conversation has none, once it is out of the archive.
 * @property {string} cacheKey
 * @property {Turn[]} turns
 */

/**
 * A message and the reply to it.
 * @typedef {object} Exchange
 * @property {string} prompt
 * @property {Picture[]} pictures
 * @property {number} [lostPictures] How many the browser did not keep across a reload.
 * @property {number} [unseenPictures] How many were not sent, because the model takes no images.
 * @property {string} model The model that was asked. If a cloud replied, `route` names its model.
 * @property {string} content
 * @property {string} reasoning
 * @property {"streaming" | "finished" | "stopped" | "failed"} state
 * @property {string} [finishReason]
 * @property {boolean} [isRepeat] It was regenerated, and came out as before.
 * @property {string} [error]
 * @property {number} [droppedMessages]
 * @property {import("./api.js").Route} [route]
 * @property {import("./api.js").Timings} [timings]
 * @property {import("./api.js").Usage} [usage]
 */

/**
 * @typedef {object} Turn
 * @property {Exchange[]} versions The oldest first.
 * @property {number} chosen The version that the conversation goes on from.
 * @property {boolean} [hasAttempt] The last version is a retry that has not been chosen.
 * @property {boolean} isPrivate
 * @property {boolean} [wasDictatedInCloud]
 * @property {boolean} [hasUnknownAttempt] A version that was dropped as empty may have been sent.
 */

const TITLE_CHARACTERS = 80;

/** @returns {Conversation} */
export function newConversation() {
  const updatedAt = Date.now();
  return { id: randomId(), title: "", updatedAt, revisions: [""], cacheKey: randomId(), turns: [] };
}

/** @param {Conversation} conversation One that has turns. */
export function titleOf({ title, turns }) {
  if (title) return title;
  const { prompt, pictures } = chosenVersion(turns[0]);
  // By code points, so that no emoji is cut in half.
  const start = [...prompt.slice(0, 10 * TITLE_CHARACTERS).replace(/\s+/g, " ")];
  const ending = start.length > TITLE_CHARACTERS ? "…" : "";
  return start.slice(0, TITLE_CHARACTERS).join("") + ending || pictures[0]?.name || "Images";
}

/** @param {Conversation} conversation */
export function picturesOf({ turns }) {
  return turns.flatMap(({ versions }) => versions).flatMap(({ pictures }) => pictures);
}

/** @param {Conversation} conversation */
export function isReplying({ turns }) {
  return turns.some((turn) => currentVersion(turn).state === "streaming");
}

/** @param {Conversation} conversation */
export function isPrivate({ turns }) {
  return turns.some((turn) => turn.isPrivate);
}

/** @param {Exchange} exchange */
export function hasLeft({ route }) {
  return Boolean(route?.sent) || route?.served_by === "cloud";
}

/** @param {Turn} turn */
export function chosenVersion({ versions, chosen }) {
  return versions[chosen];
}

/**
 * The version that was last asked for or chosen.
 * @param {Turn} turn
 */
export function currentVersion({ versions, chosen, hasAttempt }) {
  return versions[hasAttempt ? versions.length - 1 : chosen];
}

/**
 * @param {Turn} turn
 * @param {number} index
 */
export function chooseVersion(turn, index) {
  turn.chosen = index;
  turn.hasAttempt = false;
}

/**
 * Adds a version whose reply is yet to come.
 * @param {Turn} turn
 * @param {Message} message
 * @param {string} model
 */
export function addVersion(turn, { prompt, pictures }, model) {
  /** @type {Exchange} */
  const exchange = { prompt, pictures, model, content: "", reasoning: "", state: "streaming" };
  const chosen = chosenVersion(turn);
  /** @param {Exchange} other */
  const isWorthKeeping = (other) =>
    other.content ||
    other.reasoning ||
    other.route?.sent ||
    other.prompt !== prompt ||
    other.pictures.some(({ url }) => !pictures.some((picture) => picture.url === url));
  if (turn.versions.some((other) => !isWorthKeeping(other) && !other.route)) {
    turn.hasUnknownAttempt = true;
  }
  turn.versions = [...turn.versions.filter(isWorthKeeping), exchange];
  turn.hasAttempt = Boolean(chosen?.content);
  turn.chosen = turn.versions.indexOf(turn.hasAttempt ? chosen : exchange);
  return exchange;
}

/**
 * @param {Turn} turn
 * @param {Exchange} exchange
 */
export function repeatsEarlierVersion({ versions }, exchange) {
  if (!exchange.finishReason || !exchange.content) return false;
  /** @param {Exchange} other */
  const isSame = (other) => other.prompt === exchange.prompt && other.content === exchange.content;
  return versions.some((other) => other !== exchange && other.finishReason && isSame(other));
}

/**
 * Ends the turn's latest reply, and chooses it unless the chosen reply is more complete.
 * @param {Turn} turn
 */
export function endReply(turn) {
  const latest = currentVersion(turn);
  if (latest.state === "streaming") latest.state = latest.finishReason ? "finished" : "stopped";
  const { state, content } = chosenVersion(turn);
  const isBetter =
    latest.state === "finished"
      ? Boolean(latest.content)
      : state !== "finished" && latest.content.length >= content.length;
  if (isBetter) chooseVersion(turn, turn.versions.indexOf(latest));
}
