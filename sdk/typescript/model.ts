import { type Binary, viewOf } from "./engine";
import { call, perform } from "./job";
import { Listener } from "./listener";
import { mediaArguments, modelArguments, type Place, platform } from "./platform";
import { Reply } from "./reply";
import { keysOf, type SpeechRequest } from "./requests";
import { handleOf, Resource } from "./resource";
import type { Known, Open, TaskOptions, Transcript } from "./results";
import { consentOf } from "./router";
import type { ReplyOptions } from "./session";

export interface ModelOptions extends TaskOptions {
  backend?: Known<"auto" | "measure" | "cpu" | "npu" | "vulkan" | "reference">;
  /** For accelerators' measurements and compiled graphs. Give one on a phone. */
  cacheFolder?: string;
  /** By default, the big cores. */
  threads?: number;
}

export type ModelDescription = Open<{
  task: Known<"chat" | "speech" | "embed" | "draft">;
  takes_images: boolean;
  takes_sound: boolean;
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
  /** A .sedum file, wherever it lies. */
  static async open(file: Place, options: ModelOptions = {}): Promise<Model> {
    const { backend, threads, cacheFolder } = options;
    const cache_folder = cacheFolder && platform.pathOf(cacheFolder);
    const given = { ...(await modelArguments(file, options)), backend, threads, cache_folder };
    return new Model((await perform("model.open", given, { signal: options.signal })).handle);
  }

  async describe(): Promise<ModelDescription> {
    return call("model.describe", { model: handleOf(this) });
  }

  /** For heat, or for going to the background. Work sleeps where it is, and can be cancelled. */
  pause(): void {
    platform.act("model.pause", { model: handleOf(this) });
  }

  resume(): void {
    platform.act("model.resume", { model: handleOf(this) });
  }

  /** A LoRA adapter as PEFT saves it. A request chooses it by this name, as its `adapter`. */
  async addAdapter(name: string, folder: string): Promise<void> {
    const given = { model: handleOf(this), name, folder: platform.pathOf(folder) };
    await call("model.add_adapter", given);
  }

  async removeAdapter(name: string): Promise<void> {
    await call("model.remove_adapter", { model: handleOf(this), name });
  }

  /** A smaller model with the same tokenizer, which speeds replies up and never changes them. */
  async setDraft(draft: Model | undefined): Promise<void> {
    await call("model.set_draft", { model: handleOf(this), draft: draft && handleOf(draft) });
  }

  /** Uses fewer threads than it was opened with. Zero goes back to all. */
  setThreads(threads: number): void {
    platform.act("model.set_threads", { model: handleOf(this), threads });
  }

  async tokenize(text: string, { addSpecial, plain }: TokenizeOptions = {}): Promise<number[]> {
    return call("model.tokenize", { model: handleOf(this), text, add_special: addSpecial, plain });
  }

  /** The bytes of a character that the tokens leave unfinished become U+FFFD. */
  async detokenize(tokens: ArrayLike<number>): Promise<string> {
    return call("model.detokenize", { model: handleOf(this), tokens: Array.from(tokens) });
  }

  async embed(texts: readonly string[], options: EmbedOptions = {}): Promise<Embeddings> {
    const { promptName: prompt_name, prompt, dimensions, truncate, normalize } = options;
    const model = handleOf(this);
    const given = { model, texts, prompt_name, prompt, dimensions, truncate, normalize };
    const { value, bytes } = await perform<EmbedUsage>("model.embed", given, options);
    const values = new Float32Array(bytes ?? new ArrayBuffer(0));
    const vectors: Float32Array[] = [];
    for (let first = 0; first < values.length; first += value.dimensions) {
      vectors.push(values.subarray(first, first + value.dimensions));
    }
    return { ...value, vectors };
  }

  /** An audio file, wherever it lies, or its content. */
  transcribe(
    audio: Place | Binary,
    request: SpeechRequest = {},
    { router, signal }: ReplyOptions = {},
  ): Reply<Transcript> {
    const open = () => {
      const given = this.speechArguments(request, { router });
      return audio instanceof ArrayBuffer || ArrayBuffer.isView(audio)
        ? platform.start("model.transcribe", given, viewOf(audio))
        : platform.start("model.transcribe", { ...given, ...mediaArguments(audio) });
    };
    return new Reply(open, signal, consentOf(router));
  }

  async listen(request: SpeechRequest = {}, options: ListenOptions = {}): Promise<Listener> {
    const { router, signal, sampleRate: sample_rate, channels } = options;
    const given = { ...this.speechArguments(request, options), sample_rate, channels };
    const open = () => platform.start("model.listen", given);
    const reply = new Reply<Transcript>(open, signal, consentOf(router));
    return new Listener(await reply.started(), reply, channels || 1);
  }

  private speechArguments(request: SpeechRequest, { router }: ReplyOptions) {
    return { model: handleOf(this), router: router && handleOf(router), request: keysOf(request) };
  }
}
