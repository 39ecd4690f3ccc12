// Hands the server's status to the views, or says why there is none.

import { fetchStatus } from "./api.js";
import { find } from "./dom.js";

/** @typedef {(status: import("./api.js").Status) => void} Listener */

const trouble = find("trouble", HTMLElement);
/** @type {Listener[]} */
const listeners = [];

/** @param {Listener} listener */
export function onStatus(listener) {
  listeners.push(listener);
}

export async function refreshStatus() {
  try {
    const status = await fetchStatus();
    trouble.hidden = true;
    for (const listener of listeners) listener(status);
  } catch (error) {
    const message = error instanceof Error ? error.message : String(error);
    find("trouble-text", HTMLElement).textContent = message;
    trouble.hidden = false;
  }
}

find("reconnect", HTMLButtonElement).addEventListener("click", refreshStatus);
