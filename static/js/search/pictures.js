// Query pictures stay in this browser, so that Back and Reload can search with them again.

import { readFile } from "../api.js";
import { amended, go, link, route } from "../router.js";

const KEPT = 20;
const STORE = "pictures";
const inMemory = new Map();

export async function searchByPicture(chosen) {
  // A copy, which still works when the file is edited or moved.
  const file = new File([await readFile(chosen)], chosen.name, { type: chosen.type });
  const key = Date.now().toString(36);
  inMemory.set(key, file);
  transact((store) => {
    store.put(file, key);
    const listing = store.getAllKeys();
    listing.onsuccess = () => listing.result.slice(0, -KEPT).forEach((old) => store.delete(old));
    return listing;
  });
  const { path, params } = route();
  if (path !== "/search") return go(link("/search", { picture: key }));
  // A shared link's crop and marks were waiting for this picture. Otherwise they were another's.
  const awaited = params.has("picture") && !(await storedPicture(params.get("picture")));
  go(amended({ picture: key, image: null, ...(!awaited && { crop: null, marks: null }) }));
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
