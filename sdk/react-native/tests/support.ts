import {
  type ChatRequest,
  describeDevice,
  type ErrorKind,
  Model,
  Router,
  type RouterOptions,
  SedumError,
  Session,
} from "react-native-sedum";
import { host } from "./platform/host";

export const tests = new Map<string, () => Promise<void>>();

export function test(name: string, body: () => Promise<void>): void {
  tests.set(name, body);
}

export function assert(condition: unknown, what: string): asserts condition {
  if (!condition) throw new Error(`expected ${what}`);
}

export function same(actual: unknown, expected: unknown): void {
  const [given, wanted] = [JSON.stringify(actual), JSON.stringify(expected)];
  assert(given === wanted, `${wanted}, not ${given}`);
}

export async function thrownBy(action: () => unknown): Promise<unknown> {
  try {
    await action();
  } catch (error) {
    return error;
  }
  throw new Error(`expected an error from ${action}`);
}

export async function fails(kind: ErrorKind, action: () => unknown): Promise<SedumError> {
  const error = await thrownBy(action);
  assert(error instanceof SedumError && error.kind === kind, `${kind}, not ${error}`);
  return error;
}

export function sleep(milliseconds: number): Promise<void> {
  return new Promise((resolve) => setTimeout(resolve, milliseconds));
}

/** The runner's time limit fails a test whose condition never holds. */
export async function until(condition: () => unknown): Promise<void> {
  while (!(await condition())) await sleep(5);
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

export const fixture = (name: string): string => `${host.environment("SEDUM_FIXTURES")}/${name}`;
export const scratch = (name: string): string => `${host.environment("SCRATCH")}/${name}`;

export function modelOf(name: string): Promise<Model> {
  return Model.open(fixture(`${name}.sedum`), { threads: 1 });
}

export async function sessionOf(name: string): Promise<Session> {
  return Session.create(await modelOf(name));
}

export function routerOf(options: Partial<RouterOptions> = {}): Promise<Router> {
  const url = host.environment("SEDUM_TEST_CLOUD");
  return Router.create({ url, model: "echo", apiKey: "key", folder: scratch("store"), ...options });
}

export async function stateBytes(): Promise<number> {
  return (await describeDevice()).memory.state_bytes;
}

const messages = [{ role: "user", content: "Hello there, and more." }] as const;
export const ENDLESS = {
  messages,
  temperature: 1,
  seed: 1,
  ignore_eos: true,
} satisfies ChatRequest;
export const SHORT = { ...ENDLESS, max_tokens: 8 } satisfies ChatRequest;
export const TO_CLOUD = { messages, max_tokens: 64, route: "cloud" } satisfies ChatRequest;
