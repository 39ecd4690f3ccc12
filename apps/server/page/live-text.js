// Shows words as they are spoken, through the server's live transcription. They are only a preview:
// the text that is kept comes from the whole recording, so nothing is lost if this fails, and its
// sound never leaves the device.

import { authorization } from "./key.js";

// A server that has fallen this far behind would only show old words.
const MAX_WAITING_BYTES = 2 ** 20;

/** @param {BufferSource & {buffer: ArrayBufferLike}} samples */
function base64(samples) {
  return btoa(
    Array.from(new Uint8Array(samples.buffer), (byte) => String.fromCharCode(byte)).join(""),
  );
}

function connect() {
  const url = new URL("v1/realtime", location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const key = authorization().Authorization?.replace("Bearer ", "openai-insecure-api-key.");
  return new WebSocket(url, key ? ["realtime", key] : ["realtime"]);
}

/**
 * Goes on until the source's context is closed.
 * @param {MediaStreamAudioSourceNode} source
 * @param {string} model
 * @param {(text: string) => void} onText Is given all the words so far.
 */
export async function showLiveText(source, model, onText) {
  const { context } = source;
  await context.audioWorklet.addModule("sound-worklet.js");
  const node = new AudioWorkletNode(context, "sound", { numberOfOutputs: 0 });
  const socket = connect();
  context.addEventListener("statechange", () => context.state === "closed" && socket.close());

  /** @type {string[]} What waits for the connection. */
  const waiting = [];
  /** @param {object} event */
  const send = (event) => {
    if (socket.readyState === WebSocket.CONNECTING) waiting.push(JSON.stringify(event));
    else if (socket.bufferedAmount > MAX_WAITING_BYTES) socket.close();
    else if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(event));
  };
  socket.addEventListener("open", () => {
    for (const text of waiting.splice(0)) socket.send(text);
  });
  const input = { format: { rate: context.sampleRate }, transcription: { model } };
  const include = ["item.input_audio_transcription.partial"];
  send({ type: "session.update", session: { private: true, audio: { input }, include } });
  node.port.onmessage = ({ data }) => {
    send({ type: "input_audio_buffer.append", audio: base64(data) });
  };
  source.connect(node);

  let finalText = "";
  socket.addEventListener("message", ({ data }) => {
    const { type, partial, transcript } = JSON.parse(data);
    if (type === "error") socket.close();
    if (transcript) finalText += `${transcript} `;
    if (partial !== undefined || transcript !== undefined) onText(finalText + (partial ?? ""));
  });
}
