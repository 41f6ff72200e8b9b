// The frames of --record: the newest of a live run, and all of a finished one.
import { clock, make, quiet, setText } from "./dom.js";
import { post } from "./link.js";

const PLAY_MS = 700;

/** An image that shows only the frame last asked for, and nothing if that does not come. */
class Picture {
  constructor() {
    this.image = make("img", { className: "shot", onerror: () => (this.image.alt = "This frame is no image.") });
    this.wanted = "";
    this.isLoading = false;
  }

  /** @type {(action: string, label: string) => Promise<void>} */
  async load(action, label) {
    this.wanted = action;
    this.image.alt = label;
    if (this.isLoading) return;
    this.isLoading = true;
    for (let asked = ""; asked !== this.wanted;) {
      asked = this.wanted;
      const blob = await post(asked)
        .then((response) => response.blob())
        .catch(() => null);
      URL.revokeObjectURL(this.image.src);
      if (blob) this.image.src = URL.createObjectURL(blob);
      else this.image.removeAttribute("src");
      if (!blob) this.image.alt = "This frame could not be fetched.";
    }
    this.isLoading = false;
  }
}

export class NewestFrame {
  constructor() {
    this.picture = new Picture();
    this.number = 0;
    this.element = make("div", {}, make("h2", {}, "The newest frame"), this.picture.image);
  }

  /** @type {(number: number) => void} */
  show(number) {
    if (number !== this.number) void this.picture.load(`frame/${number}`, "What the browser shows");
    this.number = number;
  }
}

export class Replay {
  /**
   * It opens at the last frame.
   * @param {number[]} times
   * @param {import("./timeline.js").Timeline} timeline
   */
  constructor(times, timeline) {
    this.times = times;
    this.timeline = timeline;
    this.picture = new Picture();
    this.index = 0;
    this.timer = 0;
    this.caption = quiet();
    const oninput = () => this.choose(this.slider.valueAsNumber);
    this.slider = make("input", { type: "range", min: 0, max: times.length - 1, ariaLabel: "Frame", oninput });
    this.play = make("button", { onclick: () => this.toggle() }, "Play");
    const [back, forth] = [-1, 1].map((step) => {
      const properties = { className: "step", ariaLabel: step < 0 ? "Previous frame" : "Next frame" };
      return make("button", { ...properties, onclick: () => this.choose(this.index + step) }, step < 0 ? "‹" : "›");
    });
    const controls = make("div", { className: "controls" }, this.play, back, this.slider, forth, this.caption);
    this.element = make("div", {}, make("h2", {}, "What the browser showed"), this.picture.image, controls);
    timeline.addFrames(times, (index) => this.choose(index));
    this.show(times.length - 1);
  }

  /** @type {(index: number) => void} */
  show(index) {
    this.index = this.slider.valueAsNumber = Math.max(0, Math.min(index, this.times.length - 1));
    const isLast = this.index === this.times.length - 1;
    const label = `Frame ${this.index + 1} of ${this.times.length}${isLast ? ", the last" : ""}`;
    setText(this.caption, `${label}, at ${clock(this.times[this.index])}`);
    void this.picture.load(`recorded/${this.index}`, label);
    this.timeline.markFrame(this.index);
    if (isLast) this.close();
  }

  /** @type {(index: number) => void} */
  choose(index) {
    this.close();
    this.show(index);
  }

  /** @returns {void} */
  toggle() {
    if (this.timer) return this.close();
    this.timer = window.setInterval(() => this.show(this.index + 1), PLAY_MS);
    setText(this.play, "Pause");
    if (this.index === this.times.length - 1) this.show(0);
  }

  /** Stops playing. */
  close() {
    clearInterval(this.timer);
    this.timer = 0;
    setText(this.play, "Play");
  }
}
