import { call } from "./job";
import { platform } from "./platform";
import type { Open } from "./results";

export type DeviceDescription = Open<{
  processor: string;
  kernels: string;
  threads: number;
  memory: Open<{
    device_bytes: number;
    ceiling_bytes: number;
    private_bytes: number;
    mapped_bytes: number;
    state_bytes: number;
    peak_bytes: number;
  }>;
}>;

export type CatalogueEntry = Open<{
  name: string;
  repository: string;
  task: string;
  parameters: number;
  file_bytes: number;
  memory_bytes: number;
  licence: string;
  gated: boolean;
  run_on_real_weights: boolean;
  fits: boolean;
}>;

/** Of the engine. */
export function version(): string {
  return platform.version();
}

export function describeDevice(): Promise<DeviceDescription> {
  return call("device.describe", {});
}

/** The models that have a short name. */
export function describeCatalogue(): Promise<CatalogueEntry[]> {
  return call("catalogue.describe", {});
}

/** Bounds the resident memory of all models and sessions together. Zero means no bound. */
export async function setMemoryCeiling(bytes: number): Promise<void> {
  await call("memory.set_ceiling", { bytes });
}

/** For the system's low-memory warning: frees all but the sessions' own state. */
export async function trimMemory(): Promise<void> {
  await call("memory.trim", {});
}
