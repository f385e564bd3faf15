// Every page works without scripts but the editor. Text from the fleet only ever becomes a text node.

import { edit } from "./editor.js";
import { keepFresh } from "./live.js";
import { sendOrders } from "./orders.js";
import { localize, offerZone } from "./times.js";

localize(document);
offerZone();
sendOrders();
if (document.querySelector("[data-live], #recovers")) void keepFresh();

const editor = document.getElementById("editor");
if (editor instanceof HTMLFormElement) edit(editor);

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || document.activeElement?.matches("input, textarea")) return;
  event.preventDefault();
  search.focus();
});
