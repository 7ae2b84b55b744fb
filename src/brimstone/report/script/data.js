// Reads the data that report/packing.py put in the page.

async function inflate(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

export async function readJson(id) {
  return (await inflate(id)).json();
}

// The lowest bytes of all numbers come first, then the second lowest, and so on.
export async function readIntegers(id) {
  const bytes = new Uint8Array(await (await inflate(id)).arrayBuffer());
  const numbers = new Uint32Array(bytes.length / 4);
  for (let plane = 0; plane < 4; plane++) {
    const first = plane * numbers.length;
    for (let at = 0; at < numbers.length; at++) numbers[at] |= bytes[first + at] << (8 * plane);
  }
  return numbers;
}
