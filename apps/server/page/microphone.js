// Records from the microphone, and releases it however the recording ends.

export const MAX_SECONDS = 600;
const TICK_MILLISECONDS = 100;
const SILENCE_DECIBELS = -60;

/** @type {Record<string, string | undefined>} By the name of the browser's exception. */
const ERROR_MESSAGES = {
  NotAllowedError: "The microphone is blocked. Allow it in the browser's settings for this site.",
  NotFoundError: "No microphone was found. Connect one, or upload a file.",
  NotReadableError: "The microphone cannot be opened. Another program may be using it.",
};

async function openMicrophone() {
  if (!isSecureContext) {
    throw new Error(
      "Browsers allow the microphone only over HTTPS or on localhost. You can upload a file.",
    );
  }
  if (!navigator.mediaDevices || !window.MediaRecorder) {
    throw new Error("This browser cannot record. You can upload a file.");
  }
  return navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
    throw new Error(
      ERROR_MESSAGES[error.name] ?? `The microphone cannot be opened: ${error.message}`,
    );
  });
}

/**
 * From 0 to 1, linear in decibels.
 * @param {AnalyserNode} analyser
 */
function loudness(analyser) {
  const samples = new Float32Array(analyser.fftSize);
  analyser.getFloatTimeDomainData(samples);
  const power = samples.reduce((sum, sample) => sum + sample * sample, 0) / samples.length;
  return Math.max(0, 1 - (10 * Math.log10(power)) / SILENCE_DECIBELS);
}

/**
 * Records until `stop` fires, the time is up or the device goes, and gives the browser's own
 * format. Throws if `cancel` fires.
 * @param {{stop: AbortSignal, cancel: AbortSignal,
 *   onStart: (source: MediaStreamAudioSourceNode) => void,
 *   onTick: (seconds: number, level: number) => void}} options
 */
export async function record({ stop, cancel, onStart, onTick }) {
  const stream = await openMicrophone();
  /** @type {AudioContext | undefined} */
  let context;
  let timer = 0;
  try {
    // The browser's question may have been open for a long time.
    cancel.throwIfAborted();
    context = new AudioContext();
    const analyser = context.createAnalyser();
    const source = context.createMediaStreamSource(stream);
    source.connect(analyser);

    const recorder = new MediaRecorder(stream);
    /** @type {Blob[]} */
    const pieces = [];
    recorder.addEventListener("dataavailable", (event) => pieces.push(event.data));
    const stopped = new Promise((resolve) => recorder.addEventListener("stop", resolve));
    for (const signal of [stop, cancel]) signal.addEventListener("abort", () => recorder.stop());
    recorder.start();
    const started = performance.now();
    onStart(source);
    onTick(0, 0);
    timer = setInterval(() => {
      const seconds = (performance.now() - started) / 1000;
      if (seconds >= MAX_SECONDS) recorder.stop();
      else onTick(seconds, loudness(analyser));
    }, TICK_MILLISECONDS);

    await stopped;
    cancel.throwIfAborted();
    return new File(pieces, "the recording");
  } finally {
    clearInterval(timer);
    for (const track of stream.getTracks()) track.stop();
    context?.close();
  }
}
