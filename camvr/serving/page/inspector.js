// The photo with its focus map, and the memory's slots.
import { byId, make } from "./dom.js";

const DARKEST = 0.7;
const SLOTS_DRAWN = 256; // at a time, since most of a large memory is empty

export function showPhoto(photo, map, note) {
  byId("no-photo").hidden = Boolean(photo);
  byId("frame").hidden = !photo;
  byId("photo-note").textContent = note;
  if (photo && byId("photo").src !== photo) byId("photo").src = photo;
  const canvas = byId("focus");
  canvas.hidden = !map || !byId("show-focus").checked;
  if (!map) return;
  const veil = new ImageData(canvas.width = map[0].length, canvas.height = map.length);
  map.flat().forEach((value, place) => { veil.data[4 * place + 3] = 255 * DARKEST * (1 - value); });
  canvas.getContext("2d").putImageData(veil, 0, 0);
}

export function showMemory(number, details) {
  const memory = details?.memory;
  byId("memory-title").textContent = memory ? `Memory after turn ${number}` : "Memory";
  byId("slots").hidden = !memory;
  byId("spans").replaceChildren();
  if (!memory) {
    byId("memory-note").textContent = details ? "This model has no memory slots." : "What a turn reads and writes appears here.";
    return;
  }
  const cells = Array.from({ length: Math.min(memory.slots, SLOTS_DRAWN * Math.ceil((memory.held + 1) / SLOTS_DRAWN)) }, (_, slot) => make("span", { className: slot < memory.held ? "held" : "" }));
  for (const [className, verb] of [["read", "Read"], ["wrote", "Wrote"]]) {
    for (const { slot, turn, text } of memory[className] ?? []) {
      if (slot !== null) cells[slot].className = className;
      const label = className === "read" ? `${verb} from turn ${turn}: ` : `${verb}: `;
      if (text) byId("spans").append(make("li", { className }, make("b", {}, label), text));
    }
  }
  byId("slots").replaceChildren(...cells);
  const read = memory.read ? `read ${memory.read.length} and ` : "";
  byId("memory-note").textContent = `${memory.held} of ${memory.slots} slots are in use. This turn ${read}wrote ${memory.wrote.length}.`;
}
