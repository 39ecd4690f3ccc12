import { type Consent, call, perform } from "./job";
import type { Model } from "./model";
import { platform } from "./platform";
import { handleOf, Resource } from "./resource";
import type { Known, Open, TaskOptions } from "./results";
import { folderOf } from "./store";

export interface RouterOptions {
  /** Of an OpenAI-compatible API. */
  url: string;
  model: string;
  apiKey?: string;
  /**
   * Asked before a request leaves, and may take its time. Only `true` allows it. If it throws, the
   * reply fails with that. Without one, every hand-off is allowed.
   */
  consent?: Consent;
  /** Without one, no sound ever leaves. */
  speechModel?: string;
  /** Where calibrations are kept. By default, as for a store. */
  folder?: string;
  /** The most that it may use, in and out. Zero allows nothing. By default there is no limit. */
  budgetTokens?: number;
  /** Of silence from the cloud. By default 20. */
  timeoutSeconds?: number;
  /** For an answer to start, over all attempts. By default 45, or 300 with signs of life. */
  deadlineSeconds?: number;
  /** False sends personal data and secrets as they are. */
  redact?: boolean;
}

export interface PrepareOptions extends TaskOptions {
  /** The path of a file from `sedum calibrate`. */
  calibration?: string;
  /** False leaves a provisional probe as it is. A browser and Node always do. */
  background?: boolean;
}

/** How far a model's calibration has come. */
export type CalibrationState = Open<{
  /** The model's identity. */
  model: string;
  /** Until it is, replies have no confidence. */
  ready: boolean;
  /** From 0 to 1. */
  progress: number;
  /** What holds it up. */
  problem: string | null;
}>;

export type RouterDescription = Open<{
  host: string;
  model: string;
  used_tokens: number;
  obstacle: Known<"no_cloud" | "offline" | "budget" | "cloud_down"> | null;
  calibrations: readonly CalibrationState[];
}>;

const consents = new WeakMap<Router, Consent>();

export function consentOf(router: Router | undefined): Consent | undefined {
  return router && consents.get(router);
}

/** Hands requests that the device would answer badly to a cloud. */
export class Router extends Resource {
  static async create(options: RouterOptions): Promise<Router> {
    const { consent } = options;
    const given = {
      url: options.url,
      model: options.model,
      api_key: options.apiKey,
      speech_model: options.speechModel,
      asks_consent: consent !== undefined,
      redact: options.redact,
      folder: folderOf(options),
      budget_tokens: options.budgetTokens,
      timeout_seconds: options.timeoutSeconds,
      deadline_seconds: options.deadlineSeconds,
    };
    const router = new Router((await perform("router.create", given)).handle);
    if (consent) consents.set(router, consent);
    return router;
  }

  /** A router that only gives replies a confidence. */
  static async withoutCloud(options: Pick<RouterOptions, "folder"> = {}): Promise<Router> {
    const given = { folder: folderOf(options), no_cloud: true };
    return new Router((await perform("router.create", given)).handle);
  }

  /**
   * Readies it to judge a model's replies. If the model has no calibration, this waits some seconds
   * for a provisional probe, and the real one is fitted in the background. Until that is ready, a
   * reply's confidence is null.
   */
  async prepare(model: Model, options: PrepareOptions = {}): Promise<void> {
    const calibration = options.calibration && platform.pathOf(options.calibration);
    const { background } = options;
    const given = { router: handleOf(this), model: handleOf(model), calibration, background };
    await call("router.prepare", given, options);
  }

  /** Says whether the device's answer was right, by the `id` of a recent reply's route. */
  async report(id: string, right: boolean): Promise<void> {
    await call("router.report", { router: handleOf(this), id, right });
  }

  /** Corrects the model's calibration by its reports, and gives their number. */
  async refit(model: Model, options: TaskOptions = {}): Promise<number> {
    const given = { router: handleOf(this), model: handleOf(model) };
    return (await call<{ reports: number }>("router.refit", given, options)).reports;
  }

  /** For the system's word on the network. It starts out online. */
  setOnline(online: boolean): void {
    platform.act("router.set_online", { router: handleOf(this), online });
  }

  async describe(): Promise<RouterDescription> {
    return call("router.describe", { router: handleOf(this) });
  }
}
