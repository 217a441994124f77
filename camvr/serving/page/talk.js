// A dialogue is a tree of turns, of which one path is shown. Nothing that was typed or dropped is ever thrown away.
import { streamAnswer } from "./api.js";
import { byId, make, refill } from "./dom.js";
import { showMemory, showPhotos } from "./inspector.js";
import { onFiles, photoOf, thumbnail } from "./photos.js";
import { keep, restore } from "./storage.js";

const MOST_PHOTOS = 16; // of a turn, which is the server's default

// A turn names its parent by its place in `turns`. `aside` holds drafts that made way for another text.
const blank = () => ({ turns: [], last: -1, draft: "", photos: [], aside: [] });

let dialogue = blank(), earlier = [], selected = -1, underWay = null, follows = false;

function pathTo(place) {
  const path = [];
  for (; place >= 0; place = dialogue.turns[place].parent) path.unshift(place);
  return path;
}

const turnsTo = place => pathTo(place).map(one => dialogue.turns[one]);
const childrenOf = place => dialogue.turns.flatMap(({ parent }, child) => (parent === place ? [child] : []));
const tipOf = place => (childrenOf(place).length ? tipOf(childrenOf(place).at(-1)) : place);
const isEmpty = ({ turns, draft, photos }) => !(turns.length || draft.trim() || photos.length);
const complain = text => { byId("talk-error").textContent = text; };

function messagesTo(place) {
  const said = turnsTo(place).flatMap(({ photos, question, answer }) => [
    { role: "user", content: [...photos.map(url => ({ type: "image_url", image_url: { url } })), { type: "text", text: question }] },
    { role: "assistant", content: answer },
  ]);
  return [{ role: "system", content: byId("system").value }, ...said.slice(0, -1)];
}

function save() {
  sessionStorage.draft = dialogue.draft;
  keep({ dialogue, earlier }).catch(() => complain("This browser cannot store the dialogue, so a reload would lose it."));
}

function goTo(place) {
  dialogue.last = selected = place;
  byId("question").value = dialogue.draft;
  draw();
  save();
}

// Puts a turn's question in the field, and the draft aside until that has been sent.
function offer({ question, photos }) {
  const { draft, photos: waiting, offered } = dialogue;
  if ((draft.trim() || waiting.length) && offered !== JSON.stringify([draft, waiting])) dialogue.aside.push({ draft, photos: waiting });
  Object.assign(dialogue, { draft: question, photos: [...photos], offered: null });
}

function takeNextDraft() {
  Object.assign(dialogue, dialogue.aside.pop() ?? { draft: "", photos: [] }, { offered: null });
}

// It takes back only what Branch put in the field, and keeps what the user has made of that.
function returnToTip() {
  if (dialogue.offered === JSON.stringify([dialogue.draft, dialogue.photos])) takeNextDraft();
  goTo(tipOf(dialogue.last));
}

// An unanswered turn goes back into the field.
function withdraw() {
  const turn = dialogue.turns.pop();
  offer(turn);
  goTo(turn.parent);
}

function item(place, index) {
  const button = (label, action, more) =>
    make("button", { name: `${label.split(" ")[0]}-${index}`, disabled: Boolean(underWay), onclick: action, ...more }, label);
  const turn = dialogue.turns[place], others = childrenOf(turn.parent), rank = others.indexOf(place);
  const branch = () => {
    offer(turn);
    dialogue.offered = JSON.stringify([dialogue.draft, dialogue.photos]);
    goTo(turn.parent);
    byId("question").focus();
  };
  return make("li", { className: place === selected ? "selected" : "" },
    make("p", { className: "question" }, `${index + 1}. ${turn.question}`),
    ...turn.photos.map(photo => thumbnail(photo, `A photo that was added at turn ${index + 1}`)),
    make("p", { className: "answer" }, turn.answer || (turn.ending ? "(no text)" : "…")),
    turn.ending === "length" && make("p", { className: "hint" }, "The answer reached the limit of tokens."),
    turn.ending === "stopped" && make("p", { className: "hint" }, "The answer was stopped here."),
    turn.forgetful !== undefined && make("p", { className: "forgetful hint" }, `With memory off: ${turn.forgetful}`),
    make("div", { className: "row" },
      button("Inspect", () => { selected = place; draw(); }, { ariaPressed: place === selected }),
      button("Branch", branch, { title: "Ask this turn another way, and keep both" }),
      button("Compare with memory off", () => compare(place, index)),
      others.length > 1 && button(`Switch branch (${rank + 1} of ${others.length})`, () => goTo(tipOf(others[(rank + 1) % others.length])))));
}

function drawSide() {
  const seen = turnsTo(selected), details = seen.at(-1)?.details, isPast = selected !== dialogue.last;
  const latestView = turns => turns.findLastIndex(({ photos }) => photos.length) + 1;
  const shown = details?.focus?.turn ?? latestView(seen), next = latestView(turnsTo(dialogue.last));
  byId("latest").hidden = !isPast;
  if (dialogue.photos.length && !isPast) showPhotos(dialogue.photos, "It goes with your next message.");
  else {
    const about = dialogue.photos.length ? "the photo that is waiting" : next ? `the photo of turn ${next}` : "no photo";
    const note = isPast ? `This is what turn ${seen.length} saw. Your next message is about ${about}.`
      : shown !== next ? `This turn looked back at the photo of turn ${shown}.` : shown ? `In view since turn ${shown}.` : "";
    showPhotos(seen[shown - 1]?.photos ?? [], note, details);
  }
  showMemory(seen);
}

function follow() {
  if (follows) byId("talk-end").scrollIntoView({ block: "nearest" });
}

function draw() {
  const { last, photos, aside } = dialogue;
  refill(byId("turns"), pathTo(last).map(item));
  if (childrenOf(last).length && !underWay) byId("turns").append(make("li", {}, make("button", { onclick: returnToTip }, "Back to the later turns")));
  refill(byId("waiting"), photos.map((photo, index) => make("li", {}, thumbnail(photo, "A photo for your next message"),
    make("button", { type: "button", name: `remove-${index}`, onclick: () => { photos.splice(index, 1); draw(); save(); } }, "Remove"))));
  byId("aside").hidden = !aside.length;
  byId("no-turns").hidden = last >= 0;
  byId("stop").hidden = !underWay;
  byId("undo-new").hidden = !earlier.length;
  byId("send").disabled = byId("restart").disabled = byId("undo-new").disabled = Boolean(underWay);
  byId("turns").ariaBusy = Boolean(underWay);
  byId("talk-status").textContent = underWay ? "Answering…" : "";
  drawSide();
  follow();
}

// Streams into the turn's field. Resolves to the last chunk, or to the error.
async function answer(place, field, camvr) {
  const { signal } = underWay = new AbortController(), turn = dialogue.turns[place];
  complain(turn[field] = "");
  draw();
  const index = pathTo(place).length - 1;
  const show = piece => {
    turn[field] += piece;
    byId("turns").children[index].replaceWith(item(place, index));
    follow();
  };
  try {
    return await streamAnswer({ messages: messagesTo(place), camvr }, show, signal);
  } catch (error) {
    complain(signal.aborted ? "Stopped." : error.message);
    return { error, isStopped: signal.aborted };
  } finally {
    underWay = null;
  }
}

async function compare(place, index) {
  follows = place === dialogue.last;
  if ((await answer(place, "forgetful", { memory: false })).error) delete dialogue.turns[place].forgetful;
  draw();
  save();
  follows = false;
  byId("turns").querySelector(`[name="Compare-${index}"]`).focus({ preventScroll: true });
}

async function ask(event) {
  event.preventDefault();
  if (underWay) return;
  const turn = { parent: dialogue.last, question: dialogue.draft.trim(), photos: dialogue.photos };
  if (!turn.question && !turn.photos.length) return complain("Type a message, or add a photo.");
  takeNextDraft();
  follows = true;
  goTo(dialogue.turns.push(turn) - 1);
  const end = await answer(dialogue.last, "answer", { inspect: true });
  if (end.error && !(end.isStopped && turn.answer)) withdraw();
  else {
    Object.assign(turn, { details: end.camvr, ending: end.error ? "stopped" : end.choices[0].finish_reason });
    goTo(dialogue.last);
  }
  follows = false;
  byId("question").focus({ preventScroll: true });
}

async function takePhotos(files) {
  const faults = [];
  for (const file of files) {
    const photo = await photoOf(file).catch(() => null);
    if (!photo) faults.push(`${file.name} is not a picture that this browser can open.`);
    else if (dialogue.photos.length < MOST_PHOTOS) dialogue.photos.push(photo);
    else faults.push(`${file.name} was not added, since a message takes ${MOST_PHOTOS} photos.`);
  }
  if (!files.length) return;
  complain(faults.join(" "));
  goTo(dialogue.last);
  byId("question").focus();
}

function open(next, shelve) {
  if (!isEmpty(dialogue) || dialogue.aside.length) shelve(dialogue);
  dialogue = next;
  complain("");
  goTo(dialogue.last);
}

export async function startTalk() {
  byId("system").value = sessionStorage.system ?? "";
  byId("system-field").open = Boolean(byId("system").value);
  ({ dialogue, earlier } = await restore().catch(() => null) ?? { dialogue, earlier });
  dialogue.draft = byId("question").value || (sessionStorage.draft ?? dialogue.draft);
  byId("system").oninput = ({ target }) => { sessionStorage.system = target.value; };
  byId("question").onkeydown = event => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    byId("send").click();
  };
  byId("question").oninput = ({ target }) => {
    sessionStorage.draft = dialogue.draft = target.value;
    if (selected !== dialogue.last) { selected = dialogue.last; draw(); }
  };
  byId("ask").onsubmit = ask;
  byId("stop").onclick = () => underWay?.abort();
  byId("restart").onclick = () => open(blank(), old => earlier.push(old));
  byId("undo-new").onclick = () => open(earlier.pop(), old => earlier.unshift(old));
  byId("latest").onclick = () => goTo(dialogue.last);
  byId("swap-draft").onclick = () => {
    const { draft, photos } = dialogue;
    takeNextDraft();
    if (draft.trim() || photos.length) dialogue.aside.unshift({ draft, photos });
    goTo(dialogue.last);
  };
  byId("show-focus").onchange = drawSide;
  for (const kind of ["wheel", "touchmove"]) addEventListener(kind, () => { follows = false; }, { passive: true });
  onFiles(takePhotos);
  follows = dialogue.last >= 0;
  if (dialogue.turns.length && !dialogue.turns.at(-1).ending) withdraw(); // the page was reloaded during its answer
  else goTo(dialogue.last);
  follows = false;
}
