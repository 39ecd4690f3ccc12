// A conversation as plain data: how it becomes a request, and how a stream fills in a reply.
//
// Regenerating or editing adds a version to the last turn, and overwrites nothing. The private mark
// is on the turn, so every version of a private message has it, and it is never taken off.

import { streamChat } from "./api.js";
import { randomId } from "./encrypted.js";

/**
 * @typedef {import("./images.js").Picture} Picture
 * @typedef {{prompt: string, pictures: Picture[]}} Message
 * @typedef {{cacheKey: string, turns: Turn[]}} Conversation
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
 */

/** @returns {Conversation} */
export function newConversation() {
  return { cacheKey: randomId(), turns: [] };
}

/** @param {Conversation} conversation */
export function isPrivate({ turns }) {
  return turns.some((turn) => turn.isPrivate);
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
    other.prompt !== prompt ||
    other.pictures.some(({ url }) => !pictures.some((picture) => picture.url === url));
  turn.versions = [...turn.versions.filter(isWorthKeeping), exchange];
  turn.hasAttempt = Boolean(chosen?.content);
  turn.chosen = turn.versions.indexOf(turn.hasAttempt ? chosen : exchange);
  return exchange;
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

/**
 * @param {Message} message
 * @param {boolean} acceptsImages
 */
function userContent({ prompt, pictures }, acceptsImages) {
  if (!acceptsImages || pictures.length === 0) return prompt;
  const images = pictures.map(({ url }) => ({ type: "image_url", image_url: { url } }));
  return prompt ? [...images, { type: "text", text: prompt }] : images;
}

/**
 * The request for the latest version of the last turn.
 * @param {Conversation} conversation
 * @param {import("./settings.js").Settings & {model: string, acceptsImages: boolean}} options
 */
export function chatRequest({ cacheKey, turns }, options) {
  const { model, systemPrompt, temperature, maxTokens, acceptsImages } = options;
  /** @type {object[]} */
  const messages = systemPrompt ? [{ role: "system", content: systemPrompt }] : [];
  for (const turn of turns) {
    const isLast = turn === turns.at(-1);
    const exchange = isLast ? currentVersion(turn) : chosenVersion(turn);
    // A message that was refused would be refused again, and some templates insist on alternation.
    if (exchange.state === "failed" && !exchange.content) continue;
    const mark = turn.isPrivate ? { private: true } : {};
    messages.push({ role: "user", content: userContent(exchange, acceptsImages), ...mark });
    if (!isLast) messages.push({ role: "assistant", content: exchange.content, ...mark });
  }
  return {
    model,
    messages,
    truncation: "auto",
    temperature,
    max_tokens: maxTokens,
    restart: true,
    private: turns.some((turn) => turn.isPrivate),
    prompt_cache_key: cacheKey,
  };
}

/**
 * Streams the reply into the exchange, which is left for `endReply` to end unless it fails.
 * @param {Exchange} exchange
 * @param {{request: object, signal: AbortSignal, onProgress: () => void}} options
 */
export async function receiveReply(exchange, { request, signal, onProgress }) {
  try {
    for await (const chunk of streamChat(request, signal)) {
      const choice = chunk.choices?.[0];
      if (choice?.delta?.restart) {
        Object.assign(exchange, { content: "", reasoning: "", route: undefined });
      }
      exchange.route = chunk.route ?? exchange.route;
      exchange.content += choice?.delta?.content ?? "";
      exchange.reasoning += choice?.delta?.reasoning_content ?? "";
      exchange.finishReason = choice?.finish_reason ?? exchange.finishReason;
      exchange.droppedMessages = chunk.dropped_messages ?? exchange.droppedMessages;
      exchange.timings = chunk.timings ?? exchange.timings;
      exchange.usage = chunk.usage ?? exchange.usage;
      onProgress();
    }
  } catch (error) {
    if (exchange.finishReason || signal.aborted) return;
    exchange.state = "failed";
    exchange.error = error instanceof Error ? error.message : String(error);
  }
}
