// The chat view: the open conversation, the model picker, and the one reply that may be streaming.

import { idsFor } from "./api.js";
import { setAcceptsImages } from "./attachments.js";
import { command } from "./clipboard.js";
import * as composer from "./composer.js";
import {
  addVersion,
  chatRequest,
  chooseVersion,
  chosenVersion,
  currentVersion,
  endReply,
  isPrivate,
  newConversation,
  receiveReply,
} from "./conversation.js";
import { announce, element, fill, find, patch } from "./dom.js";
import { listenForDrops } from "./drops.js";
import { deleteUnused } from "./encrypted.js";
import { turnView } from "./exchange.js";
import { bytes, statistic } from "./format.js";
import {
  openConversation,
  restoreConversations,
  saveConversations,
  showEarlier,
  switchTo,
} from "./history.js";
import { keepScrollPosition, scrollToEnd } from "./scroll.js";
import { settings } from "./settings.js";
import { clearSpeechReport, startSpeech } from "./speech.js";
import { onStatus, refreshStatus } from "./status.js";
import { loadState, saveState } from "./storage.js";

/** @typedef {import("./conversation.js").Turn} Turn */

// The browser often shares its cores with the model, so it draws far less often than tokens come.
const DRAW_MILLISECONDS = 50;

const list = find("exchanges", HTMLElement);
const prompt = find("prompt", HTMLTextAreaElement);
const picker = find("model", HTMLSelectElement);
const sendButton = find("send", HTMLButtonElement);
const stopButton = find("stop", HTMLButtonElement);

/** @type {import("./exchange.js").Actions} */
const actions = {
  regenerate: (turn) => ask(chosenVersion(turn), turn),
  retry: (turn) => ask(currentVersion(turn), turn),
  edit(turn) {
    if (!streaming) composer.beginEdit({ ...currentVersion(turn), isPrivate: turn.isPrivate });
  },
  choose(turn, index) {
    chooseVersion(turn, index);
    saveConversations();
  },
};

/** @type {AbortController | null} */
let streaming = null;
/** @type {import("./api.js").ServedModel[]} */
let served = [];

function acceptsImages() {
  return served.some((model) => model.id === picker.value && model.takes_images);
}

/** Whether the next message or recording must not go to a cloud. */
function mustStayOnDevice() {
  return composer.privateIsTicked() || composer.draftIsPrivate() || isPrivate(openConversation());
}

function showControls() {
  find("welcome", HTMLElement).hidden = openConversation().turns.length > 0 || !picker.value;
  find("stays-private", HTMLElement).hidden = composer.privateIsTicked() || !mustStayOnDevice();
  sendButton.disabled = !picker.value || !composer.isReady();
  sendButton.hidden = streaming !== null;
  stopButton.hidden = streaming === null;
}

/**
 * @param {import("./conversation.js").Message & {isPrivate?: boolean}} message
 * @param {Turn} [replaced] The last turn, if this is a new version of it.
 */
async function ask(message, replaced) {
  if (streaming || !picker.value) return;
  const conversation = openConversation();
  const turn = replaced ?? { versions: [], chosen: 0, isPrivate: false };
  turn.isPrivate =
    Boolean(message.isPrivate) || composer.privateIsTicked() || isPrivate(conversation);
  const exchange = addVersion(turn, message, picker.value);
  if (!acceptsImages()) {
    const earlier = conversation.turns.filter((other) => other !== turn).map(chosenVersion);
    exchange.unseenPictures = [...earlier, exchange].flatMap(({ pictures }) => pictures).length;
  }
  if (replaced) list.lastElementChild?.remove();
  else conversation.turns.push(turn);
  const options = { ...settings(), model: picker.value, acceptsImages: acceptsImages() };
  const request = chatRequest(conversation, options);
  const view = turnView(turn, actions);
  const controller = new AbortController();
  streaming = controller;
  list.append(view.node);
  saveConversations();
  showControls();
  scrollToEnd();
  composer.focusPrompt();
  announce("Replying");

  let timer = 0;
  const draw = () => {
    clearTimeout(timer);
    timer = 0;
    keepScrollPosition(view.update);
  };
  const onProgress = () => {
    timer ||= setTimeout(draw, DRAW_MILLISECONDS);
  };
  await receiveReply(exchange, { request, signal: controller.signal, onProgress });

  endReply(turn);
  streaming = null;
  draw();
  saveConversations();
  showControls();
  announce(exchange.error ?? `Reply ${exchange.state}. ${exchange.content}`);
  refreshStatus();
}

function send() {
  if (streaming || !picker.value || !composer.isReady()) return;
  const replaced = composer.isEditing() ? openConversation().turns.at(-1) : undefined;
  clearSpeechReport();
  ask(composer.takeDraft(), replaced);
}

function showConversation() {
  fill(
    list,
    openConversation().turns.map((turn) => turnView(turn, actions).node),
  );
  showEarlier(open);
  showControls();
  scrollToEnd();
  composer.focusPrompt();
}

/** @param {import("./conversation.js").Conversation} conversation */
function open(conversation) {
  streaming?.abort();
  composer.detachEdit();
  switchTo(conversation);
  location.hash = "#chat";
  showConversation();
}

/** @param {import("./api.js").Status} status */
function showStatus({ models, cloud, device: { memory } }) {
  find("private-choice", HTMLElement).hidden = !cloud;
  const ids = idsFor(models, "chat");
  // The picker comes first, since the saved choice is stale if the storage is full.
  const chosen = picker.value || loadState("model", "");
  const options = ids.map((id) => element("option", { value: id }, [id]));
  patch(picker, ids.length ? options : [element("option", { value: "" }, ["No chat model"])]);
  picker.value = ids.includes(chosen) ? chosen : (ids[0] ?? "");
  picker.disabled = ids.length === 0;
  const hasSpeechModel = idsFor(models, "speech").length > 0;
  prompt.disabled = ids.length === 0 && !hasSpeechModel;
  find("no-models", HTMLElement).hidden = models.length > 0;
  find("speech-only", HTMLElement).hidden = !hasSpeechModel || ids.length > 0;
  find("embed-only", HTMLElement).hidden = models.length === 0 || !prompt.disabled;
  served = models;
  setAcceptsImages(acceptsImages());
  fill(find("memory", HTMLElement), [
    statistic(bytes(memory.private_bytes), "private"),
    statistic(bytes(memory.mapped_bytes), "mapped"),
    statistic(memory.ceiling_bytes ? bytes(memory.ceiling_bytes) : "No", "ceiling"),
  ]);
  showControls();
}

function listen() {
  picker.addEventListener("change", () => {
    saveState("model", picker.value);
    setAcceptsImages(acceptsImages());
  });
  stopButton.addEventListener("click", () => {
    streaming?.abort();
    composer.focusPrompt();
  });
  find("new-chat", HTMLButtonElement).addEventListener("click", () => open(newConversation()));
  for (const button of find("suggestions", HTMLElement).children) {
    button.addEventListener("click", () => ask({ prompt: button.textContent ?? "", pictures: [] }));
  }
  addEventListener("pagehide", saveConversations);
  // A phone discards a hidden tab without another event.
  document.addEventListener("visibilitychange", saveConversations);
  onStatus(showStatus);
}

export async function startChat() {
  await restoreConversations();
  await composer.startComposer({ onChange: showControls, onSend: send });
  deleteUnused();
  showConversation();
  fill(find("serve-command", HTMLElement), [command("sedum serve smollm2:360m")]);
  listen();
  listenForDrops(acceptsImages);
  startSpeech({ isPrivate: mustStayOnDevice, onTranscript: composer.appendTranscript });
}
