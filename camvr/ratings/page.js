"use strict";

const byId = (id) => document.getElementById(id);
const { format_version, study, dialogues, labels, dimensions, scale } = JSON.parse(byId("content").textContent);

let rater = "";
let current = 0;
let ratings = {}; // by slot()

const slot = (index, turn, label, dimension) => [index + 1, turn, label, dimension].join(" ");
const slots = dialogues.map(({ turns }, index) =>
  turns.flatMap(({ turn }) => labels.flatMap((label) => dimensions.map((name) => slot(index, turn, label, name)))),
);
const ratedIn = (index) => slots[index].filter((name) => name in ratings).length;

// Progress is kept by rater, so that people who share a browser do not save each other's ratings.
const ownKey = () => `${study} ratings ${rater.toLowerCase()}`;

function recall(key, otherwise) {
  try {
    return JSON.parse(localStorage.getItem(key)) ?? otherwise;
  } catch {
    return otherwise;
  }
}

function keep(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
  } catch {
    byId("unkept").hidden = false;
  }
}

// Strings become text nodes, so nothing that a model wrote is read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function scaleRow(name, dimension, label) {
  const points = scale.map((title, index) => {
    const value = index + 1;
    const input = element("input", { type: "radio", name, value, checked: ratings[name] === value });
    return element("label", { title }, input, element("span", {}, value));
  });
  const row = { className: "scale", role: "radiogroup", ariaLabel: `${dimension} of system ${label}` };
  return element("div", row, element("small", {}, dimension), ...points);
}

function turnSection({ turn, question, pictures, answers }) {
  const cards = labels.map((label, index) =>
    element(
      "div",
      { className: "answer" },
      element("small", {}, `System ${label}`),
      element("div", { className: "text" }, answers[index] || "(no answer)"),
      ...dimensions.map((dimension) => scaleRow(slot(current, turn, label, dimension), dimension, label)),
    ),
  );
  const inView = pictures.map((at) => element("img", { src: dialogues[current].pictures[at], alt: "The picture" }));
  const heading = element("h3", { className: "text" }, `${turn}. ${question}`);
  return element(
    "section",
    { className: "turn" },
    ...(inView.length ? [element("div", { className: "pictures" }, ...inView)] : []),
    element("div", { className: "talk" }, heading, element("div", { className: "answers" }, ...cards)),
  );
}

function showProgress() {
  const counts = dialogues.map((_, index) => ratedIn(index));
  const [rated, total] = [counts.reduce((sum, count) => sum + count), slots.flat().length];
  const title = (count, index) => `Dialogue ${index + 1} (${count}/${slots[index].length})`;
  byId("jump").replaceChildren(...counts.map((count, index) => new Option(title(count, index))));
  byId("jump").selectedIndex = current;
  byId("progress").textContent = `${rater}: ${rated}/${total} rated`;
  byId("unrated").disabled = rated === total;
}

function show(index) {
  current = index;
  keep(study, { rater, current });
  const { caption, turns } = dialogues[current];
  byId("dialogue").replaceChildren(element("p", { className: "text" }, caption), ...turns.map(turnSection));
  byId("previous").disabled = current === 0;
  byId("next").disabled = current === dialogues.length - 1;
  showProgress();
}

function goTo(index) {
  show(index);
  const open = slots[current].find((name) => !(name in ratings)) ?? slots[current][0];
  scrollTo(0, 0);
  document.getElementsByName(open)[0].focus();
}

function goToUnrated() {
  goTo(Math.max(0, slots.findIndex((own, index) => ratedIn(index) < own.length)));
}

function rate(name, value) {
  if (value) ratings[name] = value;
  else delete ratings[name];
  document.getElementsByName(name).forEach((input) => (input.checked = Number(input.value) === value));
  keep(ownKey(), ratings);
  showProgress();
}

function signIn(name) {
  rater = name;
  ratings = recall(ownKey(), {});
  byId("work").hidden = !rater;
  byId("start").hidden = Boolean(rater);
  byId("guide").open = !rater;
}

function save() {
  const entries = dialogues.flatMap(({ turns }, index) =>
    turns.flatMap(({ turn }) =>
      labels.map((system) => {
        const points = dimensions.map((name) => [name, ratings[slot(index, turn, system, name)] ?? null]);
        return { dialogue: index + 1, turn, system, ...Object.fromEntries(points) };
      }),
    ),
  );
  const text = JSON.stringify({ format_version, study, rater, ratings: entries }, null, 1);
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  element("a", { href, download: `${study}-${rater.replace(/[^\p{L}\p{N}]+/gu, "-")}.json` }).click();
}

byId("start").onsubmit = (event) => {
  event.preventDefault();
  signIn(byId("rater").value.trim().replace(/\s+/g, " "));
  goToUnrated();
};
byId("leave").onclick = () => {
  signIn("");
  byId("start").reset();
  keep(study, { rater, current: 0 });
};
byId("dialogue").onchange = ({ target }) => rate(target.name, Number(target.value));
byId("dialogue").onkeydown = (event) => {
  const { key, target } = event;
  if (target.type !== "radio" || event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (key === "Backspace" || key === "Delete") rate(target.name, 0);
  if (!scale[Number(key) - 1]) return;
  rate(target.name, Number(key));
  const following = slots[current][slots[current].indexOf(target.name) + 1];
  (following ? document.getElementsByName(following)[0] : byId(byId("next").disabled ? "save" : "next")).focus();
};
byId("jump").onchange = ({ target }) => goTo(target.selectedIndex);
byId("previous").onclick = () => goTo(current - 1);
byId("next").onclick = () => goTo(current + 1);
byId("unrated").onclick = goToUnrated;
byId("save").onclick = save;

// Without this, a second tab would write its older ratings over the first one's.
addEventListener("storage", ({ key }) => {
  if (!rater || key !== ownKey()) return;
  ratings = recall(key, ratings);
  show(current);
});

const last = recall(study, { rater: "", current: 0 });
signIn(last.rater);
if (rater) goTo(last.current);
