import { call, perform, start } from "./job";
import { Listener } from "./listener";
import { act, type Binary, pathOf, viewOf } from "./native";
import { Reply } from "./reply";
import { encode, type SpeechRequest } from "./requests";
import { handleOf, Resource } from "./resource";
import type { Known, Open, TaskOptions, Transcript } from "./results";
import { consentOf } from "./router";
import type { ReplyOptions } from "./session";

export interface ModelOptions {
  backend?: Known<"auto" | "measure" | "cpu" | "npu" | "vulkan" | "reference">;
  /** For accelerators' measurements and compiled graphs. Give one on a phone. */
  cacheFolder?: string;
  /** By default, the big cores. */
  threads?: number;
}

export type ModelDescription = Open<{
  task: Known<"chat" | "speech" | "embed">;
  takes_images: boolean;
  family: string;
  parameters: number;
  context_length: number;
  quant: string;
  file_bytes: number;
  backend: string;
  threads: number;
}>;

export interface TokenizeOptions {
  /** Add what the model puts around raw text, such as BOS. */
  addSpecial?: boolean;
  /** Text that spells a control token stays text. */
  plain?: boolean;
}

export interface EmbedOptions extends TaskOptions {
  /** One of the model's prompts, to go before each text. */
  promptName?: Known<"query" | "document">;
  /** Or text of the app's own. */
  prompt?: string;
  /** Keep only each vector's first values. */
  dimensions?: number;
  /** Cut a text that is too long, instead of failing. */
  truncate?: boolean;
  /** Give unit vectors, even if the model does not. */
  normalize?: boolean;
}

type EmbedUsage = { dimensions: number; tokens: number; truncated: number };
export type Embeddings = Open<{ vectors: Float32Array[] } & EmbedUsage>;

export interface ListenOptions extends ReplyOptions {
  /** By default 16000. */
  sampleRate?: number;
  /** By default 1. */
  channels?: number;
}

/** Its sessions and indexes keep it in memory until they are closed too. */
export class Model extends Resource {
  /** A .sedum file, by its path or `file:` URL. */
  static async open(path: string, options: ModelOptions = {}): Promise<Model> {
    const given = { ...options, path: pathOf(path), cacheFolder: pathOf(options.cacheFolder) };
    return new Model((await perform("model.open", given)).handle);
  }

  describe(): Promise<ModelDescription> {
    return call("model.describe", { model: handleOf(this) });
  }

  /** For heat, or for going to the background. Work sleeps where it is, and can be cancelled. */
  pause(): void {
    act("model.setPaused", { model: handleOf(this), paused: true });
  }

  resume(): void {
    act("model.setPaused", { model: handleOf(this), paused: false });
  }

  /** Uses fewer threads than it was opened with. Zero goes back to all. */
  setThreads(threads: number): void {
    act("model.setThreads", { model: handleOf(this), threads });
  }

  tokenize(text: string, options: TokenizeOptions = {}): Promise<number[]> {
    return call("model.tokenize", { ...options, model: handleOf(this), text });
  }

  /** The bytes of a character that the tokens leave unfinished become U+FFFD. */
  detokenize(tokens: ArrayLike<number>): Promise<string> {
    return call("model.detokenize", { model: handleOf(this), tokens: Int32Array.from(tokens) });
  }

  async embed(texts: readonly string[], options: EmbedOptions = {}): Promise<Embeddings> {
    const given = { ...options, model: handleOf(this), texts };
    const { value, bytes } = await perform<EmbedUsage>("model.embed", given, options);
    const values = new Float32Array(bytes ?? new ArrayBuffer(0));
    const vectors: Float32Array[] = [];
    for (let first = 0; first < values.length; first += value.dimensions) {
      vectors.push(values.subarray(first, first + value.dimensions));
    }
    return { ...value, vectors };
  }

  /** An audio file, by its path, its `file:` URL or its content. */
  transcribe(
    audio: string | Binary,
    request: SpeechRequest = {},
    { router, signal }: ReplyOptions = {},
  ): Reply<Transcript> {
    const open = () =>
      start("model.transcribe", {
        ...encode(request),
        ...(typeof audio === "string" ? { path: pathOf(audio) } : { bytes: viewOf(audio) }),
        model: handleOf(this),
        router: router && handleOf(router),
      });
    return new Reply(open, signal, consentOf(router));
  }

  async listen(request: SpeechRequest = {}, options: ListenOptions = {}): Promise<Listener> {
    const { router, signal } = options;
    const users = { model: handleOf(this), router: router && handleOf(router) };
    const given = { ...options, ...encode(request), ...users };
    const { handle } = await perform("model.listen", given, { signal });
    const open = () => start("listener.hear", { ...users, listener: handle });
    return new Listener(handle, new Reply(open, signal, consentOf(router)));
  }
}
