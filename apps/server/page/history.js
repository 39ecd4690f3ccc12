// The tab's conversations: the open one, and those that New chat has put aside.

import { endReply, isPrivate, newConversation } from "./conversation.js";
import { element, fill, find, iconButton } from "./dom.js";
import { restorePictures, saveStateWithPictures } from "./images.js";
import { loadState, saveState } from "./storage.js";

/** @typedef {import("./conversation.js").Conversation} Conversation */

/** @type {Conversation[]} The open one first. */
let conversations = [newConversation()];

export function openConversation() {
  return conversations[0];
}

export function saveConversations() {
  find("unsaved", HTMLElement).hidden = saveStateWithPictures("conversations", conversations);
}

/** @param {Conversation} conversation */
export function switchTo(conversation) {
  const others = conversations.filter((other) => other !== conversation && other.turns.length > 0);
  conversations = [conversation, ...others];
  saveConversations();
}

/**
 * A tab can outlive the server that gave it an older page, which kept a list of exchanges.
 * @returns {Conversation}
 */
function takeOlderConversation() {
  /** @type {(import("./conversation.js").Exchange & {isPrivate: boolean})[]} */
  const exchanges = loadState("conversation", []);
  saveState("conversation", null);
  const turns = exchanges.map(({ isPrivate, ...exchange }) => ({
    versions: [exchange],
    chosen: 0,
    isPrivate,
  }));
  return { ...newConversation(), turns };
}

export async function restoreConversations() {
  conversations = loadState("conversations", [takeOlderConversation()]);
  for (const turn of conversations.flatMap(({ turns }) => turns)) {
    endReply(turn);
    for (const exchange of turn.versions) {
      const lost = await restorePictures(exchange);
      exchange.lostPictures = (exchange.lostPictures ?? 0) + lost;
    }
  }
}

/**
 * Lists the conversations that are put aside.
 * @param {(conversation: Conversation) => void} onOpen
 */
export function showEarlier(onOpen) {
  const items = conversations.slice(1).map((conversation) => {
    const [{ versions, chosen }] = conversation.turns;
    const title = versions[chosen].prompt.slice(0, 80) || "Images";
    const open = element("button", { type: "button", class: "quiet open" }, [
      element("span", {}, [title]),
      isPrivate(conversation) ? element("span", { class: "badge plain" }, ["Private"]) : null,
    ]);
    open.addEventListener("click", () => onOpen(conversation));
    const remove = iconButton("remove", `Delete the chat "${title}"`, () => {
      if (!confirm(`Delete the chat "${title}"?`)) return;
      conversations = conversations.filter((other) => other !== conversation);
      saveConversations();
      showEarlier(onOpen);
    });
    return element("li", {}, [open, remove]);
  });
  fill(find("earlier-list", HTMLElement), items);
  find("earlier", HTMLElement).hidden = items.length === 0;
}
