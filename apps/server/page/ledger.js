// Shows, for the open conversation, what stayed on the device, what left, why, and what was sent.

import { hasLeft } from "./conversation.js";
import { badge, element, fill, find } from "./dom.js";
import { sentence } from "./format.js";
import { openConversation } from "./history.js";
import { onStatus } from "./status.js";

/**
 * @typedef {import("./conversation.js").Exchange} Exchange
 * @typedef {import("./conversation.js").Turn} Turn
 */

const dialog = find("ledger", HTMLDialogElement);
const button = find("open-ledger", HTMLButtonElement);
let hasCloud = false;

/** @param {Turn} turn */
function wasSent({ versions }) {
  return versions.some(hasLeft);
}

/** @param {string} body */
function sentText(body) {
  const messages = JSON.parse(body).messages.map(
    (/** @type {{role: string, content: unknown}} */ { role, content }) =>
      `${role}: ${typeof content === "string" ? content : JSON.stringify(content)}`,
  );
  return [
    element("pre", {}, [messages.join("\n\n")]),
    element("details", {}, [
      element("summary", {}, ["The whole request, byte for byte but for any pixels"]),
      element("pre", {}, [body]),
    ]),
  ];
}

/**
 * @param {Exchange} exchange
 * @param {Turn} turn
 */
function verdictOf(exchange, turn) {
  const { route } = exchange;
  const why = route?.reason ? ` ${sentence(route.reason)}` : null;
  if (hasLeft(exchange)) return [badge("Left", "caution"), why];
  if (why || turn.isPrivate) return [badge("Stayed", "good"), why ?? " It is private."];
  return [badge("Not known", "plain"), " The reply ended before the server said where it went."];
}

/**
 * What may have left that no version of the turn shows.
 * @param {Turn} turn
 */
function notesOn({ wasDictatedInCloud, hasUnknownAttempt }) {
  const notes = [
    wasDictatedInCloud && [badge("Sound left", "caution"), " It was transcribed in the cloud."],
    hasUnknownAttempt && [
      badge("Not known", "plain"),
      " An earlier attempt ended before the server said where it went.",
    ],
  ];
  return notes.map((note) => (note ? element("p", {}, note) : null));
}

/**
 * @param {Turn} turn
 * @param {number} index
 * @param {Turn[]} turns
 */
function entriesOf(turn, index, turns) {
  const later = turns.findIndex((other, place) => place > index && wasSent(other));
  return turn.versions.map((exchange, version) => {
    const leftLater = later >= 0 && version === turn.chosen && !hasLeft(exchange);
    return element("li", { value: `${index + 1}` }, [
      element("p", { class: "asked" }, [exchange.prompt || "Images"]),
      element("p", {}, verdictOf(exchange, turn)),
      ...(version === 0 ? notesOn(turn) : []),
      leftLater
        ? element("p", {}, [badge("Left later", "caution"), ` It went with message ${later + 1}.`])
        : null,
      ...(exchange.route?.sent ? sentText(exchange.route.sent) : []),
    ]);
  });
}

/** Offers it wherever something could leave, or has. */
export function showLedgerButton() {
  const { turns } = openConversation();
  button.hidden = turns.length === 0 || !(hasCloud || turns.some(wasSent));
}

button.addEventListener("click", () => {
  fill(find("ledger-list", HTMLElement), openConversation().turns.flatMap(entriesOf));
  dialog.showModal();
});
find("ledger-close", HTMLButtonElement).addEventListener("click", () => dialog.close());
onStatus(({ cloud }) => {
  hasCloud = Boolean(cloud);
  showLedgerButton();
});
