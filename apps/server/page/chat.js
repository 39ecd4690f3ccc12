// The chat view: the open conversation, and the controls that add to it.

import { idsFor } from "./api.js";
import { setAcceptsImages } from "./attachments.js";
import { command } from "./clipboard.js";
import { chatRequest } from "./completion.js";
import * as composer from "./composer.js";
import {
  addVersion,
  chooseVersion,
  chosenVersion,
  currentVersion,
  isPrivate,
} from "./conversation.js";
import { announce, fill, find } from "./dom.js";
import { listenForDrops } from "./drops.js";
import { deleteUnused } from "./encrypted.js";
import { turnView } from "./exchange.js";
import { bytes, statistic } from "./format.js";
import * as history from "./history.js";
import { showLedgerButton } from "./ledger.js";
import { acceptsImages, chatModel, chooseChatModel, onModelChange } from "./picker.js";
import { isStreaming, stopReply, streamReply } from "./reply.js";
import { keepScrollPosition, scrollToEnd } from "./scroll.js";
import { settings } from "./settings.js";
import { clearSpeechReport, startSpeech } from "./speech.js";
import { onStatus, refreshStatus } from "./status.js";

/** @typedef {import("./conversation.js").Turn} Turn */

// Stop takes the place of Send, where the second half of a double click or tap would land on it.
const DOUBLE_CLICK_MILLISECONDS = 500;

const list = find("exchanges", HTMLElement);
const prompt = find("prompt", HTMLTextAreaElement);
const sendButton = find("send", HTMLButtonElement);
const stopButton = find("stop", HTMLButtonElement);

/** @type {import("./exchange.js").Actions} */
const actions = {
  regenerate: (turn) => ask(chosenVersion(turn), { replaced: turn, mustDiffer: true }),
  retry: (turn) => ask(currentVersion(turn), { replaced: turn }),
  edit(turn) {
    if (!isStreaming()) composer.beginEdit({ ...currentVersion(turn), isPrivate: turn.isPrivate });
  },
  choose(turn, index) {
    chooseVersion(turn, index);
    history.saveConversation(history.openConversation());
  },
};

/** @type {import("./conversation.js").Conversation | undefined} */
let shown;

/** Whether the next message or recording must not go to a cloud. */
function mustStayOnDevice() {
  const isMarked = composer.privateIsTicked() || composer.draftIsPrivate();
  return isMarked || isPrivate(history.openConversation());
}

function showControls() {
  const conversation = history.openConversation();
  const hasTurns = conversation.turns.length > 0;
  find("welcome", HTMLElement).hidden = hasTurns || !chatModel();
  find("stays-private", HTMLElement).hidden = !mustStayOnDevice();
  find("becomes-private", HTMLElement).hidden = !hasTurns || isPrivate(conversation);
  sendButton.disabled = !chatModel() || !composer.isReady();
  sendButton.hidden = isStreaming();
  stopButton.hidden = !isStreaming();
  showLedgerButton();
}

/**
 * @param {import("./conversation.js").Message & Partial<import("./composer.js").Draft>} message
 * @param {{replaced?: Turn, mustDiffer?: boolean}} options `replaced` is the last turn, if this is
 *   a new version of it.
 */
async function ask(message, { replaced, mustDiffer = false } = {}) {
  if (isStreaming() || !chatModel()) return;
  const conversation = history.openConversation();
  /** @type {Turn} */
  const turn = replaced ?? { versions: [], chosen: 0, isPrivate: false };
  turn.isPrivate =
    Boolean(message.isPrivate) || composer.privateIsTicked() || isPrivate(conversation);
  if (message.wasDictatedInCloud) turn.wasDictatedInCloud = true;
  const exchange = addVersion(turn, message, chatModel());
  if (!acceptsImages()) {
    const earlier = conversation.turns.filter((other) => other !== turn).map(chosenVersion);
    exchange.unseenPictures = [...earlier, exchange].flatMap(({ pictures }) => pictures).length;
  }
  if (replaced) list.lastElementChild?.remove();
  else conversation.turns.push(turn);
  conversation.updatedAt = Date.now();
  const options = { ...settings(), model: chatModel(), acceptsImages: acceptsImages() };
  const request = chatRequest(conversation, options);
  const { node, update } = turnView(turn, actions);
  list.append(node);
  const reply = streamReply({ conversation, turn, exchange, request, mustDiffer, update });
  showControls();
  scrollToEnd();
  composer.focusPrompt();
  announce("Replying");

  await reply;
  if (document.activeElement === stopButton) composer.focusPrompt();
  showControls();
  announce(exchange.error ?? `Reply ${exchange.state}. ${exchange.content}`);
  refreshStatus();
}

function send() {
  if (isStreaming() || !chatModel() || !composer.isReady()) return;
  const replaced = composer.isEditing() ? history.openConversation().turns.at(-1) : undefined;
  clearSpeechReport();
  ask(composer.takeDraft(), { replaced });
}

function showTurns() {
  const views = history.openConversation().turns.map((turn) => turnView(turn, actions).node);
  fill(list, views);
  showControls();
}

function showConversation() {
  const conversation = history.openConversation();
  if (shown) composer.detachEdit();
  // Another tab has added to it.
  if (conversation === shown) return keepScrollPosition(showTurns);
  shown = conversation;
  stopReply();
  const last = conversation.turns.at(-1);
  if (last) chooseChatModel(chosenVersion(last).model);
  showTurns();
  scrollToEnd();
  composer.focusPrompt();
}

/** @param {import("./api.js").Status} status */
function showStatus({ models, manages_models, device: { memory } }) {
  const hasSpeechModel = idsFor(models, "speech").length > 0;
  prompt.disabled = !chatModel() && !hasSpeechModel;
  find("no-models", HTMLElement).hidden = models.length > 0;
  find("serve-hint", HTMLElement).hidden = Boolean(manages_models);
  find("speech-only", HTMLElement).hidden = !hasSpeechModel || Boolean(chatModel());
  find("embed-only", HTMLElement).hidden = models.length === 0 || !prompt.disabled;
  setAcceptsImages(acceptsImages());
  fill(find("memory", HTMLElement), [
    statistic(bytes(memory.private_bytes), "private"),
    statistic(bytes(memory.mapped_bytes), "mapped"),
    statistic(memory.ceiling_bytes ? bytes(memory.ceiling_bytes) : "No", "ceiling"),
  ]);
  showControls();
}

function listen() {
  onModelChange(() => setAcceptsImages(acceptsImages()));
  let sendClickedAt = -Infinity;
  sendButton.addEventListener("click", (event) => {
    // The second half of a double click on Stop.
    if (event.detail > 1) event.preventDefault();
    else if (event.detail === 1) sendClickedAt = event.timeStamp;
  });
  stopButton.addEventListener("click", (event) => {
    const isSecondClick =
      event.detail > 1 || event.timeStamp - sendClickedAt < DOUBLE_CLICK_MILLISECONDS;
    if (!isSecondClick) stopReply();
    composer.focusPrompt();
  });
  find("new-chat", HTMLButtonElement).addEventListener("click", () => {
    location.hash = "#chat";
    history.startNewConversation();
  });
  for (const button of find("suggestions", HTMLElement).children) {
    button.addEventListener("click", () => ask({ prompt: button.textContent ?? "", pictures: [] }));
  }
  history.changes.addEventListener("open", showConversation);
  onStatus(showStatus);
}

export async function startChat() {
  await history.restoreConversations();
  await composer.startComposer({ onChange: showControls, onSend: send });
  deleteUnused();
  showConversation();
  fill(find("serve-command", HTMLElement), [command("sedum serve smollm2:360m")]);
  listen();
  listenForDrops(acceptsImages);
  startSpeech({ isPrivate: mustStayOnDevice, onTranscript: composer.appendTranscript });
  history.saveAll();
}
