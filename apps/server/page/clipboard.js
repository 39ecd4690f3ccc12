// Copy buttons.

import { announce, element, fill, icon, iconButton } from "./dom.js";

/** @param {string} text */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A page on plain HTTP, as a phone on the local network sees it, has no navigator.clipboard.
    const focused = document.activeElement;
    const holder = element("textarea", { class: "visually-hidden", readonly: "" }, [text]);
    document.body.append(holder);
    holder.select();
    const copied = document.execCommand("copy");
    holder.remove();
    if (focused instanceof HTMLElement) focused.focus();
    return copied;
  }
}

/**
 * @param {string} label
 * @param {string} text
 */
export function copyButton(label, text) {
  const button = iconButton("copy", label, async () => {
    const copied = await copy(text);
    announce(copied ? "Copied" : "The browser did not allow copying");
    fill(button, [copied ? icon("check") : "Not copied"]);
    setTimeout(() => fill(button, [icon("copy")]), 1500);
  });
  return button;
}

/** @param {string} text A shell command. */
export function command(text) {
  const parts = [element("code", {}, [text]), copyButton(`Copy ${text}`, text)];
  return element("div", { class: "command" }, parts);
}
