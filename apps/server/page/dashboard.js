// The models view: the device, and the models that are served, installed and on offer. Read-only.

import { taskOf } from "./api.js";
import { command } from "./clipboard.js";
import { element, find, patch } from "./dom.js";
import { bytes, count, parameters } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */

/**
 * @param {string} text
 * @param {"good" | "plain" | "caution"} tone
 */
function badge(text, tone) {
  return element("span", { class: `badge ${tone}` }, [text]);
}

/** @param {Record<string, string>} values By their labels. */
function facts(values) {
  const pairs = Object.entries(values).map(([label, value]) =>
    element("div", {}, [element("dt", {}, [label]), element("dd", {}, [value])]),
  );
  return element("dl", { class: "facts" }, pairs);
}

/**
 * @param {string} title
 * @param {Child[]} badges
 * @param {Child[]} body
 */
function card(title, badges, body) {
  const header = element("header", {}, [element("h3", {}, [title]), ...badges]);
  return element("li", { class: "card" }, [header, ...body]);
}

/** @param {string} text */
function note(text) {
  return element("p", { class: "note" }, [text]);
}

/**
 * @param {{id: string, title: string, about?: string, empty?: string}} options
 * @param {Node[]} cards
 */
function section({ id, title, about, empty }, cards) {
  return element("section", { id }, [
    element("h2", {}, [title]),
    about ? note(about) : null,
    cards.length ? element("ul", { class: "cards" }, cards) : note(empty ?? "None."),
  ]);
}

/** @param {import("./api.js").Status} status */
function processorCard({ version, device, requests }) {
  const values = {
    Kernels: device.kernels,
    Threads: count(device.threads),
    Version: version,
    "Active requests": count(requests.active),
    Queued: count(requests.queued),
  };
  return card(device.processor || "Processor", [], [facts(values)]);
}

/** @param {import("./api.js").Cloud} cloud */
function cloudCard({ host, model, redacts, used_tokens, budget_tokens, obstacle }) {
  const values = {
    Model: model || "Its default",
    "Tokens used": count(used_tokens),
    Budget: budget_tokens ? count(budget_tokens) : "None",
    Redaction: redacts ? "On" : "Off",
  };
  const state = obstacle ? badge(obstacle.replaceAll("_", " "), "caution") : badge("Ready", "good");
  return card(`Cloud: ${host}`, [state], [facts(values)]);
}

/** @param {import("./api.js").Memory} memory */
function memoryCard(memory) {
  const used = memory.private_bytes + memory.mapped_bytes;
  const limit = memory.ceiling_bytes || memory.device_bytes;
  const gauge = element("progress", { value: `${used}`, max: `${limit}`, "aria-label": "In use" });
  const values = {
    Private: bytes(memory.private_bytes),
    Mapped: bytes(memory.mapped_bytes),
    Peak: bytes(memory.peak_bytes),
    Conversations: bytes(memory.state_bytes),
    Ceiling: memory.ceiling_bytes ? bytes(memory.ceiling_bytes) : "None",
    Device: bytes(memory.device_bytes),
  };
  const share = badge(`${bytes(used)} of ${bytes(limit)}`, "plain");
  return card("Memory", [share], [gauge, facts(values)]);
}

/** @param {import("./api.js").ServedModel} model */
function servedCard(model) {
  const task = taskOf(model);
  const abilities = model.takes_images ? `${task} · takes images` : task;
  if (!model.loaded) {
    const about = note(`${abilities} · It loads when it is asked for.`);
    return card(model.id, [badge("Not loaded", "plain")], [about]);
  }
  const values = {
    Family: model.family,
    Parameters: parameters(model.parameters),
    Weights: model.quant,
    ...(task !== "speech" && { Context: count(model.context_length) }),
    File: bytes(model.file_bytes),
    "Back end": model.backend,
  };
  return card(model.id, [badge("Loaded", "good")], [note(abilities), facts(values)]);
}

/** @param {import("./api.js").InstalledModel} model */
function installedCard(model) {
  const about = note([taskOf(model), model.quant, bytes(model.bytes)].filter(Boolean).join(" · "));
  return card(model.name, [model.complete ? null : badge("Incomplete", "caution")], [about]);
}

/** @param {import("./api.js").CatalogueModel} model */
function catalogueCard(model) {
  const badges = [
    model.installed ? badge("Installed", "good") : null,
    model.gated ? badge("Gated", "caution") : null,
    model.fits ? badge("Fits", "plain") : badge("Does not fit", "caution"),
  ];
  const values = {
    Parameters: parameters(model.parameters),
    File: bytes(model.file_bytes),
    Memory: bytes(model.memory_bytes),
  };
  return card(model.name, badges, [
    note(model.repository),
    note(`${taskOf(model)} · ${model.licence}`),
    facts(values),
    command(`sedum pull ${model.name}`),
  ]);
}

/** @param {import("./api.js").Status} status */
export function showDashboard(status) {
  const about =
    "A model fits if it needs at most half of this device's memory; one that does not can still " +
    "run under a ceiling. A gated model needs its licence accepted on Hugging Face.";
  patch(find("dashboard", HTMLElement), [
    section({ id: "device", title: "This device" }, [
      processorCard(status),
      memoryCard(status.device.memory),
      ...(status.cloud ? [cloudCard(status.cloud)] : []),
    ]),
    section(
      { id: "served", title: "Being served", empty: "No model is being served." },
      status.models.map(servedCard),
    ),
    section(
      { id: "installed", title: "Installed", empty: "Nothing yet. Pull one from the catalogue." },
      status.installed.map(installedCard),
    ),
    section({ id: "catalogue", title: "Catalogue", about }, status.catalogue.map(catalogueCard)),
  ]);
}
