// Files that are dropped on the chat: images join the message, and anything else is audio.

import { attach, isImage } from "./attachments.js";
import { find } from "./dom.js";
import { isBusy, takeDroppedAudio } from "./speech.js";

const view = find("chat-view", HTMLElement);

/** @param {DragEvent} event */
function hasFiles(event) {
  return event.dataTransfer?.types.includes("Files");
}

/** @param {() => boolean} acceptsImages */
export function listenForDrops(acceptsImages) {
  view.addEventListener("dragover", (event) => {
    if (!event.dataTransfer || !hasFiles(event)) return;
    event.preventDefault();
    const canDrop = acceptsImages() || !isBusy();
    event.dataTransfer.dropEffect = canDrop ? "copy" : "none";
    view.dataset.dropHint = acceptsImages()
      ? "Drop images to attach them, or an audio file to transcribe it"
      : "Drop an audio file to transcribe it";
    view.classList.toggle("dropping", canDrop);
  });
  view.addEventListener("dragleave", (event) => {
    const isInside = event.relatedTarget instanceof Node && view.contains(event.relatedTarget);
    if (!isInside) view.classList.remove("dropping");
  });
  view.addEventListener("drop", (event) => {
    view.classList.remove("dropping");
    if (!event.dataTransfer || !hasFiles(event)) return;
    event.preventDefault();
    const files = [...event.dataTransfer.files];
    const others = files.filter((file) => !isImage(file));
    if (others.length < files.length) attach(files.filter(isImage));
    if (others.length > 0) takeDroppedAudio(others);
  });
}
