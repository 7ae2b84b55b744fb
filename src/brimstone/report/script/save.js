// Hands files to the reader.

import { html } from "./dom.js";

const PNG_SCALE = 3;

export function saveFile(name, content, type) {
  const href = URL.createObjectURL(new Blob([content], { type }));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function standalone(picture) {
  const copy = picture.cloneNode(true);
  for (const side of ["width", "height"]) copy.setAttribute(side, picture.viewBox.baseVal[side]);
  return new XMLSerializer().serializeToString(copy);
}

export function saveSvg(name, picture) {
  saveFile(`${name}.svg`, standalone(picture), "image/svg+xml");
}

export async function savePng(name, picture) {
  const image = html("img", {
    src: `data:image/svg+xml,${encodeURIComponent(standalone(picture))}`,
  });
  await image.decode();
  const size = { width: PNG_SCALE * image.width, height: PNG_SCALE * image.height };
  const canvas = html("canvas", size);
  canvas.getContext("2d").drawImage(image, 0, 0, size.width, size.height);
  canvas.toBlob((content) => saveFile(`${name}.png`, content, "image/png"));
}
