// Every round's results are kept, so that one can step back and forth through them.
import { call } from "./api.js";
import { byId, make, refill } from "./dom.js";

const TOP = 12;

// A step names the one that it refines. `before` holds what Undo goes back to.
let steps = [], shown = -1, underWay = null;
const before = [], pictures = new Map();

const complain = text => { byId("search-error").textContent = text; };

// Fetched, since an <img> could not send the API key. `fault` shows why there is none.
function load(image, url, fault) {
  if (!pictures.has(url)) pictures.set(url, call(url).then(response => response.blob()).then(URL.createObjectURL));
  image.removeAttribute("src");
  [image.hidden, image.dataset.url, fault.textContent] = [false, url, ""];
  pictures.get(url).then(source => { if (image.dataset.url === url) image.src = source; }, error => {
    pictures.delete(url);
    if (image.dataset.url === url) [image.hidden, fault.textContent] = [true, error.message];
  });
  return image;
}

function movement(result, place, parent) {
  if (!parent) return "";
  const was = parent.results.findIndex(({ id }) => id === result.id);
  return was < 0 ? " · new" : was === place ? "" : ` · was ${was + 1}`;
}

function label({ rounds, like, parent }, index) {
  const start = like && rounds.length === 1 ? `Like ${like.path}, but ` : "";
  return `${index + 1}. ${start}${rounds.at(-1)}${parent >= 0 && parent !== index - 1 ? ` (after ${parent + 1})` : ""}`;
}

function card(result, place) {
  const fault = make("p", { className: "error" });
  const open = () => {
    byId("whole-title").textContent = result.path;
    load(byId("whole-photo"), result.url, byId("whole-error"));
    byId("whole").showModal();
  };
  return make("li", {},
    make("button", { className: "open", name: `open-${result.id}`, onclick: open }, load(make("img", { alt: result.path }), result.url, fault)),
    fault,
    make("p", {}, `${place + 1}. ${result.path}`),
    make("p", { className: "hint" }, result.score.toFixed(3) + movement(result, place, steps[steps[shown].parent])),
    make("button", { name: `like-${result.id}`, disabled: Boolean(underWay), onclick: () => askForChange(result) }, "Like this, but…"));
}

function draw() {
  const step = steps[shown], isBusy = Boolean(underWay);
  refill(byId("rounds"), steps.map((one, index) => make("li", {},
    make("button", { name: `round-${index}`, ariaCurrent: index === shown, onclick: () => { shown = index; draw(); } }, label(one, index)))));
  byId("reasoning").replaceChildren(...Object.entries(step?.reasoning ?? {}).filter(([, text]) => text).flatMap(([part, text]) =>
    [make("dt", {}, part[0].toUpperCase() + part.slice(1).replace("_", " ")), make("dd", {}, text)]));
  refill(byId("results"), (step?.results ?? []).map(card));
  byId("results").ariaBusy = byId("find").disabled = isBusy;
  byId("stop-search").hidden = !isBusy;
  byId("undo-round").disabled = isBusy || !before.length;
  byId("new-search").disabled = isBusy;
  byId("round").placeholder = step ? "Add a detail" : "Describe the picture";
  byId("search-status").textContent = isBusy ? "Searching…"
    : !step ? "Describe a picture, and then narrow it down round by round."
    : step.results.length ? "" : "Nothing was found.";
}

// The field's text is taken at once, so that the next can be typed, and is given back if the search fails.
async function search(field, parent, like) {
  const text = field.value.trim(), rounds = [...steps[parent]?.rounds ?? [], text];
  const { signal } = underWay = new AbortController();
  complain(field.value = "");
  draw();
  try {
    const response = await call(like ? "/v1/search/composed" : "/v1/search", { rounds, top: TOP, reference: like?.id }, signal);
    const found = await response.json();
    before.push([steps, shown]);
    steps = [...steps, { rounds, like, parent, ...found }];
    shown = steps.length - 1;
  } catch (error) {
    complain(signal.aborted ? "Stopped." : error.message);
    field.value = `${text} ${field.value}`.trim();
  }
  underWay = null;
  draw();
  byId("round").focus();
}

function askForChange(result) {
  load(byId("like-photo"), result.url, byId("like-error"));
  byId("like-form").onsubmit = event => {
    event.preventDefault();
    if (!byId("change").value.trim()) return void (byId("like-error").textContent = "Say what should be different.");
    byId("like").close();
    search(byId("change"), -1, result);
  };
  byId("like").showModal();
  byId("change").select();
}

function goTo(state) {
  [steps, shown] = state;
  complain("");
  draw();
  byId("round").focus();
}

export function startSearch(hasIndex) {
  byId("no-index").hidden = hasIndex;
  byId("searching").hidden = !hasIndex;
  byId("refine").onsubmit = event => {
    event.preventDefault();
    if (!byId("round").value.trim()) complain("Type something to search for.");
    else if (!underWay) search(byId("round"), shown, steps[shown]?.like);
  };
  byId("stop-search").onclick = () => underWay?.abort();
  byId("undo-round").onclick = () => goTo(before.pop());
  byId("new-search").onclick = () => {
    for (const picture of pictures.values()) picture.then(URL.revokeObjectURL, () => {});
    pictures.clear();
    if (steps.length) before.push([steps, shown]);
    goTo([[], -1]);
  };
  byId("like-cancel").onclick = () => byId("like").close();
  byId("whole").onclick = ({ target }) => { if (target === byId("whole")) target.close(); };
  draw();
}
