/** @file Files into and out of the browser. */

/** @typedef {{files: Record<string, string>, binaryFiles: Record<string, string>}} Contents */
/** @typedef {[path: string, file: File][]} Upload Files by their paths within the folder that they came in. */

/** The encodings that a byte order mark announces, by its first two bytes. @type {Record<string, string>} */
const MARKED = { "255,254": "utf-16le", "254,255": "utf-16be" };

/** Refuses what is not text, where `File.text` would quietly damage it. @param {File} file */
export async function readText(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  try {
    return new TextDecoder(MARKED[bytes.subarray(0, 2).join()] ?? "utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`the file ${file.name} is not UTF-8 text`);
  }
}

/** What was picked in a file chooser. @param {File[]} files @returns {Upload} */
export const chosen = (files) =>
  files.map((file) => [file.webkitRelativePath.replace(/^[^/]*\//, "") || file.name, file]);

/** What was dropped. A folder by itself stands for its contents, as in a chooser. @param {DataTransfer} transfer */
export async function dropped(transfer) {
  const entries = [...transfer.items].flatMap((item) => item.webkitGetAsEntry() ?? []);
  if (!entries.some(({ isDirectory }) => isDirectory)) return chosen([...transfer.files]);
  const root = entries.length === 1 ? `${entries[0].fullPath}/` : "/";
  return (await Promise.all(entries.map((entry) => filesUnder(entry, root)))).flat();
}

/** @param {FileSystemEntry} entry @param {string} root @returns {Promise<Upload>} */
async function filesUnder(entry, root) {
  if (entry.isFile) {
    /** @type {File} */
    const file = await new Promise((resolve, reject) =>
      /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject),
    );
    return [[entry.fullPath.slice(root.length), file]];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  /** @type {Upload} */
  const found = [];
  // A reader hands a folder out in batches, and ends with an empty one.
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!batch.length) return found;
    for (const child of batch) found.push(...(await filesUnder(child, root)));
  }
}

/** Files as a bundle holds them, byte for byte. @param {Upload} upload */
export async function readAll(upload) {
  /** @type {Contents} */
  const contents = { files: {}, binaryFiles: {} };
  for (const [path, file] of upload) {
    if (/(^|\/)\.git\//.test(path)) continue;
    const bytes = new Uint8Array(await file.arrayBuffer());
    try {
      contents.files[path] = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
    } catch {
      contents.binaryFiles[path] = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
    }
  }
  return contents;
}

/** @param {string} name @param {string | Blob} contents */
export function download(name, contents) {
  const href = URL.createObjectURL(new Blob([contents], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
