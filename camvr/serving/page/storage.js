// Keeps a tab's dialogues in the browser. Photos are too large for sessionStorage, which so holds only the tab's name.
const KEPT_MS = 7 * 24 * 60 * 60 * 1000;

const done = request => new Promise((resolve, reject) => Object.assign(request, {
  onsuccess: () => resolve(request.result),
  onerror: () => reject(request.error),
}));

let database, tab;

export async function restore() {
  // A duplicated tab has its original's name, under which it must read and never write.
  const former = sessionStorage.tab ?? "", isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
  tab = sessionStorage.tab = isReload && former || crypto.getRandomValues(new Uint32Array(4)).join("-");
  const opening = indexedDB.open("camvr", 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore("tabs").createIndex("saved", "saved");
  database = await done(opening);
  const tabs = database.transaction("tabs", "readwrite").objectStore("tabs");
  const own = await done(tabs.get(former));
  for (const old of await done(tabs.index("saved").getAllKeys(IDBKeyRange.upperBound(Date.now() - KEPT_MS)))) tabs.delete(old);
  return own?.value;
}

export function keep(value) {
  return new Promise((resolve, reject) => {
    const transaction = database.transaction("tabs", "readwrite");
    transaction.objectStore("tabs").put({ value, saved: Date.now() }, tab);
    Object.assign(transaction, { oncomplete: resolve, onabort: () => reject(transaction.error) }).commit();
  });
}
