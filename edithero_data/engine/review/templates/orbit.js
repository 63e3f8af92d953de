// A camera that the pointer turns. The server draws each frame, so the page needs no 3D library.

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));

// The last picture fades while the next is late, so that it is not taken for it.
export function load(image, address) {
  if (image.getAttribute("src") === address) return; // the server would draw it again
  image.classList.add("loading");
  image.onload = () => image.classList.remove("loading");
  image.src = address;
}

export class Orbit {
  // `address(side, view)` gives the URL of a picture; `stage` holds one image for each side.
  constructor(stage, address) {
    this.images = [...stage.querySelectorAll("img")];
    this.address = address;
    this.view = { azimuth: 0, elevation: 0, zoom: 1 };
    stage.onpointerdown = (event) => stage.setPointerCapture(event.pointerId);
    stage.onpointermove = (event) => {
      if (!stage.hasPointerCapture(event.pointerId)) return;
      const { azimuth, elevation } = this.view;
      this.look({
        azimuth: (azimuth - 0.5 * event.movementX) % 360,
        elevation: clamp(elevation + 0.5 * event.movementY, -89, 89),
      });
    };
    const zoom = (event) => {
      event.preventDefault();
      this.look({ zoom: clamp(this.view.zoom * 1.15 ** -Math.sign(event.deltaY), 0.6, 6) });
    };
    stage.addEventListener("wheel", zoom, { passive: false });
  }

  // One frame is on its way at a time, so a slow machine skips frames and does not lag.
  async look(changes = {}) {
    Object.assign(this.view, changes);
    this.wanted = true;
    if (this.drawing) return;
    this.drawing = true;
    while (this.wanted) {
      this.wanted = false;
      for (const image of this.images) load(image, this.address(image.dataset.side, this.view));
      await Promise.allSettled(this.images.map((image) => image.decode()));
    }
    this.drawing = false;
  }

  // The model's axes that are nearest to the viewer's right, and to the direction of the viewer.
  get axes() {
    const angle = (Math.round(this.view.azimuth / 90) * Math.PI) / 2;
    const cos = Math.round(Math.cos(angle));
    const sin = Math.round(Math.sin(angle));
    return { right: [-sin, 0, -cos], near: [cos, 0, -sin], up: [0, 1, 0] };
  }
}
