// Decodes the meshes and marks that report/explorer/models.py encodes.
const assets = {};
const decoded = new Map();
const scripts = new Map();

function addAssets(values) {
  Object.assign(assets, values);
}

// A report with every turn keeps each chain's models in a script of its own.
function loadScript(address) {
  if (!scripts.has(address)) {
    scripts.set(address, new Promise((resolve, reject) => {
      document.head.append(Object.assign(document.createElement("script"), { src: address, onload: resolve, onerror: reject }));
    }));
  }
  return scripts.get(address);
}

// Recent assets stay decoded, so that stepping through a chain decodes only what changed.
function cached(decode) {
  return (name) => {
    if (name == null) return null;
    const value = decoded.get(name) ?? decode(assets[name]);
    decoded.delete(name);
    decoded.set(name, value);
    if (decoded.size > 1000) decoded.delete(decoded.keys().next().value);
    return value;
  };
}

async function inflate(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

const loadTexture = cached(async (address) => {
  const image = Object.assign(new Image(), { src: address });
  await image.decode();
  const context = Object.assign(document.createElement("canvas"), { width: image.width, height: image.height })
    .getContext("2d", { willReadFrequently: true });
  context.drawImage(image, 0, 0);
  return context.getImageData(0, 0, image.width, image.height);
});

const loadPiece = cached(async ({ vertices, low, step, data, texture, wrap }) => {
  const bytes = await inflate(data);
  const numbers = new Uint16Array(bytes.length / 2);
  for (let i = 0; i < numbers.length; i++) {
    numbers[i] = (i ? numbers[i - 1] : 0) + bytes[i] + (bytes[numbers.length + i] << 8) - 128;
  }
  const columns = low.map((start, k) => Float32Array.from(
    numbers.subarray(k * vertices, (k + 1) * vertices), (number) => start + step[k] * number,
  ));
  return { columns, corners: numbers.subarray(low.length * vertices), texture: await loadTexture(texture), wrap };
});

const loadModel = cached((pieces) => Promise.all(pieces.map(loadPiece)));
const loadMarks = cached(async (block) => ({ ...block, kinds: await inflate(block.data) }));
