import { call } from "./job";
import { nameArguments, type Place, platform } from "./platform";
import type { Known, Open, TaskOptions } from "./results";

export interface StoreOptions {
  /** By default one of the app's own, which the package's README names. */
  folder?: string;
  /** A mirror of the Hugging Face Hub. */
  endpoint?: string;
  /** For gated and private models. */
  token?: string;
}

export type Quant = Known<"int3" | "int4" | "int5" | "int6" | "int8" | "f32" | "original">;

export interface PullOptions extends TaskOptions {
  quant?: Quant;
  /** For converting. */
  threads?: number;
}

export type StoredModel = Open<{
  name: string;
  quant: string;
  path: string;
  bytes: number;
  complete: boolean;
}>;

/** A folder of downloaded models. It holds nothing that needs closing. */
export class Store {
  private readonly options: StoreOptions;

  constructor(options: StoreOptions = {}) {
    this.options = { ...options };
  }

  /**
   * The path of a .sedum file for a catalogue name, a Hugging Face repository or file, a URL, or a
   * local file. It is downloaded and converted once. A pull that was stopped goes on where it was.
   */
  async pull(name: Place, options: PullOptions = {}): Promise<string> {
    const { endpoint, token } = this.options;
    const { quant, threads } = options;
    const given = { folder: folderOf(this.options), endpoint, token, quant, threads };
    return call("store.pull", { ...given, ...nameArguments(name) }, options);
  }

  async list(): Promise<StoredModel[]> {
    return call("store.list", { folder: folderOf(this.options) });
  }

  /** Removes one precision of a model or, without `quant`, all that is stored under its name. */
  async remove(name: Place, { quant }: { quant?: Quant } = {}): Promise<void> {
    await call("store.remove", { folder: folderOf(this.options), quant, ...nameArguments(name) });
  }
}

export function folderOf({ folder }: { folder?: string }): string | undefined {
  return folder ? platform.pathOf(folder) : platform.defaultFolder();
}
