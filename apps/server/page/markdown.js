// Markdown's blocks, as DOM nodes. The input is a model's, so it may be hostile or cut short.
// Each level of nesting reads its lines a fixed number of times and the depth is bounded, so the
// time is linear. For the same reason, no pattern here may backtrack over a line more than once.

import { copyButton } from "./clipboard.js";
import { element } from "./dom.js";
import { renderInline } from "./inline.js";

const MAX_DEPTH = 12;

const FENCE = /^( *)(`{3,}(?=[^`]*$)|~{3,}) *(\S*)/;
const HEADING = /^ {0,3}(#{1,6}) +/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)(?:[-+*]|(\d{1,9})[.)]) /;

/**
 * A reader takes a block that starts at `lines[next]` and moves past it, or gives null and stays.
 * @typedef {{lines: string[], next: number, depth: number}} Cursor
 */

/** @param {string} line */
function indentation(line) {
  return line.length - line.trimStart().length;
}

/** @param {string} line */
function isRule(line) {
  return /^(-{3,}|\*{3,}|_{3,})$/.test(line.replaceAll(" ", ""));
}

/** @param {string} line */
function cells(line) {
  const inner = line.trim().replace(/^\||(?<!\\)\|$/g, "");
  return inner.split(/(?<!\\)\|/).map((cell) => cell.trim().replaceAll("\\|", "|"));
}

/** @param {Cursor} cursor */
function startsTable({ lines, next }) {
  if (!lines[next].includes("|") || !lines[next + 1]?.includes("|")) return false;
  const dashes = cells(lines[next + 1]);
  const matches = dashes.length === cells(lines[next]).length;
  return matches && dashes.every((cell) => /^:?-+:?$/.test(cell));
}

/** @param {Cursor} cursor Whether the next line only carries on the text before it. */
function continuesText(cursor) {
  const line = cursor.lines[cursor.next];
  if (!line?.trim() || isRule(line) || startsTable(cursor)) return false;
  return ![FENCE, HEADING, QUOTE, ITEM].some((pattern) => pattern.test(line));
}

/** @param {Cursor} cursor A fence that is never closed runs to the end. */
function readCode(cursor) {
  const opening = FENCE.exec(cursor.lines[cursor.next]);
  if (!opening) return null;
  const [, margin, fence, language] = opening;
  const body = [];
  for (cursor.next++; cursor.next < cursor.lines.length; ) {
    const line = cursor.lines[cursor.next++];
    const marks = /^(`+|~+)$/.exec(line.trim())?.[0];
    const isLast = cursor.next === cursor.lines.length;
    // The last line may be a closing fence that has only partly arrived.
    if (marks && (marks.startsWith(fence) || (isLast && fence.startsWith(marks)))) break;
    body.push(line.slice(Math.min(margin.length, indentation(line))));
  }
  const code = body.join("\n");
  const label = element("span", {}, [language || "text"]);
  return element("div", { class: "code" }, [
    element("header", {}, [label, copyButton("Copy the code", code)]),
    element("pre", { tabindex: "0" }, [element("code", {}, [code])]),
  ]);
}

/** @param {Cursor} cursor */
function readHeading(cursor) {
  const marks = HEADING.exec(cursor.lines[cursor.next]);
  if (!marks) return null;
  const text = cursor.lines[cursor.next++].slice(marks[0].length).trim();
  const tag = /** @type {"h1"} */ (`h${marks[1].length}`);
  return element(tag, {}, renderInline(text.replace(/ #+$/, "")));
}

/** @param {Cursor} cursor */
function readRule(cursor) {
  if (!isRule(cursor.lines[cursor.next])) return null;
  cursor.next++;
  return element("hr");
}

/** @param {Cursor} cursor */
function readQuote(cursor) {
  if (cursor.depth >= MAX_DEPTH) return null;
  const body = [];
  while (QUOTE.test(cursor.lines[cursor.next] ?? "")) {
    body.push(cursor.lines[cursor.next++].replace(QUOTE, ""));
  }
  return body.length ? element("blockquote", {}, readBlocks(body, cursor.depth + 1)) : null;
}

/**
 * Models indent loosely, so any line two columns deeper than the marker belongs to its item.
 * @param {Cursor} cursor
 * @param {RegExpExecArray} marker
 */
function readItem(cursor, [marker, margin]) {
  const body = [cursor.lines[cursor.next++].slice(marker.length)];
  for (; cursor.next < cursor.lines.length; cursor.next++) {
    const line = cursor.lines[cursor.next];
    const isTabbed = line.startsWith("\t");
    const isInside = isTabbed || !line.trim() || indentation(line) >= margin.length + 2;
    if (!isInside && !(body.at(-1)?.trim() && continuesText(cursor))) break;
    body.push(line.slice(isTabbed ? 1 : Math.min(marker.length, indentation(line))));
  }
  return element("li", {}, readBlocks(body, cursor.depth + 1));
}

/** @param {Cursor} cursor */
function readList(cursor) {
  const nextMarker = () => {
    const line = cursor.lines[cursor.next] ?? "";
    return isRule(line) ? null : ITEM.exec(line);
  };
  let marker = nextMarker();
  if (!marker || cursor.depth >= MAX_DEPTH) return null;
  const start = marker[2];
  const items = [];
  for (; marker && Boolean(marker[2]) === Boolean(start); marker = nextMarker()) {
    items.push(readItem(cursor, marker));
  }
  return start ? element("ol", { start }, items) : element("ul", {}, items);
}

/** @param {Cursor} cursor */
function readTable(cursor) {
  if (!startsTable(cursor)) return null;
  const alignments = cells(cursor.lines[cursor.next + 1]).map((dashes) => {
    if (!dashes.endsWith(":")) return "left";
    return dashes.startsWith(":") ? "center" : "right";
  });
  // Short rows are not padded: a wide header over many of them would make quadratically many cells.
  const row = (/** @type {"th" | "td"} */ tag) => {
    const texts = cells(cursor.lines[cursor.next++]).slice(0, alignments.length);
    const nodes = texts.map((text, column) =>
      element(tag, { class: alignments[column] }, renderInline(text)),
    );
    return element("tr", {}, nodes);
  };
  const head = element("thead", {}, [row("th")]);
  const body = element("tbody");
  for (cursor.next++; cursor.lines[cursor.next]?.includes("|"); ) body.append(row("td"));
  return element("div", { class: "table", tabindex: "0" }, [element("table", {}, [head, body])]);
}

/** @param {Cursor} cursor */
function readParagraph(cursor) {
  const body = [cursor.lines[cursor.next++].trim()];
  while (continuesText(cursor)) body.push(cursor.lines[cursor.next++].trim());
  return element("p", {}, renderInline(body.join("\n")));
}

/**
 * @param {string[]} lines
 * @param {number} depth
 * @returns {HTMLElement[]}
 */
function readBlocks(lines, depth) {
  const cursor = { lines, next: 0, depth };
  const blocks = [];
  while (cursor.next < lines.length) {
    if (!lines[cursor.next].trim()) {
      cursor.next++;
      continue;
    }
    const leaf = readCode(cursor) ?? readHeading(cursor) ?? readRule(cursor);
    const block = leaf ?? readQuote(cursor) ?? readList(cursor) ?? readTable(cursor);
    blocks.push(block ?? readParagraph(cursor));
  }
  return blocks;
}

/** @param {string} text */
export function renderMarkdown(text) {
  return readBlocks(text.trimEnd().split(/\r?\n/), 0);
}
