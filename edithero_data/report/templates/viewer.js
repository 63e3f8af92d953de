// Four panes under one camera: a method's input, its output, the target, and the changes.
class Viewer {
  constructor(stage, colors) {
    this.stage = stage;
    this.canvases = [...stage.querySelectorAll("canvas")];
    this.colors = colors.map((color) => [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16)));
    this.pose = { turned: 0, raised: 0, zoom: 1, onEdit: false }; // from view 0, in degrees
    this.scene = null;
    this.request = 0;
    let last = null;
    stage.onpointerdown = (event) => {
      if (!this.scene) return;
      stage.setPointerCapture(event.pointerId);
      last = event;
    };
    stage.onpointermove = (event) => {
      if (!last) return;
      const { turned, raised } = this.pose;
      const change = { turned: turned - 0.6 * (event.clientX - last.clientX), raised: raised + 0.6 * (event.clientY - last.clientY) };
      last = event;
      this.look(change, true);
    };
    stage.onpointerup = stage.onpointercancel = () => {
      last = null;
      this.look();
    };
    // A plain wheel scrolls the page. A pinch on a touchpad arrives as a wheel with Ctrl.
    stage.addEventListener("wheel", (event) => {
      if (!this.scene || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      this.zoom(1.1 ** -Math.sign(event.deltaY));
    }, { passive: false });
  }

  // `names` are assets: the input, the output and the target, then the marks on the output, the target and the input.
  // Without them, or until they are decoded, the stage shows its still pictures.
  async show(view, names, script) {
    const request = ++this.request;
    this.scene = null;
    this.stage.dataset.state = names ? "loading" : "still";
    if (!names) return;
    if (script) await loadScript(script);
    const loaded = await Promise.all(names.map((name, i) => (i < 3 ? loadModel(name) : loadMarks(name))));
    if (request !== this.request) return;
    this.scene = { view, models: loaded.slice(0, 3), marks: loaded.slice(3) };
    this.draw(false);
    this.stage.dataset.state = "3d";
  }

  zoom(factor) {
    this.look({ zoom: Math.min(Math.max(this.pose.zoom * factor, 0.3), 12) });
  }

  // A slow machine skips frames and does not lag.
  look(change = {}, moving = false) {
    Object.assign(this.pose, change);
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.scene && this.draw(moving));
  }

  draw(moving) {
    const { view, models, marks } = this.scene;
    const pose = this.pose;
    pose.raised = Math.min(Math.max(pose.raised, -89 - view.elevation), 89 - view.elevation);
    const target = pose.onEdit ? view.edit.slice(0, 3) : view.target;
    const extent = pose.onEdit ? Math.min(Math.max(1.5 * view.edit[3], view.radius / 5), view.radius) : 1.06 * view.radius;
    // At rest there are twice the pixels across, which smooths the edges.
    const size = Math.round(Math.min(Math.max(this.canvases[0].parentElement.clientWidth, 128) * (moving ? 1 : 2), 640));
    const camera = orbitCamera(target, view.distance, view.azimuth + pose.turned, view.elevation + pose.raised, extent / pose.zoom, size);
    const [input, output, truth] = models.map((model) => model && rasterize(model, camera));
    const changes = input && output && paintChanges([output, truth, input], marks, camera, this.colors);
    [input?.image, output?.image, truth.image, changes].forEach((image, i) => {
      const context = Object.assign(this.canvases[i], { width: size, height: size }).getContext("2d");
      if (image) context.putImageData(image, 0, 0);
    });
  }
}
