// Draws models into arrays of pixels. It needs no WebGL, which remote desktops and locked-down browsers lack.
const CLAMP = 33071;
const MIRROR = 33648;

// Like Camera.orbit. Angles are degrees, and `extent` is half of what the picture spans at the target.
function orbitCamera(target, distance, azimuth, elevation, extent, size) {
  const [a, e] = [azimuth, elevation].map((angle) => (angle * Math.PI) / 180);
  const back = [Math.cos(e) * Math.cos(a), Math.sin(e), -Math.cos(e) * Math.sin(a)];
  const right = [-Math.sin(a), 0, -Math.cos(a)];
  const up = [-Math.sin(e) * Math.cos(a), Math.cos(e), Math.sin(e) * Math.sin(a)];
  const eye = target.map((value, k) => value + distance * back[k]);
  return { eye, right, up, back, size, focal: (size * distance) / (2 * extent), near: distance / 100 };
}

function texel(coordinate, size, wrap) {
  let share = coordinate - Math.floor(coordinate);
  if (wrap === CLAMP) share = Math.min(Math.max(coordinate, 0), 1);
  else if (wrap === MIRROR && Math.floor(coordinate) % 2) share = 1 - share;
  return Math.min((share * size) | 0, size - 1);
}

// Gives the picture, and each pixel's light and nearness: 1 over its depth, or 0 on the background.
function rasterize(pieces, camera) {
  const { size, focal, eye, right, up, back } = camera;
  const frame = { image: new ImageData(size, size), nearness: new Float32Array(size * size), light: new Float32Array(size * size) };
  for (const piece of pieces) {
    const [xs, ys, zs] = piece.columns;
    const seen = [right, up, back].map(([p, q, r]) => xs.map((x, i) => (x - eye[0]) * p + (ys[i] - eye[1]) * q + (zs[i] - eye[2]) * r));
    const nearness = seen[2].map((z) => (-z > camera.near ? -1 / z : 0));
    const across = seen[0].map((x, i) => size / 2 + focal * x * nearness[i]);
    const down = seen[1].map((y, i) => size / 2 - focal * y * nearness[i]);
    for (let i = 0; i < piece.corners.length; i += 3) {
      const a = piece.corners[i], b = piece.corners[i + 1], c = piece.corners[i + 2];
      if (nearness[a] && nearness[b] && nearness[c]) fill(frame, piece, across, down, nearness, a, b, c, faceLight(seen, a, b, c));
    }
  }
  return frame;
}

// The light comes from over the viewer's left shoulder, and either side of a triangle may face it.
function faceLight([x, y, z], a, b, c) {
  const ux = x[b] - x[a], uy = y[b] - y[a], uz = z[b] - z[a], vx = x[c] - x[a], vy = y[c] - y[a], vz = z[c] - z[a];
  const nx = uy * vz - uz * vy, ny = uz * vx - ux * vz, nz = ux * vy - uy * vx;
  const facing = nx * x[a] + ny * y[a] + nz * z[a] < 0 ? 1 : -1;
  return 0.62 + 0.38 * Math.max((facing * (0.75 * nz + 0.6 * ny - 0.28 * nx)) / Math.sqrt(nx * nx + ny * ny + nz * nz), 0);
}

function fill(frame, { columns, texture, wrap }, x, y, near, a, b, c, light) {
  const size = frame.image.width, pixels = frame.image.data;
  const area = (x[b] - x[a]) * (y[c] - y[a]) - (x[c] - x[a]) * (y[b] - y[a]);
  if (!area) return;
  const left = Math.max(Math.ceil(Math.min(x[a], x[b], x[c]) - 0.5), 0), last = Math.min(Math.max(x[a], x[b], x[c]) - 0.5, size - 1);
  const top = Math.max(Math.ceil(Math.min(y[a], y[b], y[c]) - 0.5), 0), bottom = Math.min(Math.max(y[a], y[b], y[c]) - 0.5, size - 1);
  const us = columns[6], vs = columns[7];
  for (let row = top; row <= bottom; row++) {
    for (let column = left; column <= last; column++) {
      const dx = column + 0.5 - x[a], dy = row + 0.5 - y[a];
      let q = (dx * (y[c] - y[a]) - dy * (x[c] - x[a])) / area, r = (dy * (x[b] - x[a]) - dx * (y[b] - y[a])) / area;
      if (q < -1e-6 || r < -1e-6 || q + r > 1 + 1e-6) continue;
      const at = row * size + column, nearness = (1 - q - r) * near[a] + q * near[b] + r * near[c];
      if (nearness <= frame.nearness[at]) continue;
      q *= near[b] / nearness; // from shares of the picture to shares of the triangle
      r *= near[c] / nearness;
      const p = 1 - q - r;
      let source = 0;
      if (texture) {
        const u = texel(p * us[a] + q * us[b] + r * us[c], texture.width, wrap[0]);
        source = 4 * (texel(p * vs[a] + q * vs[b] + r * vs[c], texture.height, wrap[1]) * texture.width + u);
        if (texture.data[source + 3] < 26) continue;
      }
      for (let k = 0; k < 3; k++) {
        const tint = columns[3 + k];
        pixels[4 * at + k] = light * (p * tint[a] + q * tint[b] + r * tint[c]) * (texture ? texture.data[source + k] / 255 : 1);
      }
      pixels[4 * at + 3] = 255;
      frame.nearness[at] = nearness;
      frame.light[at] = light;
    }
  }
}

// The kind of mark on the surface at a pixel; 0 for none.
function markAt(marks, frame, camera, at) {
  if (!marks || !frame?.nearness[at]) return 0;
  const { size, focal, eye, right, up, back } = camera;
  const across = ((at % size) + 0.5 - size / 2) / focal, down = (Math.floor(at / size) + 0.5 - size / 2) / focal;
  let place = 0;
  for (let k = 0; k < 3; k++) {
    const point = eye[k] + (across * right[k] - down * up[k] - back[k]) / frame.nearness[at];
    const cell = Math.floor((point - marks.corner[k]) / marks.pitch);
    if (cell < 0 || cell >= marks.shape[k]) return 0;
    place = place * marks.shape[k] + cell;
  }
  return marks.kinds[place];
}

// Like Attempt.changes_picture: the output in grey with its marks, and in stripes what it lacks.
// `frames` and `marks` are those of the output, the target and the input.
function paintChanges(frames, marks, camera, colors) {
  const { size } = camera, image = new ImageData(size, size), stripe = Math.max(Math.floor(size / 110), 2);
  for (let at = 0; at < size * size; at++) {
    let layer = 0, kind = markAt(marks[0], frames[0], camera, at);
    for (let other = 1; other < 3 && !kind; other++) {
      if (frames[other]?.nearness[at] > frames[0].nearness[at]) kind = markAt(marks[other], frames[other], camera, at);
      if (kind) layer = other;
    }
    if (!frames[layer].nearness[at]) continue;
    const pale = layer && Math.floor(((at % size) + Math.floor(at / size)) / stripe) % 2;
    for (let k = 0; k < 3; k++) {
      const value = colors[kind][k] * frames[layer].light[at];
      image.data[4 * at + k] = pale ? 0.4 * value + 150 : value;
    }
    image.data[4 * at + 3] = 255;
  }
  return image;
}
