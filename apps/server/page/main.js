// Starts the page, and shows the view that the address names.
//
// The page is plain ES modules with no bundler or framework, so the server can embed the files as
// they are. api.js talks to the server, conversation.js holds a conversation as plain data, and
// chat.js joins the two to the DOM. Types are JSDoc comments, which tsc checks.

import { startChat } from "./chat.js";
import { showDashboard } from "./dashboard.js";
import { find } from "./dom.js";
import { onStatus, refreshStatus } from "./status.js";

const VIEWS = ["chat", "models"];

function showView() {
  const current = VIEWS.find((view) => location.hash === `#${view}`) ?? VIEWS[0];
  for (const view of VIEWS) {
    find(`${view}-view`, HTMLElement).hidden = view !== current;
    find(`${view}-tab`, HTMLElement).setAttribute("aria-current", String(view === current));
  }
  refreshStatus();
}

await startChat();
onStatus(showDashboard);
addEventListener("hashchange", showView);
showView();
