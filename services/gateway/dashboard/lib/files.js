/** @file Files into and out of the browser. */

/** @typedef {{files: Record<string, string>, binaryFiles: Record<string, string>}} Contents */

/** Refuses what is not UTF-8, where `File.text` would quietly damage it. @param {File} file */
export async function readText(file) {
  const bytes = await file.arrayBuffer();
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error(`${file.name} is not UTF-8 text`);
  }
}

/** Files as a bundle holds them, by their paths within the chosen folder. @param {File[]} chosen */
export async function readAll(chosen) {
  /** @type {Contents} */
  const contents = { files: {}, binaryFiles: {} };
  for (const file of chosen) {
    const path = file.webkitRelativePath.replace(/^[^/]*\//, "") || file.name;
    if (/(^|\/)\.git\//.test(path)) continue;
    try {
      contents.files[path] = await readText(file);
    } catch {
      const bytes = new Uint8Array(await file.arrayBuffer());
      contents.binaryFiles[path] = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
    }
  }
  return contents;
}

/** @param {string} name @param {string} text */
export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
