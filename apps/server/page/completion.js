// How a conversation becomes a request, and how a stream fills in a reply.

import { streamChat } from "./api.js";
import { chosenVersion, currentVersion } from "./conversation.js";
import { messageOf } from "./format.js";

/**
 * @typedef {import("./conversation.js").Conversation} Conversation
 * @typedef {import("./conversation.js").Exchange} Exchange
 * @typedef {import("./conversation.js").Message} Message
 */

/**
 * @param {Message} message
 * @param {boolean} acceptsImages
 */
export function userContent({ prompt, pictures }, acceptsImages) {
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
    show_sent: true,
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
    exchange.error = messageOf(error);
  }
}
