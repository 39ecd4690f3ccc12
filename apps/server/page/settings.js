// The settings dialog. Values are kept as typed; an empty one leaves the choice to the model.

import { find } from "./dom.js";
import { recall, remember } from "./storage.js";

const dialog = find("settings", HTMLDialogElement);
const fields = {
  systemPrompt: find("system-prompt", HTMLTextAreaElement),
  temperature: find("temperature", HTMLInputElement),
  maxTokens: find("max-tokens", HTMLInputElement),
};

/** @type {Record<string, string | undefined>} */
const saved = recall("settings", {});

/** @typedef {{systemPrompt?: string, temperature?: number, maxTokens?: number}} Settings */

/** @returns {Settings} */
export function settings() {
  return {
    systemPrompt: saved.systemPrompt || undefined,
    temperature: saved.temperature ? Number(saved.temperature) : undefined,
    maxTokens: saved.maxTokens ? Number(saved.maxTokens) : undefined,
  };
}

find("open-settings", HTMLButtonElement).addEventListener("click", () => {
  for (const [name, field] of Object.entries(fields)) field.value = saved[name] ?? "";
  dialog.showModal();
});
find("settings-form", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  for (const [name, field] of Object.entries(fields)) saved[name] = field.value.trim();
  remember("settings", saved);
  dialog.close();
});
find("settings-cancel", HTMLButtonElement).addEventListener("click", () => dialog.close());
