// Runs on the audio thread, and sends the page its sound in batches of about a tenth of a second.

// TypeScript has no types for a worklet's globals.
const { AudioWorkletProcessor, registerProcessor, sampleRate } = /** @type {any} */ (globalThis);

class Sound extends AudioWorkletProcessor {
  /** @type {number[]} */
  samples = [];

  /** @param {Float32Array[][]} inputs */
  process([[channel = new Float32Array()]]) {
    for (const sample of channel) this.samples.push(Math.max(-1, Math.min(1, sample)) * 32767);
    if (this.samples.length >= sampleRate / 10) {
      this.port.postMessage(new Int16Array(this.samples.splice(0)));
    }
    return true;
  }
}

registerProcessor("sound", Sound);
