// Photos that the user drops, pastes or chooses.
import { byId, make } from "./dom.js";

const LONGEST_SIDE = 1536;

// Upright and small, since it is sent again with every turn.
export async function photoOf(file) {
  const bitmap = await createImageBitmap(file), scale = Math.min(1, LONGEST_SIDE / Math.max(bitmap.width, bitmap.height));
  const canvas = make("canvas", { width: Math.ceil(bitmap.width * scale), height: Math.ceil(bitmap.height * scale) });
  const context = Object.assign(canvas.getContext("2d"), { fillStyle: "white", imageSmoothingQuality: "high" });
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL("image/jpeg", 0.92);
}

export const thumbnail = (photo, alt) => make("img", { className: "thumbnail", src: photo, alt });

export function onFiles(take) {
  byId("choose").onclick = () => byId("file").click();
  byId("file").onchange = async ({ target }) => { await take([...target.files]); target.value = ""; };
  document.onpaste = event => byId("talk").hidden || take([...event.clipboardData.files]);
  document.ondragover = event => { event.preventDefault(); byId("stage").classList.add("over"); };
  document.ondragleave = () => byId("stage").classList.remove("over");
  document.ondrop = event => {
    event.preventDefault();
    byId("stage").classList.remove("over");
    byId("talk-tab").click();
    take([...event.dataTransfer.files]);
  };
}
