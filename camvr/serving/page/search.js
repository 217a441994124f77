// Every round's results are kept, so that one can step back and forth through them.
import { call } from "./api.js";
import { byId, make, refill } from "./dom.js";

const TOP = 12;

let steps = [], shown = -1, isBusy = false;
const pictures = new Map();

// Fetched, since an <img> could not send the API key.
function load(image, url) {
  if (!pictures.has(url)) pictures.set(url, call(url).then(response => response.blob()).then(URL.createObjectURL));
  pictures.get(url).then(source => { image.src = source; }, () => pictures.delete(url));
  return image;
}

function movement(result, place, before) {
  if (!before) return "";
  const was = before.results.findIndex(({ id }) => id === result.id);
  return was < 0 ? " · new" : was === place ? "" : ` · was ${was + 1}`;
}

function draw() {
  const step = steps[shown], before = step?.rounds.length > 1 && steps[shown - 1];
  refill(byId("rounds"), steps.map(({ rounds, like }, index) => make("li", {},
    make("button", { name: `round-${index}`, ariaCurrent: index === shown, onclick: () => { shown = index; draw(); } },
      `${index + 1}. ${like && rounds.length === 1 ? `Like ${like.path}, but ` : ""}${rounds.at(-1)}`))));
  byId("reasoning").replaceChildren(...Object.entries(step?.reasoning ?? {}).filter(([, text]) => text).flatMap(([part, text]) =>
    [make("dt", {}, part[0].toUpperCase() + part.slice(1).replace("_", " ")), make("dd", {}, text)]));
  refill(byId("results"), (step?.results ?? []).map((result, place) => make("li", {},
    load(make("img", { alt: result.path }), result.url),
    make("p", {}, `${place + 1}. ${result.path}`),
    make("p", { className: "hint" }, result.score.toFixed(3) + movement(result, place, before)),
    make("button", { name: `like-${result.id}`, disabled: isBusy, onclick: () => askForChange(result) }, "Like this, but…"))));
  byId("results").ariaBusy = isBusy;
  byId("undo-round").disabled = byId("new-search").disabled = isBusy || !step;
  byId("round").placeholder = step ? "Add a detail" : "Describe the picture";
  byId("search-status").textContent = isBusy ? "Searching…"
    : !step ? "Describe a picture, and then narrow it down round by round."
    : step.results.length ? "" : "Nothing was found.";
}

// A search from an earlier round replaces the later ones.
async function search(rounds, like) {
  const kept = steps.slice(0, shown + 1);
  isBusy = true;
  byId("search-error").textContent = "";
  draw();
  try {
    const response = await call(like ? "/v1/search/composed" : "/v1/search", { rounds, top: TOP, reference: like?.id });
    steps = [...kept, { rounds, like, ...await response.json() }];
    shown = kept.length;
    byId("round").value = "";
  } catch (error) {
    byId("search-error").textContent = error.message;
  }
  isBusy = false;
  draw();
  byId("round").focus();
}

function askForChange(result) {
  load(byId("like-photo"), result.url);
  byId("like-form").onsubmit = event => {
    event.preventDefault();
    byId("like").close();
    search([byId("change").value], result);
  };
  byId("like").showModal();
  byId("change").select();
}

export function startSearch(hasIndex) {
  byId("no-index").hidden = hasIndex;
  byId("searching").hidden = !hasIndex;
  byId("refine").onsubmit = event => {
    event.preventDefault();
    if (!isBusy) search([...steps[shown]?.rounds ?? [], byId("round").value], steps[shown]?.like);
  };
  const keep = count => { steps = steps.slice(0, count); shown = count - 1; draw(); byId("round").focus(); };
  byId("undo-round").onclick = () => keep(steps.length - 1);
  byId("new-search").onclick = () => {
    for (const picture of pictures.values()) picture.then(URL.revokeObjectURL, () => {});
    pictures.clear();
    keep(0);
  };
  byId("like-cancel").onclick = () => byId("like").close();
  draw();
}
