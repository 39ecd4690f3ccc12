// A conversation as plain data: how it becomes a request, and how a stream fills in a reply.

import { streamChat } from "./api.js";

/**
 * A message and the reply to it.
 * @typedef {object} Exchange
 * @property {string} prompt
 * @property {string} model
 * @property {string} content
 * @property {string} reasoning
 * @property {"streaming" | "finished" | "stopped" | "failed"} state
 * @property {string} [finishReason]
 * @property {string} [error]
 * @property {number} [droppedMessages]
 * @property {boolean} isPrivate
 * @property {import("./api.js").Route} [route]
 * @property {import("./api.js").Timings} [timings]
 * @property {import("./api.js").Usage} [usage]
 */

/**
 * @param {string} prompt
 * @param {string} model
 * @param {boolean} isPrivate
 * @returns {Exchange}
 */
export function newExchange(prompt, model, isPrivate) {
  return { prompt, model, isPrivate, content: "", reasoning: "", state: "streaming" };
}

/**
 * @param {Exchange[]} earlier
 * @param {Exchange} exchange
 * @param {import("./settings.js").Settings} settings
 */
export function chatRequest(earlier, exchange, { systemPrompt, temperature, maxTokens }) {
  const messages = systemPrompt ? [{ role: "system", content: systemPrompt }] : [];
  for (const { prompt, content, state } of earlier) {
    // A message that was refused would be refused again, and some templates insist on alternation.
    if (state === "failed" && !content) continue;
    messages.push({ role: "user", content: prompt }, { role: "assistant", content });
  }
  messages.push({ role: "user", content: exchange.prompt });
  return {
    model: exchange.model,
    messages,
    truncation: "auto",
    temperature,
    max_tokens: maxTokens,
    restart: true,
    // Every request carries the whole conversation, so one private message keeps it all here.
    private: [...earlier, exchange].some(({ isPrivate }) => isPrivate),
  };
}

/**
 * Streams the reply into the exchange. Never throws: a failure is one of the exchange's states.
 * @param {Exchange} exchange
 * @param {{request: object, signal: AbortSignal, onProgress: () => void}} options
 */
export async function receiveReply(exchange, { request, signal, onProgress }) {
  try {
    for await (const chunk of streamChat(request, signal)) {
      const choice = chunk.choices?.[0];
      if (choice?.delta?.restart) Object.assign(exchange, { content: "", reasoning: "" });
      exchange.route = chunk.route ?? exchange.route;
      exchange.content += choice?.delta?.content ?? "";
      exchange.reasoning += choice?.delta?.reasoning_content ?? "";
      exchange.finishReason = choice?.finish_reason ?? exchange.finishReason;
      exchange.droppedMessages = chunk.dropped_messages ?? exchange.droppedMessages;
      exchange.timings = chunk.timings ?? exchange.timings;
      exchange.usage = chunk.usage ?? exchange.usage;
      onProgress();
    }
    exchange.state = "finished";
  } catch (error) {
    if (exchange.finishReason) {
      exchange.state = "finished";
    } else if (signal.aborted) {
      exchange.state = "stopped";
    } else {
      exchange.state = "failed";
      exchange.error = error instanceof Error ? error.message : String(error);
    }
  }
}
