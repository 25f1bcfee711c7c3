/**
 * Returns the JSON that a block of the page holds in gzip and base64.
 * @param {string} id
 * @returns {Promise<any>}
 */
export async function unpack(id) {
  const binary = atob(document.getElementById(id)?.textContent ?? '');
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip'))).json();
}
