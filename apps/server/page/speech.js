// Speech to text in the composer: its two buttons, dropped files, and the line that reports on the
// one recording or transcription that may be under way.

import { transcribe } from "./api.js";
import { announce, element, fill, find } from "./dom.js";
import { clock, messageOf, sentence } from "./format.js";
import { showLiveText } from "./live-text.js";
import { MAX_SECONDS, record } from "./microphone.js";
import { speechModel } from "./settings.js";
import { onStatus, refreshStatus } from "./status.js";

/**
 * @typedef {"idle" | "opening" | "recording" | "transcribing" | "done" | "failed"} State
 * @typedef {(cancel: AbortSignal) => Promise<File | null>} Source Gives null for no audio at all.
 */

const PLACES = {
  device: "on this device",
  cloud: "in the cloud",
  both: "on this device and in the cloud",
};

// The server hangs up on a larger body, which a browser reports as a failure of the network.
const MAX_BYTES = 100 * 2 ** 20;
const LIVE_CHARACTERS = 240;

const liveText = find("speech-live", HTMLElement);
const view = find("chat-view", HTMLElement);
const line = find("speech", HTMLElement);
const recordButton = find("record", HTMLButtonElement);
const uploadButton = find("upload", HTMLButtonElement);
const closeButton = find("speech-close", HTMLButtonElement);
const retryButton = find("speech-retry", HTMLButtonElement);
const chooser = find("audio-file", HTMLInputElement);

/** @type {{isPrivate: () => boolean,
 *   onTranscript: (transcript: {text: string, isPrivate: boolean, hasLeft: boolean}) => void}} */
let composer;
/** @type {State} */
let state = "idle";
let hasCloud = false;
// Audio stays on the device if the composer was private at any time since the audio began.
let isPrivate = false;
let canceller = new AbortController();
let stopper = new AbortController();
/** @type {(() => void) | null} Sends the same audio again, so that a failure loses no recording. */
let retry = null;

export function isBusy() {
  return state === "opening" || state === "recording" || state === "transcribing";
}

/**
 * @param {State} next
 * @param {import("./dom.js").Child[]} message
 */
function show(next, ...message) {
  const hadFocus = line.contains(document.activeElement);
  state = next;
  line.dataset.state = state;
  line.hidden = state === "idle";
  line.classList.toggle("busy", isBusy());
  const text = find("speech-text", HTMLElement);
  fill(text, message);
  if (state !== "idle") announce(text.textContent ?? "");
  find("speech-meter", HTMLElement).hidden = state !== "recording";
  if (!isBusy()) liveText.textContent = "";
  retryButton.hidden = state !== "failed" || !retry;
  closeButton.textContent = isBusy() ? "Cancel" : "Dismiss";

  recordButton.title = state === "recording" ? "Stop recording and transcribe" : "Record speech";
  recordButton.classList.toggle("recording", state === "recording");
  recordButton.setAttribute("aria-label", recordButton.title);
  // Unlike `disabled`, this leaves the keyboard's focus where it is.
  recordButton.setAttribute("aria-disabled", String(isBusy() && state !== "recording"));
  uploadButton.setAttribute("aria-disabled", String(isBusy()));
  if (hadFocus) (line.hidden ? recordButton : closeButton).focus();
}

/** Whether new audio can be taken. If a model is what is missing, says how to get one. */
function checkReady() {
  if (isBusy()) return false;
  if (speechModel()) return true;
  show(
    "done",
    "No speech model is being served. Get one under ",
    element("a", { href: "#models" }, ["Models"]),
    ", or with ",
    element("code", {}, ["sedum pull parakeet:v3"]),
    ". If the server was started with a list of models, add it to that list.",
  );
  // One may have been pulled since the page last asked.
  refreshStatus().then(() => {
    if (speechModel() && !isBusy()) show("done", `${speechModel()} is now served. Try again.`);
  });
  return false;
}

/** @param {import("./api.js").Transcript} transcript */
function outcome({ text, route, untranscribed = [] }) {
  const place = PLACES[route.served_by];
  if (!text.trim()) {
    if (untranscribed.length > 0) return "";
    return `No speech was heard.${route.served_by === "device" ? "" : ` Checked ${place}.`}`;
  }
  return `Transcribed ${place}.${hasCloud && route.reason ? ` ${sentence(route.reason)}` : ""}`;
}

/** @param {import("./api.js").Transcript} transcript */
function omissions({ untranscribed = [] }) {
  if (untranscribed.length === 0) return null;
  const times = untranscribed.map(({ start, end }) => `${clock(start)}–${clock(Math.ceil(end))}`);
  return element("strong", {}, [` The speech at ${times.join(", ")} could not be transcribed.`]);
}

/**
 * @param {Source} source
 * @param {boolean} wasPrivate
 */
async function takeAudio(source, wasPrivate = composer.isPrivate()) {
  canceller = new AbortController();
  const { signal } = canceller;
  retry = null;
  isPrivate = wasPrivate;
  try {
    const file = await source(signal);
    signal.throwIfAborted();
    if (!file) return show("done", "No speech was heard.");
    isPrivate ||= composer.isPrivate();
    retry = () => takeFile(file, isPrivate);
    const transcript = await transcribe({ file, model: speechModel(), isPrivate }, signal);
    signal.throwIfAborted();
    retry = null;
    show("done", outcome(transcript), omissions(transcript));
    const text = transcript.text.trim();
    const hasLeft = transcript.route.served_by !== "device";
    isPrivate ||= composer.isPrivate();
    if (text) composer.onTranscript({ text, isPrivate, hasLeft });
    refreshStatus();
  } catch (error) {
    if (!signal.aborted) show("failed", messageOf(error));
  }
}

/**
 * An upload that fails does not say why, so what would make it fail is looked for first.
 * @param {File} file
 */
async function checked(file) {
  if (file.size > MAX_BYTES) throw new Error("The file is over 100 MB. Split or compress it.");
  await file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error(`${file.name} cannot be read. Choose an audio file.`);
    });
  return file;
}

/**
 * @param {File} file
 * @param {boolean} [wasPrivate]
 */
function takeFile(file, wasPrivate) {
  if (!checkReady()) return;
  show("transcribing", `Transcribing ${file.name}…`);
  takeAudio(() => checked(file), wasPrivate);
}

/** @type {Source} */
async function fromMicrophone(cancel) {
  stopper = new AbortController();
  show("opening", "Waiting for the microphone…");
  let recordedSeconds = 0;
  const recording = await record({
    stop: stopper.signal,
    cancel,
    onStart: (source) => {
      show("recording", "Recording");
      // The recording is transcribed whether or not its words can be shown meanwhile.
      showLiveText(source, speechModel(), (text) => {
        if (state !== "recording") return;
        const isLong = text.length > LIVE_CHARACTERS;
        liveText.textContent = isLong ? `…${text.slice(-LIVE_CHARACTERS)}` : text;
      }).catch(() => {});
      // The user went to another view while the browser was asking.
      if (view.hidden) stopper.abort();
    },
    onTick: (seconds, level) => {
      recordedSeconds = seconds;
      isPrivate ||= composer.isPrivate();
      find("speech-time", HTMLElement).textContent = `${clock(seconds)} / ${clock(MAX_SECONDS)}`;
      find("speech-level", HTMLProgressElement).value = level;
    },
  });
  // A double click leaves too little to decode.
  if (recordedSeconds < 0.3) return null;
  show("transcribing", "Transcribing the recording…");
  return recording;
}

function close() {
  if (isBusy()) announce("Cancelled");
  canceller.abort();
  retry = null;
  show("idle");
}

/** @param {File[]} files */
export function takeDroppedAudio(files) {
  if (files.length === 1) takeFile(files[0]);
  else if (checkReady()) {
    retry = null;
    show("failed", "Drop one audio file at a time.");
  }
}

/** Takes away the report of a transcription that is over. */
export function clearSpeechReport() {
  if (state === "done") show("idle");
}

/** @param {typeof composer} target */
export function startSpeech(target) {
  composer = target;
  recordButton.addEventListener("click", () => {
    if (state === "recording") stopper.abort();
    else if (checkReady()) takeAudio(fromMicrophone);
  });
  uploadButton.addEventListener("click", () => checkReady() && chooser.click());
  chooser.addEventListener("change", () => {
    const file = chooser.files?.[0];
    // Choosing the same file again would otherwise be no change.
    chooser.value = "";
    if (file) takeFile(file);
  });
  closeButton.addEventListener("click", close);
  retryButton.addEventListener("click", () => retry?.());
  addEventListener("keydown", (event) => {
    const isForAnother = event.isComposing || document.querySelector("dialog[open]");
    if (event.key === "Escape" && isBusy() && !isForAnother) close();
  });
  // The microphone must not stay on where nothing shows that it is.
  new MutationObserver(() => {
    if (state === "recording" && view.hidden) stopper.abort();
  }).observe(view, { attributeFilter: ["hidden"] });
  onStatus(({ cloud }) => {
    hasCloud = Boolean(cloud);
  });
}
