import { call } from "./api.js";
import { byId } from "./dom.js";
import { startSearch } from "./search.js";
import { startTalk } from "./talk.js";

const tabs = [byId("talk-tab"), byId("search-tab")];

function open(chosen) {
  for (const tab of tabs) {
    tab.ariaSelected = tab === chosen;
    tab.tabIndex = tab === chosen ? 0 : -1;
    byId(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
  chosen.focus();
}

tabs.forEach((tab, index) => {
  tab.onclick = () => open(tab);
  tab.onkeydown = ({ key }) => { if (key === "ArrowLeft" || key === "ArrowRight") open(tabs[1 - index]); };
});
await startTalk();
try {
  const health = await (await call("/health")).json();
  byId("key-field").hidden = !health.needs_key;
  startSearch(health.search);
} catch (error) {
  byId("talk-error").textContent = byId("search-error").textContent = error.message;
}
