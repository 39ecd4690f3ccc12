// The server's HTTP API. Every failure is thrown as an Error whose message can be shown as it is.

import { askForKey, authorization } from "./key.js";
import { watched } from "./watchdog.js";

/**
 * @typedef {{private_bytes: number, mapped_bytes: number, peak_bytes: number, state_bytes: number,
 *   ceiling_bytes: number, device_bytes: number}} Memory
 * @typedef {"chat" | "speech" | "embed" | "draft"} Task
 * @typedef {{id: string, task?: Task, takes_images: boolean} & ({loaded: false} | {loaded: true,
 *   family: string, quant: string, parameters: number, context_length: number,
 *   file_bytes: number, backend: string})} ServedModel
 * @typedef {{name: string, task?: Task, quant: string, bytes: number,
 *   complete: boolean}} InstalledModel
 * @typedef {{name: string, repository: string, task?: Task, parameters: number,
 *   file_bytes: number, memory_bytes: number, licence: string, gated: boolean, fits: boolean,
 *   installed: boolean, takes_images?: boolean}} CatalogueModel
 * @typedef {{status: string, total?: number, completed?: number}} Progress
 * @typedef {{host: string, model: string, redacts: boolean, used_tokens: number,
 *   budget_tokens: number, obstacle: string | null}} Cloud
 * @typedef {{served_by: "device" | "cloud", model?: string, confidence?: number | null,
 *   reason?: string, code?: string, sent?: string}} Route A reply's first chunk has only the first
 *   two, and `sent` with its `reason`.
 * @typedef {{text: string, untranscribed?: {start: number, end: number}[],
 *   route: {served_by: "device" | "cloud" | "both", reason: string}}} Transcript
 *
 * @typedef {object} Status
 * @property {string} version
 * @property {{processor: string, kernels: string, threads: number, memory: Memory}} device
 * @property {{active: number, queued: number}} requests
 * @property {Cloud | null} cloud
 * @property {boolean} [manages_models] Whether the page may get and remove models.
 * @property {ServedModel[]} models
 * @property {InstalledModel[]} installed
 * @property {CatalogueModel[]} catalogue
 *
 * @typedef {{first_token_ms?: number, prefill_tps?: number, decode_tps?: number}} Timings
 * @typedef {{prompt_tokens: number, completion_tokens: number,
 *   prompt_tokens_details?: {cached_tokens: number}}} Usage
 * @typedef {{content?: string, reasoning_content?: string, restart?: object}} Delta
 *
 * @typedef {object} Chunk
 * @property {{delta?: Delta, finish_reason?: string | null}[]} [choices]
 * @property {Timings} [timings]
 * @property {number} [dropped_messages]
 * @property {Route} [route]
 * @property {Usage} [usage]
 * @property {{message: string}} [error]
 */

// The server hangs up on a larger body, which a browser reports as a failure of the network.
const MAX_CHAT_BYTES = 64 * 2 ** 20;
const CONNECTION_LOST = "The connection broke before the reply was finished.";
const PULL_BROKEN = "The connection broke. Try again, and the download goes on where it stopped.";
const JSON_HEADERS = { "Content-Type": "application/json" };

/**
 * @param {string} path
 * @param {{method?: string, headers?: Record<string, string>, body?: string | FormData,
 *   signal?: AbortSignal}} options
 * @returns {Promise<Response>}
 */
async function request(path, options = {}) {
  const headers = { ...options.headers, ...authorization() };
  const pending = fetch(path, { ...options, headers, cache: "no-store" });
  const response = await watched(pending).catch(() => {
    throw new Error("The server cannot be reached. Check that sedum serve is still running.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  if (response.status === 401 && (await askForKey())) return request(path, options);
  // The routes that manage models give a plain string, and the others OpenAI's object.
  const message = typeof body?.error === "string" ? body.error : body?.error?.message;
  throw new Error(message || `The server answered with status ${response.status}.`);
}

/** @returns {Promise<Status>} */
export async function fetchStatus() {
  return (await request("api/status")).json();
}

/** @param {{task?: Task}} model */
export function taskOf(model) {
  return model.task ?? "chat";
}

/**
 * @param {ServedModel[]} models
 * @param {Task} task
 */
export function idsFor(models, task) {
  return models.filter((model) => taskOf(model) === task).map((model) => model.id);
}

/**
 * @param {{file: File, model: string, isPrivate: boolean}} options
 * @param {AbortSignal} signal
 * @returns {Promise<Transcript>}
 */
export async function transcribe({ file, model, isPrivate }, signal) {
  const body = new FormData();
  body.set("model", model);
  body.set("response_format", "json");
  if (isPrivate) body.set("private", "true");
  body.set("file", file);
  const response = await request("v1/audio/transcriptions", { method: "POST", body, signal });
  return response.json().catch(() => {
    throw new Error(CONNECTION_LOST);
  });
}

/**
 * @param {Response} response
 * @param {string} whenBroken The message of the error if the connection breaks.
 */
async function* linesOf(response, whenBroken) {
  if (!response.body) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const read = () => watched(reader.read());
  let unfinished = "";
  try {
    for (let piece = await read(); !piece.done; piece = await read()) {
      const lines = (unfinished + piece.value).split("\n");
      unfinished = lines.pop() ?? "";
      yield* lines;
    }
  } catch {
    throw new Error(whenBroken);
  } finally {
    reader.cancel().catch(() => {});
  }
}

/**
 * Streams a chat completion, and throws unless it reaches a finish_reason.
 * @param {object} body
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Chunk>}
 */
export async function* streamChat(body, signal) {
  const json = JSON.stringify({ ...body, stream: true, stream_options: { include_usage: true } });
  if (new Blob([json]).size > MAX_CHAT_BYTES) {
    throw new Error("The conversation is over 64 MB. Send fewer images, or start a new chat.");
  }
  const response = await request("v1/chat/completions", {
    method: "POST",
    headers: JSON_HEADERS,
    body: json,
    signal,
  });
  let finished = false;
  for await (const line of linesOf(response, CONNECTION_LOST)) {
    // The server writes each event on a single line.
    if (!line.startsWith("data:")) continue;
    const data = line.slice("data:".length).trim();
    // Reading on to the end of the body lets the browser use the connection again.
    if (data === "[DONE]") continue;
    /** @type {Chunk} */
    const chunk = JSON.parse(data);
    if (chunk.error) throw new Error(chunk.error.message || "The server could not reply.");
    finished ||= Boolean(chunk.choices?.[0]?.finish_reason);
    yield chunk;
  }
  if (!finished) throw new Error(CONNECTION_LOST);
}

/**
 * Downloads a model if it is not installed, and has it served. Throws unless that succeeds.
 * @param {string} model
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Progress>}
 */
export async function* pullModel(model, signal) {
  const options = {
    method: "POST",
    headers: JSON_HEADERS,
    body: JSON.stringify({ model }),
    signal,
  };
  let succeeded = false;
  for await (const line of linesOf(await request("api/pull", options), PULL_BROKEN)) {
    if (!line.trim()) continue;
    /** @type {Progress & {error?: string}} */
    const progress = JSON.parse(line);
    if (progress.error) throw new Error(progress.error);
    if (progress.status === "success") succeeded = true;
    else yield progress;
  }
  if (!succeeded) throw new Error(PULL_BROKEN);
}

/** @param {string} model */
export async function deleteModel(model) {
  const body = JSON.stringify({ model });
  await request("api/delete", { method: "DELETE", headers: JSON_HEADERS, body });
}
