// Markdown within a block: code, emphasis and links, in one pass with a bounded stack of openers.

import { element } from "./dom.js";

// Bounds both the nesting and the search for an opener. Marks beyond it are plain text.
const MAX_OPENERS = 16;

const TOKEN = /\\[!-/:-@[-`{-~]|`+|\*+|_+|~+|!?\[|\]|<(?:https?|mailto):[^\s<>]+>|\bhttps?:\/\//g;
const DESTINATION = /\(((?:[^\s()]|\([^\s()]*\)){0,2048})(?: +"[^"\n]*")?\)/y;
const BARE_ADDRESS = /[^\s<>`]*/y;
const WORD = /[\p{L}\p{N}]/u;

/** @typedef {{mark: string, index: number}} Opener Its unused marks are `output[index]`. */

/**
 * A link if its scheme is harmless, or else only its label.
 * @param {string} address
 * @param {(Node | string)[]} label
 */
function link(address, label) {
  try {
    const { protocol, href } = new URL(address);
    if (["http:", "https:", "mailto:"].includes(protocol)) {
      const attributes = { href, title: href, target: "_blank", rel: "noopener noreferrer" };
      return element("a", attributes, label);
    }
  } catch {
    // Not an absolute address.
  }
  return element("span", {}, label);
}

class InlineReader {
  /** @type {(Node | string)[]} */
  output = [];
  /** @type {Opener[]} */
  openers = [];
  /** @type {Map<number, number[]>} Where the runs of backticks of each length start, last first. */
  backticks = new Map();
  position = 0;

  /** @param {string} text */
  constructor(text) {
    this.text = text;
    for (const run of [...text.matchAll(/`+/g)].reverse()) {
      const starts = this.backticks.get(run[0].length) ?? [];
      starts.push(run.index);
      this.backticks.set(run[0].length, starts);
    }
  }

  read() {
    for (let match = this.match(TOKEN); match; match = this.match(TOKEN)) {
      const [token] = match;
      this.write(this.text.slice(this.position, match.index));
      this.position = match.index + token.length;
      if (token[0] === "\\") this.write(token[1]);
      else if (token[0] === "`") this.readCode(token);
      else if ("*_~".includes(token[0])) this.readEmphasis(token);
      else if (token === "[" || token === "![") this.open("[", token);
      else if (token === "]") this.closeLink();
      else this.readAddress(token);
    }
    this.write(this.text.slice(this.position));
    return this.output;
  }

  /** @param {RegExp} pattern */
  match(pattern) {
    pattern.lastIndex = this.position;
    return pattern.exec(this.text);
  }

  /** @param {string} text Joins the text before it, unless that is an opener. */
  write(text) {
    const last = this.output.length - 1;
    const joins = typeof this.output[last] === "string" && this.openers.at(-1)?.index !== last;
    if (joins) this.output[last] += text;
    else this.output.push(text);
  }

  /**
   * @param {string} mark
   * @param {string} text
   */
  open(mark, text) {
    if (this.openers.length >= MAX_OPENERS) return this.write(text);
    this.openers.push({ mark, index: this.output.push(text) - 1 });
  }

  /** @param {string} mark */
  nearest(mark) {
    return this.openers.filter((opener) => opener.mark === mark).at(-1);
  }

  /** @param {string} run */
  readCode(run) {
    const starts = this.backticks.get(run.length) ?? [];
    let end = starts.pop();
    while (end !== undefined && end < this.position) end = starts.pop();
    if (end === undefined) return this.write(run);
    const code = this.text.slice(this.position, end);
    this.output.push(element("code", {}, [code.trim() || code]));
    this.position = end + run.length;
  }

  /** @param {string} run */
  readEmphasis(run) {
    const mark = run[0];
    const before = this.text[this.position - run.length - 1] ?? " ";
    const after = this.text[this.position] ?? " ";
    // Within a word, as in snake_case or 2*3*4, a mark is far more often meant as itself.
    const isInWord = WORD.test(before) && WORD.test(after) && run !== "**";
    if (isInWord || (mark === "~" ? run.length !== 2 : run.length > 3)) return this.write(run);

    let unused = run;
    const canClose = before.trim() && (run === "**" || !WORD.test(after));
    while (canClose && unused) {
      const opener = this.nearest(mark);
      if (!opener) break;
      const opening = String(this.output[opener.index]);
      const width = Math.min(opening.length, unused.length, 2);
      const tag = mark === "~" ? "del" : width === 2 ? "strong" : "em";
      this.output.push(element(tag, {}, this.output.splice(opener.index + 1)));
      this.output[opener.index] = opening.slice(width);
      this.openers.length = this.openers.indexOf(opener) + (opening.length > width ? 1 : 0);
      unused = unused.slice(width);
    }
    if (unused && after.trim()) this.open(mark, unused);
    else this.write(unused);
  }

  /** An image becomes a link as well, so that nothing is fetched unless the reader asks. */
  closeLink() {
    const opener = this.nearest("[");
    if (!opener) return this.write("]");
    const destination = this.match(DESTINATION);
    if (!destination) {
      this.openers.splice(this.openers.indexOf(opener), 1);
      return this.write("]");
    }
    const label = this.output.splice(opener.index).slice(1);
    this.output.push(link(destination[1], label.some(Boolean) ? label : [destination[1]]));
    // Links do not nest.
    this.openers = this.openers.filter(({ mark, index }) => index < opener.index && mark !== "[");
    this.position += destination[0].length;
  }

  /** @param {string} token A whole <address>, or the scheme of a bare one. */
  readAddress(token) {
    if (this.nearest("[")) return this.write(token);
    let address = token.slice(1, -1);
    if (token[0] !== "<") {
      const rest = this.match(BARE_ADDRESS)?.[0] ?? "";
      const punctuation = `.,:;!?*_~'"]${rest.includes("(") ? "" : ")"}`;
      let length = rest.length;
      while (length && punctuation.includes(rest[length - 1])) length--;
      address = token + rest.slice(0, length);
      this.position += length;
    }
    this.output.push(link(address, [address]));
  }
}

/** @param {string} text */
export function renderInline(text) {
  return new InlineReader(text).read();
}
