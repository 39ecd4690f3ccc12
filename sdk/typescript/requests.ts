// Requests, with the engine's own keys, which are OpenAI's. docs/reference/api.md explains them.
import { wellFormed, wellFormedJson } from "./engine";
import { Image } from "./image";
import { handleOf } from "./resource";

export type JsonSchema = Readonly<Record<string, unknown>>;

export type ContentPart =
  | Image
  | { type: "text"; text: string }
  | { type: "image_url"; image_url: { url: string } }
  | { type: "input_audio"; input_audio: { data: string; format?: string } };

export interface Message {
  role: "system" | "developer" | "user" | "assistant" | "tool";
  content?: string | readonly ContentPart[] | null;
  reasoning_content?: string;
  tool_calls?: readonly {
    id: string;
    type: "function";
    function: { name: string; arguments: string };
    extra_content?: unknown;
  }[];
  tool_call_id?: string;
  name?: string;
  /** A conversation that holds a private message never leaves the device. */
  private?: boolean;
}

export interface Tool {
  type: "function";
  function: { name: string; description?: string; parameters?: JsonSchema; strict?: boolean };
}

export type ResponseFormat =
  | { type: "text" | "json_object" }
  | { type: "json_schema"; json_schema: { schema: JsonSchema; name?: string; strict?: boolean } }
  | { type: "regex"; regex: string }
  | { type: "grammar"; grammar: string };

interface Routed {
  route?: "auto" | "local" | "cloud";
  private?: boolean;
  /** Keys that the engine has and these types lack. They are sent beside the others. */
  extra?: Readonly<Record<string, unknown>>;
}

export interface ChatSettings extends Routed {
  response_format?: ResponseFormat;
  tools?: readonly Tool[];
  tool_choice?: "auto" | "none" | "required" | { type: "function"; function: { name: string } };
  parallel_tool_calls?: boolean;
  restart?: boolean;
  /** Puts the body that left the device in the route's `sent`. */
  show_sent?: boolean;
  prompt_cache_key?: string;
  /** The name of a LoRA adapter that was added to the model. */
  adapter?: string;
  reasoning_effort?: string;
  chat_template_kwargs?: Readonly<Record<string, unknown>>;
  truncation?: "auto" | "disabled";
  max_tokens?: number;
  stop?: string | readonly string[];
  ignore_eos?: boolean;
  temperature?: number;
  top_k?: number;
  top_p?: number;
  min_p?: number;
  repetition_penalty?: number;
  presence_penalty?: number;
  frequency_penalty?: number;
  logit_bias?: Readonly<Record<number, number>>;
  seed?: number;
  logprobs?: boolean;
  top_logprobs?: number;
  speculate?: boolean;
}

export type ChatRequest = ChatSettings &
  ({ messages: readonly Message[] } | { prompt: string | readonly number[] });

export interface SpeechRequest extends Routed {
  language?: string;
  translate?: boolean;
  prompt?: string;
  timestamps?: boolean;
  partials?: boolean;
  /** Seconds of silence that end an utterance, in the place of the usual rule. */
  pause?: number;
  min_confidence?: number;
}

export function keysOf({ extra, ...keys }: Routed): Record<string, unknown> {
  return { ...keys, ...extra };
}

/** A request as JSON, and the handles of the images that it names. */
export function encode(request: Routed): { json: string; images: number[] } {
  const images: number[] = [];
  const json = JSON.stringify(keysOf(request), (_, value: unknown) => {
    if (!(value instanceof Image)) return wellFormed(value);
    images.push(handleOf(value));
    return { type: "image_url", image_url: { url: value.url } };
  });
  return { json: wellFormedJson(json), images };
}

/** The engine's copy of a request names its images, but only the objects keep them alive. */
export function withImagesOf(original: ChatRequest, copy: ChatRequest): ChatRequest {
  const images = new Map<string, Image>();
  for (const { content } of "messages" in original ? original.messages : []) {
    for (const part of Array.isArray(content) ? content : []) {
      if (part instanceof Image) images.set(part.url, part);
    }
  }
  if (images.size === 0) return copy;
  return JSON.parse(JSON.stringify(copy), (_, value) => images.get(value?.image_url?.url) ?? value);
}
