// The message that is being written: its text and images, whether it must stay private, and the
// draft that it has put aside if it is an edit of the last message.

import {
  attachedPictures,
  picturesBlockSending,
  reportLostPictures,
  setPictures,
  startAttachments,
} from "./attachments.js";
import { find } from "./dom.js";
import { randomId } from "./encrypted.js";
import { holdInTab, restorePictures, saveStateWithPictures } from "./images.js";
import { loadState, saveState } from "./storage.js";

/**
 * @typedef {import("./conversation.js").Message &
 *   {isPrivate: boolean, wasDictatedInCloud?: boolean}} Draft
 */

/** @type {Draft} */
const EMPTY = { prompt: "", pictures: [], isPrivate: false };

const prompt = find("prompt", HTMLTextAreaElement);
const privateCheckbox = find("private", HTMLInputElement);

// Once the draft has text from a private recording or message, it is private until it is emptied.
let holdsPrivateContent = false;
let wasDictatedInCloud = false;
/** @type {Draft | null} The draft that was being written when an edit began. */
let putAside = null;
let onChange = () => {};

/** @returns {Draft} */
function currentDraft() {
  const pictures = attachedPictures();
  return { prompt: prompt.value, pictures, isPrivate: holdsPrivateContent, wasDictatedInCloud };
}

function changed() {
  holdsPrivateContent &&= !isEmpty();
  wasDictatedInCloud &&= !isEmpty();
  saveStateWithPictures("composer", { draft: currentDraft(), putAside });
  find("editing", HTMLElement).hidden = !isEditing();
  onChange();
  prompt.style.height = "auto";
  if (prompt.value && prompt.scrollHeight) prompt.style.height = `${prompt.scrollHeight}px`;
}

/** @param {Draft} draft */
function setDraft(draft) {
  prompt.value = draft.prompt;
  holdsPrivateContent = draft.isPrivate;
  wasDictatedInCloud = Boolean(draft.wasDictatedInCloud);
  setPictures(draft.pictures);
}

function isEmpty() {
  return !prompt.value.trim() && attachedPictures().length === 0;
}

export function isReady() {
  return !isEmpty() && !picturesBlockSending();
}

export function isEditing() {
  return putAside !== null;
}

export function draftIsPrivate() {
  return holdsPrivateContent;
}

export function privateIsTicked() {
  return privateCheckbox.checked;
}

export function focusPrompt() {
  // On a phone this would raise the keyboard over the reply.
  if (!matchMedia("(pointer: coarse)").matches) prompt.focus();
}

/** Gives the draft, and goes back to any that an edit had put aside. */
export function takeDraft() {
  const taken = { ...currentDraft(), prompt: prompt.value.trim() };
  const next = putAside ?? EMPTY;
  putAside = null;
  setDraft(next);
  return taken;
}

/** @param {Draft} message */
export function beginEdit(message) {
  if (!putAside) {
    putAside = currentDraft();
    // Copies, since the draft can outlive the conversation that has the originals.
    const pictures = message.pictures.map(({ id, name, url }) => ({ id, name, url }));
    setDraft({ ...message, pictures });
    holdInTab(pictures).then(changed);
  }
  prompt.focus();
}

/** Turns an edit into an ordinary draft, for when its conversation is closed. */
export function detachEdit() {
  if (!putAside) return;
  const drafts = [currentDraft(), putAside];
  putAside = null;
  setDraft({
    prompt: drafts.flatMap((draft) => draft.prompt || []).join("\n\n"),
    pictures: drafts.flatMap((draft) => draft.pictures),
    isPrivate: drafts.some((draft) => draft.isPrivate),
    wasDictatedInCloud: drafts.some((draft) => draft.wasDictatedInCloud),
  });
}

/** @param {{text: string, isPrivate: boolean, hasLeft: boolean}} transcript */
export function appendTranscript({ text, isPrivate, hasLeft }) {
  prompt.value += /\S$/.test(prompt.value) ? ` ${text}` : text;
  holdsPrivateContent ||= isPrivate;
  wasDictatedInCloud ||= hasLeft;
  changed();
  prompt.scrollTop = prompt.scrollHeight;
  focusPrompt();
}

/** @param {{onChange: () => void, onSend: () => void}} listeners */
export async function startComposer(listeners) {
  /** @type {{draft: Draft, putAside: Draft | null}} */
  const saved = loadState("composer", { draft: { ...EMPTY }, putAside: null });
  let lost = await restorePictures(saved.draft);
  if (saved.putAside) lost += await restorePictures(saved.putAside);
  putAside = saved.putAside;
  // An older page gave pictures no ids.
  for (const picture of [...saved.draft.pictures, ...(putAside?.pictures ?? [])]) {
    picture.id ??= randomId();
  }
  privateCheckbox.checked = loadState("private", false);
  onChange = listeners.onChange;
  startAttachments(changed);
  setDraft(saved.draft);
  prompt.readOnly = false;
  if (lost > 0) reportLostPictures();

  find("composer", HTMLFormElement).addEventListener("submit", (event) => {
    event.preventDefault();
    listeners.onSend();
  });
  prompt.addEventListener("keydown", (event) => {
    // Safari ends a composition before the Enter that confirms it, and tells only by keyCode 229.
    const composing = event.isComposing || event.keyCode === 229;
    if (event.key !== "Enter" || event.shiftKey || composing) return;
    event.preventDefault();
    listeners.onSend();
  });
  prompt.addEventListener("input", changed);
  privateCheckbox.addEventListener("change", () => {
    saveState("private", privateCheckbox.checked);
    onChange();
  });
  find("cancel-edit", HTMLButtonElement).addEventListener("click", () => {
    takeDraft();
    focusPrompt();
  });
}
