// Gives each <figure> a chart that fits its width, buttons that save it, and names on hover.

import { button, byId, html } from "./dom.js";
import { clamp } from "./numbers.js";
import { savePng, saveSvg } from "./save.js";

export class Figure {
  constructor(id) {
    this.element = byId(id);
    this.frame = html("div", { class: "frame" });
    const saver = (label, save) => {
      const made = button(label, () => save(this.name, this.frame.firstChild));
      made.ariaLabel = `Save as ${label}: ${this.element.ariaLabel}`;
      return made;
    };
    const buttons = html("span", { class: "save" }, saver("SVG", saveSvg), saver("PNG", savePng));
    this.element.prepend(this.frame);
    this.element.querySelector("figcaption").prepend(buttons);
    addEventListener("resize", () => this.frame.clientWidth !== this.width && this.#redraw());
  }

  // `draw` makes a Chart of a given width. Without it the figure is hidden.
  show(draw, name = this.element.id) {
    Object.assign(this, { draw, name });
    this.element.hidden = !draw;
    this.#redraw();
  }

  #redraw() {
    this.width = this.frame.clientWidth;
    if (!this.draw || !this.width) return;
    const { root } = this.draw(this.width);
    root.setAttribute("role", "img");
    root.setAttribute("aria-label", this.element.ariaLabel);
    this.frame.replaceChildren(root);
  }
}

// Lights up one sample's marks in every figure, or nobody's.
function lightUp(number) {
  for (const mark of document.querySelectorAll("svg .lit")) mark.classList.remove("lit");
  for (const mark of document.querySelectorAll(`svg [data-sample="${number}"]`)) {
    mark.classList.add("lit");
  }
}

export function startHovering() {
  const tip = byId("tip");
  const follow = ({ target, clientX, clientY }) => {
    const mark = target.closest?.("[data-tip]");
    if (!mark && tip.hidden) return;
    tip.hidden = !mark;
    lightUp(mark?.dataset.sample);
    if (!mark) return;
    tip.textContent = mark.dataset.tip;
    const widest = document.documentElement.clientWidth - tip.offsetWidth - 4;
    tip.style.translate = `${clamp(clientX + 12, 0, widest)}px ${clientY + 14}px`;
  };
  for (const event of ["pointermove", "pointerdown", "scroll"]) addEventListener(event, follow);
}
