// The API key, and the dialog that asks for it.

import { find } from "./dom.js";
import { loadState, saveState } from "./storage.js";

const dialog = find("key-dialog", HTMLDialogElement);
const input = find("key", HTMLInputElement);

let key = loadState("key", "");
/** @type {Promise<boolean> | null} Shared by all the requests that are waiting for a key. */
let question = null;

/** @returns {Record<string, string>} */
export function authorization() {
  return key ? { Authorization: `Bearer ${key}` } : {};
}

/** Resolves to whether a key was given. */
export function askForKey() {
  question ??= new Promise((resolve) => {
    find("key-refused", HTMLElement).textContent = key ? "The server refused that key." : "";
    const finish = () => {
      input.value = "";
      question = null;
      resolve(dialog.returnValue === "given");
    };
    dialog.addEventListener("close", finish, { once: true });
    dialog.returnValue = "";
    dialog.showModal();
  });
  return question;
}

find("key-form", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  key = input.value.trim();
  saveState("key", key);
  dialog.close("given");
});
find("key-cancel", HTMLButtonElement).addEventListener("click", () => dialog.close());
