// Starts the page. report/page.py joins these modules into one script, with this one last.

import { readJson } from "./data.js";
import { DmrSection } from "./dmrs.js";
import { byId } from "./dom.js";
import { startHovering } from "./figure.js";
import { startSamples } from "./samples.js";

async function copyMethods({ target }) {
  const methods = byId("methods-text");
  getSelection().selectAllChildren(methods);
  try {
    await navigator.clipboard.writeText(getSelection().toString());
    target.textContent = "Copied";
  } catch {
    target.textContent = "Selected: press Ctrl-C";
  }
}

const loaded = await readJson("study");
document.body.classList.add("scripted");
if (byId("dmrs")) await new DmrSection(loaded).refresh();
startSamples(loaded);
startHovering();
byId("copy-methods").addEventListener("click", copyMethods);
addEventListener("beforeprint", () => {
  for (const notes of document.querySelectorAll("#answer details")) notes.open = true;
});
document.body.ariaBusy = false;
