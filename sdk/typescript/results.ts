// What the engine gives back, with its own keys. docs/reference/api.md has their meanings.

/** Has these keys, and any that the engine gains. */
export type Open<T> = Readonly<T> & { readonly [key: string]: unknown };

/** One of these names, or one that the engine gains. */
export type Known<T extends string> = T | (string & {});

export interface Progress {
  stage: Known<"wait" | "download" | "verify" | "calibrate" | "convert" | "embed" | "note">;
  item: string;
  done: number;
  /** Zero if it is unknown. */
  total: number;
}

export interface TaskOptions {
  /** Aborting it stops the work, and the call then rejects. */
  signal?: AbortSignal | undefined;
  /** If it throws, the work stops and the call rejects with that. */
  onProgress?: ((progress: Progress) => void) | undefined;
}

export type ConsentQuestion = Open<{ url: string; reason: string; body: unknown }>;

export type Route = Open<{
  served_by: Known<"device" | "cloud" | "both">;
  code?: string;
  reason?: string;
  confidence?: number | null;
  model?: string;
  /** For `router.report`. Only an answer of the device's with a confidence has one. */
  id?: string;
  /** The body that left the device, if the request had `show_sent`. */
  sent?: string;
}>;

export type ToolCall = Open<{ id: string; name: string; arguments: unknown }>;

export type Completion = Open<{
  text: string;
  reasoning: string | null;
  tool_calls: readonly ToolCall[];
  finish_reason: Known<"stop" | "tool_calls" | "length" | "cancelled" | "content_filter">;
  context_full: boolean;
  dropped_messages: number;
  /** Exact up to 2^53. */
  seed: number | null;
  usage: Open<{ prompt_tokens: number; cached_tokens: number; completion_tokens: number }>;
  timings: Open<{ first_token_ms: number; prefill_tps: number; decode_tps: number }>;
  backend: string;
  /** Whether it answers a private conversation. `messageOf` then gives a private message. */
  private: boolean;
  route: Route;
}>;

export type Segment = Open<{
  text: string;
  start: number;
  end: number;
  language: string | null;
  /** Whisper's probability that there was no speech. */
  no_speech?: number;
  /** Of the text. A high one shows repetition. */
  compression_ratio: number;
  route: Route;
}>;

export type Transcript = Open<{
  /** Null for live sound. */
  text: string | null;
  language: string | null;
  duration: number;
  finish_reason: Known<"stop" | "cancelled">;
  damage: string | null;
  /** The times of any speech that the text lacks, in seconds. */
  untranscribed: readonly { start: number; end: number }[];
  route: Route;
}>;

type Logprob = { token: string; bytes: readonly number[]; id: number; logprob: number };

/** More types may come, so let a `switch` pass over those that it does not know. */
export type ReplyEvent<Result = Completion> =
  | { type: "text" | "reasoning"; text: string }
  | Open<{ type: "logprobs"; top_logprobs: readonly Logprob[] } & Logprob>
  | Open<{ type: "tool_call"; index: number; id?: string; name?: string; arguments: string }>
  | Open<{ type: "restart"; code: string; reason: string }>
  | ({ type: "segment" } & Segment)
  | Open<{ type: "partial"; text: string; start: number; audio_ms: number }>
  | Open<{ type: "progress"; audio_ms: number; share?: number }>
  | { type: "unknown"; kind: number; data: string }
  | { type: "done"; result: Result };
