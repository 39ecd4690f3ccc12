// Gives audio a form that the server reads. Browsers record Opus, which it does not decode, so
// that is decoded here. Other files go as they are, since they are far smaller than their WAV.

const SAMPLE_RATE = 16000;
const HEADER_BYTES = 44;
// The server hangs up on a larger body, which a browser reports as a failure of the network.
const MAX_BYTES = 100 * 2 ** 20;

/**
 * Mono, 16 bits.
 * @param {AudioBuffer} audio
 */
function encodeWav(audio) {
  const view = new DataView(new ArrayBuffer(HEADER_BYTES + 2 * audio.length));
  const bytes = new Uint8Array(view.buffer);
  const encoder = new TextEncoder();
  bytes.set(encoder.encode("RIFF"), 0);
  view.setUint32(4, view.byteLength - 8, true);
  bytes.set(encoder.encode("WAVEfmt "), 8);
  view.setUint32(16, 16, true); // Bytes in this chunk.
  view.setUint16(20, 1, true); // PCM.
  view.setUint16(22, 1, true); // Channels.
  view.setUint32(24, audio.sampleRate, true);
  view.setUint32(28, 2 * audio.sampleRate, true); // Bytes a second.
  view.setUint16(32, 2, true); // Bytes a frame.
  view.setUint16(34, 16, true); // Bits a sample.
  bytes.set(encoder.encode("data"), 36);
  view.setUint32(40, 2 * audio.length, true);

  const channels = Array.from({ length: audio.numberOfChannels }, (_, index) =>
    audio.getChannelData(index),
  );
  // A channel that is wired the other way round would cancel the first.
  const signs = channels.map((channel) =>
    channel.reduce((sum, sample, frame) => sum + sample * channels[0][frame], 0) < 0 ? -1 : 1,
  );
  for (let frame = 0; frame < audio.length; frame++) {
    let sum = 0;
    for (let index = 0; index < channels.length; index++) {
      sum += signs[index] * channels[index][frame];
    }
    const sample = Math.max(-1, Math.min(1, sum / channels.length));
    view.setInt16(HEADER_BYTES + 2 * frame, Math.round(sample * 32767), true);
  }
  return new File([bytes], "audio.wav", { type: "audio/wav" });
}

/** @param {Blob} audio In any format that the browser plays. */
export async function toWav(audio) {
  // Decoding resamples to the context's rate.
  const context = new OfflineAudioContext(1, 1, SAMPLE_RATE);
  const decoded = await context.decodeAudioData(await audio.arrayBuffer()).catch(() => {
    throw new Error("This browser cannot decode the audio. Try WAV, MP3, FLAC, Ogg Vorbis or M4A.");
  });
  if (HEADER_BYTES + 2 * decoded.length > MAX_BYTES) {
    throw new Error("The audio is too long to send as WAV. Split it, or convert it to MP3.");
  }
  return encodeWav(decoded);
}

/**
 * Goes by the content, since voice messages are often Opus under the name .ogg.
 * @param {File} file
 */
export async function readableByServer(file) {
  if (file.size > MAX_BYTES) throw new Error("The file is over 100 MB. Split or compress it.");
  const head = await file
    .slice(0, 64)
    .arrayBuffer()
    .catch(() => {
      throw new Error(`${file.name} cannot be read. Choose an audio file.`);
    });
  const start = String.fromCharCode(...new Uint8Array(head));
  const isWebm = start.startsWith("\x1a\x45\xdf\xa3");
  const isOpus = start.startsWith("OggS") && start.includes("OpusHead");
  return isWebm || isOpus ? toWav(file) : file;
}
