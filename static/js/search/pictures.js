// Query pictures stay in this browser, so that Back and Reload can search with them again.

import { go, link } from "../router.js";

const KEPT = 20;
const STORE = "pictures";
const inMemory = new Map();

export function searchByPicture(file) {
  const key = Date.now().toString(36);
  inMemory.set(key, file);
  transact((store) => {
    store.put(file, key);
    const listing = store.getAllKeys();
    listing.onsuccess = () => listing.result.slice(0, -KEPT).forEach((old) => store.delete(old));
    return listing;
  });
  go(link("/search", { picture: key }));
}

export const storedPicture = async (key) =>
  inMemory.get(key) ?? transact((store) => store.get(key));
export const forgetPictures = () => transact((store) => store.clear());

/** Resolves to undefined where the browser stores nothing, as some private windows do. */
function transact(work) {
  return new Promise((resolve) => {
    const opening = indexedDB.open("lookalike");
    opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
    opening.onerror = () => resolve();
    opening.onsuccess = () => {
      const transaction = opening.result.transaction(STORE, "readwrite");
      const request = work(transaction.objectStore(STORE));
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => resolve();
      opening.result.close();
    };
  });
}
