// The dialogue is a tree of turns, of which one path is shown.
import { streamAnswer } from "./api.js";
import { byId, make, refill } from "./dom.js";
import { showMemory, showPhoto } from "./inspector.js";

const LONGEST_SIDE = 1536;

let root = { children: [] }, last = root, selected = null;
let nextPhoto = null, underWay = null;

const pathTo = turn => (turn === root ? [] : [...pathTo(turn.parent), turn]);
const tipOf = turn => (turn.children.length ? tipOf(turn.children.at(-1)) : turn);

function messagesTo(turn) {
  return pathTo(turn).flatMap(({ photo, question, answer }) => [
    { role: "user", content: [...(photo ? [{ type: "image_url", image_url: { url: photo } }] : []), { type: "text", text: question }] },
    { role: "assistant", content: answer },
  ]).slice(0, -1);
}

function goTo(turn) {
  last = turn;
  selected = turn === root ? null : turn;
  draw();
}

function item(turn, index) {
  const button = (label, action, more) =>
    make("button", { name: `${label.split(" ")[0]}-${index}`, disabled: Boolean(underWay), onclick: action, ...more }, label);
  const others = turn.parent.children, place = others.indexOf(turn);
  const inspect = () => { selected = turn; draw(); };
  const branch = () => {
    nextPhoto = turn.photo;
    byId("question").value = turn.question;
    goTo(turn.parent);
    byId("question").focus();
  };
  return make("li", { className: turn === selected ? "selected" : "" },
    make("p", { className: "question" }, `${index + 1}. ${turn.question}`),
    make("p", { className: "answer" }, turn.answer || (turn.details ? "(no text)" : "…")),
    turn.isCut && make("p", { className: "hint" }, "The answer reached the limit of tokens."),
    turn.forgetful !== undefined && make("p", { className: "forgetful hint" }, `With memory off: ${turn.forgetful}`),
    make("div", { className: "row" },
      button("Inspect", inspect, { ariaPressed: turn === selected }),
      button("Branch", branch, { title: "Ask this turn another way, and keep both" }),
      button("Compare with memory off", () => compare(turn)),
      others.length > 1 && button(`Switch branch (${place + 1} of ${others.length})`, () => goTo(tipOf(others[(place + 1) % others.length])))));
}

function draw() {
  const path = pathTo(last), seen = selected ? pathTo(selected) : [], focus = selected?.details?.focus;
  refill(byId("turns"), path.map(item));
  if (last.children.length && !underWay) {
    byId("turns").append(make("li", {}, make("button", { onclick: () => { nextPhoto = null; goTo(tipOf(last)); } }, "Back to the later turns")));
  }
  byId("no-turns").hidden = path.length > 0;
  byId("stop").hidden = !underWay;
  byId("send").disabled = byId("restart").disabled = Boolean(underWay);
  byId("turns").ariaBusy = Boolean(underWay);
  const inView = seen.findLast(turn => turn.photo)?.photo, looked = focus && seen[focus.turn - 1].photo;
  if (nextPhoto) showPhoto(nextPhoto, null, "It goes with your next message.");
  else showPhoto(looked ?? inView, focus?.map, looked && looked !== inView ? "This turn looked back at the earlier photo." : "");
  showMemory(seen.length, selected?.details);
}

// Streams into turn[field]. Resolves to the last chunk, or to null if it failed or was stopped.
async function answer(turn, field, camvr) {
  const { signal } = underWay = new AbortController();
  turn[field] = byId("talk-error").textContent = "";
  byId("talk-status").textContent = "Answering…";
  draw();
  try {
    return await streamAnswer({ messages: messagesTo(turn), camvr }, piece => { turn[field] += piece; draw(); }, signal);
  } catch (error) {
    byId("talk-error").textContent = signal.aborted ? "Stopped." : error.message;
    return null;
  } finally {
    underWay = null;
    byId("talk-status").textContent = "";
  }
}

async function compare(turn) {
  if (!await answer(turn, "forgetful", { memory: false })) delete turn.forgetful;
  draw();
  byId("turns").querySelector(`[name="Compare-${pathTo(turn).length - 1}"]`).focus();
}

async function ask(event) {
  event.preventDefault();
  const field = byId("question"), question = field.value.trim();
  if (underWay || !question) return;
  const turn = { parent: last, children: [], question, photo: nextPhoto };
  last.children.push(turn);
  [last, selected, nextPhoto, field.value] = [turn, turn, null, ""];
  const ending = await answer(turn, "answer", { inspect: true });
  if (ending) {
    Object.assign(turn, { details: ending.camvr, isCut: ending.choices[0].finish_reason === "length" });
  } else {
    // What was typed and dropped is given back.
    turn.parent.children.pop();
    nextPhoto ??= turn.photo;
    field.value ||= question;
  }
  goTo(ending ? turn : turn.parent);
  field.focus();
}

// Upright and small, since it is sent again with every turn.
async function takePhoto(file) {
  if (!file) return;
  try {
    const bitmap = await createImageBitmap(file), scale = Math.min(1, LONGEST_SIDE / Math.max(bitmap.width, bitmap.height));
    const canvas = make("canvas", { width: Math.ceil(bitmap.width * scale), height: Math.ceil(bitmap.height * scale) });
    const context = Object.assign(canvas.getContext("2d"), { fillStyle: "white", imageSmoothingQuality: "high" });
    context.fillRect(0, 0, canvas.width, canvas.height);
    context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
    nextPhoto = canvas.toDataURL("image/jpeg", 0.92);
    byId("talk-error").textContent = "";
  } catch {
    byId("talk-error").textContent = `${file.name} is not a picture that this browser can open.`;
  }
  draw();
  byId("question").focus();
}

export function startTalk() {
  byId("ask").onsubmit = ask;
  byId("stop").onclick = () => underWay?.abort();
  byId("restart").onclick = () => { nextPhoto = null; goTo(root = { children: [] }); };
  byId("show-focus").onchange = draw;
  byId("choose").onclick = () => byId("file").click();
  byId("file").onchange = async ({ target }) => { await takePhoto(target.files[0]); target.value = ""; };
  document.onpaste = event => byId("talk").hidden || takePhoto(event.clipboardData.files[0]);
  document.ondragover = event => { event.preventDefault(); byId("stage").classList.add("over"); };
  document.ondragleave = () => byId("stage").classList.remove("over");
  document.ondrop = event => {
    event.preventDefault();
    byId("stage").classList.remove("over");
    byId("talk-tab").click();
    takePhoto(event.dataTransfer.files[0]);
  };
  draw();
}
