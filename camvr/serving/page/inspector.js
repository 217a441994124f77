// The photo with its focus map, and the memory's slots.
import { byId, make } from "./dom.js";
import { thumbnail } from "./photos.js";

const SLOTS_DRAWN = 256; // at a time, since most of a large memory is empty
const WHOLE_SHARE = 0.75; // of the cells: with this many near the peak, the map singles nothing out
const FAINT = 0.25; // a peak below this has found nothing
const OUTDATED_SHOWN = 5;

// From a dark veil, through clear, to a yellow glow. The legend's gradient in page.css is the same.
const tint = level => (level < 0.6 ? [0, 0, 0, 190 * (1 - level / 0.6)] : [255, 200, 0, 110 * (level - 0.6) / 0.4]);

function showFocus(map, details) {
  const values = map?.flat() ?? [], peak = Math.max(...values), least = Math.min(...values);
  const isWhole = values.filter(value => value >= peak / 2).length >= WHOLE_SHARE * values.length;
  const canvas = byId("focus"), isDrawn = Boolean(map) && !isWhole;
  byId("focus-switch").hidden = !isDrawn;
  canvas.hidden = byId("legend").hidden = !isDrawn || !byId("show-focus").checked;
  byId("focus-note").textContent = !map ? (details ? "This model has no focus map." : "")
    : peak < FAINT ? "The focus is faint: it finds nothing in the picture that the question names."
    : isWhole ? "The model looks at the whole picture. Ask about one thing in it to see a focus." : "";
  if (!isDrawn) return;
  byId("legend-low").textContent = `Passed over (${least.toFixed(2)})`;
  byId("legend-high").textContent = `Looked at (${peak.toFixed(2)})`;
  const pixels = Uint8ClampedArray.from(values.flatMap(value => tint((value - least) / (peak - least))));
  canvas.getContext("2d").putImageData(new ImageData(pixels, canvas.width = map[0].length, canvas.height = map.length), 0, 0);
}

// `details` are those of the turn that was asked about these photos, if any was.
export function showPhotos([photo, ...others], note, details) {
  byId("no-photo").hidden = Boolean(photo);
  byId("frame").hidden = !photo;
  byId("photo-note").textContent = note;
  if (photo && byId("photo").src !== photo) byId("photo").src = photo;
  byId("other-photos").replaceChildren(...others.map(other => thumbnail(other, "Another photo in view")));
  showFocus(photo && details?.focus?.map, photo && details);
}

// `turns` lead to the one that is inspected.
export function showMemory(turns) {
  const details = turns.at(-1)?.details, memory = details?.memory;
  byId("memory-title").textContent = memory ? `Memory after turn ${turns.length}` : "Memory";
  byId("slots").hidden = !memory;
  byId("spans").replaceChildren();
  if (!memory) {
    byId("memory-note").textContent = details ? "This model has no memory slots." : "What a turn recalls and writes appears here.";
    return;
  }
  const add = (className, label, ...content) => byId("spans").append(make("li", { className }, make("b", {}, label), ...content));
  const drawn = Math.min(memory.slots, SLOTS_DRAWN * Math.ceil((memory.held + 1) / SLOTS_DRAWN));
  const cells = Array.from({ length: drawn }, (_, slot) => make("span", { className: slot < memory.held ? "held" : "" }));
  for (const kind of ["read", "wrote", "outdated"]) for (const { slot } of memory[kind] ?? []) cells[slot]?.classList.add(kind);
  byId("slots").replaceChildren(...cells);

  const inView = turns.findLastIndex(({ photos }) => photos.length) + 1;
  for (const turn of new Set(details.picture_turns)) {
    if (turn !== inView) add("read", `Recalled the photo of turn ${turn}: `, ...turns[turn - 1].photos.map(photo => thumbnail(photo, `The photo of turn ${turn}`)));
  }
  const outdated = memory.outdated.toSorted((one, other) => other.by - one.by);
  for (const { turn, by, text } of outdated.slice(0, OUTDATED_SHOWN)) add("outdated", `Turn ${by} marked turn ${turn} as outdated: `, make("s", {}, text));
  if (outdated.length > OUTDATED_SHOWN) add("outdated", `${outdated.length - OUTDATED_SHOWN} more were marked as outdated before.`);
  for (const { turn, text } of memory.read ?? []) add("read", `Recalled from turn ${turn}: `, text);
  for (const { text } of memory.wrote) if (text) add("wrote", "Wrote: ", text);
  const read = memory.read ? `recalled ${memory.read.length} and ` : "";
  byId("memory-note").textContent = `${memory.held} of ${memory.slots} slots are in use. This turn ${read}wrote ${memory.wrote.length}.`;
}
