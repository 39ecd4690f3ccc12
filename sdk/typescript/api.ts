// All that both packages export, but for the hook, which needs React.
export type { CatalogueEntry, DeviceDescription } from "./device";
export { describeCatalogue, describeDevice, setMemoryCeiling, trimMemory, version } from "./device";
export { type ErrorKind, SedumError } from "./errors";
export { Image, type Pixels } from "./image";
export type { Listener } from "./listener";
export { messageOf } from "./messages";
export type {
  Embeddings,
  EmbedOptions,
  ListenOptions,
  ModelDescription,
  ModelOptions,
  TokenizeOptions,
} from "./model";
export { Model } from "./model";
export type { Reply } from "./reply";
export type {
  ChatRequest,
  ChatSettings,
  ContentPart,
  JsonSchema,
  Message,
  ResponseFormat,
  SpeechRequest,
  Tool,
} from "./requests";
export type {
  Completion,
  ConsentQuestion,
  Progress,
  ReplyEvent,
  Route,
  Segment,
  TaskOptions,
  ToolCall,
  Transcript,
} from "./results";
export type {
  AddOptions,
  AddReport,
  IndexDescription,
  IndexedDocument,
  IndexOptions,
  Passage,
  SearchOptions,
} from "./retrieval";
export { Index } from "./retrieval";
export type { CalibrationState, PrepareOptions, RouterDescription, RouterOptions } from "./router";
export { Router } from "./router";
export { type ReplyOptions, Session } from "./session";
export { type PullOptions, type Quant, Store, type StoredModel, type StoreOptions } from "./store";
