// The foot of a model's card: the buttons that get, use and remove it, and how that is going.

import { deleteModel, pullModel } from "./api.js";
import { command } from "./clipboard.js";
import { confirmed } from "./confirmation.js";
import { announce, element } from "./dom.js";
import { bytes, messageOf } from "./format.js";
import { chooseChatModel } from "./picker.js";
import { chooseSpeechModel } from "./settings.js";
import { refreshStatus } from "./status.js";

/**
 * A model as its card knows it. One model can have a card in each section.
 * @typedef {object} Subject
 * @property {string} section
 * @property {string} name What the server is asked for.
 * @property {string[]} ids The names that it may be served under. All its cards share the first.
 * @property {import("./api.js").Task} task
 * @property {"absent" | "partial" | "installed" | "unknown"} storage
 * @property {boolean} isServed
 *
 * @typedef {import("./api.js").Progress & {canceller?: AbortController}} Work
 */

/** "change" means that the cards are out of date. */
export const modelChanges = new EventTarget();

/** @type {Map<string, Work>} By the subject's first id, as are the problems. */
const underWay = new Map();
/** @type {Map<string, string>} */
const problems = new Map();
// Downloads take turns, since a browser opens only six connections to a server.
let downloads = Promise.resolve();

function changed() {
  modelChanges.dispatchEvent(new Event("change"));
}

/** @param {Work} work */
function meter({ status, total, completed = 0 }) {
  const stage = `${status.charAt(0).toUpperCase()}${status.slice(1)}`;
  if (!total) return [element("p", { class: "note" }, [`${stage}…`])];
  const text =
    status === "downloading"
      ? `${bytes(completed)} of ${bytes(total)}`
      : `${stage}: ${Math.floor((100 * completed) / total)}%`;
  const bar = element("progress", { value: `${completed}`, max: `${total}`, "aria-label": stage });
  return [element("p", { class: "note" }, [text]), bar];
}

/**
 * Shows the work on the model's cards while it lasts, and then any error. Gives the server's status
 * if the work succeeded.
 * @param {Subject} subject
 * @param {Work} work
 * @param {() => Promise<void>} perform
 */
async function attempt({ ids: [key] }, work, perform) {
  if (underWay.has(key)) return undefined;
  underWay.set(key, work);
  problems.delete(key);
  changed();
  let succeeded = false;
  try {
    await perform();
    succeeded = true;
  } catch (error) {
    if (!work.canceller?.signal.aborted) problems.set(key, messageOf(error));
    announce(problems.get(key) ?? "Cancelled");
  }
  const status = await refreshStatus();
  underWay.delete(key);
  changed();
  return succeeded ? status : undefined;
}

/** @param {Subject} subject */
function pull(subject) {
  const canceller = new AbortController();
  const { signal } = canceller;
  /** @type {Work} */
  const work = { status: "waiting", canceller };
  return attempt(subject, work, async () => {
    const receive = async () => {
      for await (const { status, total, completed } of pullModel(subject.name, signal)) {
        Object.assign(work, { status, total, completed });
        // Only the meter is replaced, so that Cancel is the same button from press to release.
        const selector = `.meter[data-model="${CSS.escape(subject.ids[0])}"]`;
        for (const node of document.querySelectorAll(selector))
          node.replaceChildren(...meter(work));
      }
      announce(`${subject.name} is ready`);
    };
    if (subject.storage === "installed") return receive();
    const download = downloads.then(() => (signal.aborted ? undefined : receive()));
    downloads = download.catch(() => {});
    const cancelled = new Promise((_, reject) => signal.addEventListener("abort", reject));
    await Promise.race([download, cancelled]);
  });
}

/** @param {Subject} subject */
async function use(subject) {
  if (!subject.isServed && !(await pull(subject))) return;
  if (subject.task === "embed") return;
  const choose = subject.task === "speech" ? chooseSpeechModel : chooseChatModel;
  // The later id is the catalogue's name, which wins if both are served.
  for (const id of subject.ids) choose(id);
  location.hash = "#chat";
}

/** @param {Subject} subject */
async function remove(subject) {
  const { name } = subject;
  const consequence = "Its files are deleted from the server's device, at every precision.";
  if (!(await confirmed({ question: `Remove ${name}?`, consequence, verb: "Remove" }))) return;
  const status = await attempt(subject, { status: "removing" }, () => deleteModel(name));
  if (status) announce(`Removed ${name}`);
}

/** @param {Subject} subject */
function cancel({ ids: [key] }) {
  underWay.get(key)?.canceller?.abort();
}

/**
 * @param {Subject} subject
 * @param {boolean} managesModels Whether the server lets the page change its store.
 */
export function cardActions(subject, managesModels) {
  const { section, name, ids, task, storage, isServed } = subject;

  /**
   * @param {string} verb
   * @param {(subject: Subject) => unknown} action
   */
  function button(verb, action) {
    // Get, Cancel and Use follow one another in one place, and so hand on the focus.
    const place = `${section} ${name} ${action === remove ? "remove" : "main"}`;
    const attributes = { type: "button", class: verb.toLowerCase(), "data-focus": place };
    const node = element("button", { ...attributes, "aria-label": `${verb} ${name}` }, [verb]);
    // A double click on Get would otherwise cancel it.
    node.addEventListener("click", (event) => event.detail > 1 || action(subject));
    return node;
  }

  function controls() {
    const work = underWay.get(ids[0]);
    if (work) {
      const progress = element("div", { class: "meter", "data-model": ids[0] }, meter(work));
      return [progress, work.canceller ? button("Cancel", cancel) : null];
    }
    const canBeUsed = isServed && (task === "chat" || task === "speech");
    const useButton = canBeUsed ? button("Use", use) : null;
    if (storage === "unknown") return [useButton];
    if (!managesModels) return [useButton ?? (isServed ? null : command(`sedum pull ${name}`))];
    if (storage === "absent") return [button("Get", pull)];
    if (storage === "partial") return [button("Resume", pull), button("Remove", remove)];
    if (task === "draft") return [button("Remove", remove)];
    const main = isServed ? useButton : button(task === "embed" ? "Serve" : "Use", use);
    return [main, button("Remove", remove)];
  }

  const problem = problems.get(ids[0]);
  // A card that looks the same is kept, with its listeners, so this shows what they rely on.
  const state = [...ids, task, storage, isServed].join(" ");
  return element("footer", { "data-state": state }, [
    problem ? element("p", { class: "problem" }, [problem]) : null,
    ...controls(),
  ]);
}
