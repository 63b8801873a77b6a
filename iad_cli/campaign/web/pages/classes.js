// The classes: their colours and keys, a search among many, and what the owner says of each.

import { element } from "./dom.js";
import { stored } from "./outbox.js";

const KEYS = "23456789qwrtyiop"; // 1 and 0 are yes and no, and the other letters are tools
const COLOURS = ["#00e676", "#ff4fa3", "#29b6f6", "#ff8a30", "#b388ff", "#1de9d6", "#ff5252", "#f5f5f5"];
const SEARCH_FROM = 9;
const MOST_LISTED = 200;

export const colourOf = (index) => COLOURS[index] ?? `hsl(${80 + ((index * 137.5) % 320)} 85% 62%)`;

const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

export function describe({ name, description, examples }, index) {
  const pictures = Array.from({ length: examples }, (_, n) => element("img", { src: `examples/${index}/${n}`, alt: `An example of ${name}`, loading: "lazy" }));
  return description || examples ? [element("h3", {}, name), element("p", {}, description), element("div", { className: "examples" }, ...pictures)] : [];
}

export class Classes {
  // Without `chosen`, which gets the name of a class that is chosen, there is no list to choose from.
  constructor(panel, classes, chosen) {
    const last = stored((storage, home) => storage.getItem(`class ${home}`));
    this.indices = new Map(classes.map(({ name }, index) => [name, index]));
    Object.assign(this, { classes, chosen, current: this.indices.has(last) ? last : classes[0].name });
    this.list = element("div", { className: "list" });
    this.about = element("div", { className: "about" });
    this.search = element("input", { type: "search", placeholder: "Search (/)", ariaLabel: "Search the classes", hidden: classes.length < SEARCH_FROM });
    this.search.addEventListener("input", () => this.render());
    this.search.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && !event.isComposing) this.list.querySelector("button")?.click();
      if (event.key === "Escape") this.endSearch();
      event.stopPropagation();
    });
    panel.append(...(chosen ? [this.search, this.list] : []), this.about);
    panel.hidden = !chosen && !classes.some(({ description, examples }) => description || examples);
    this.render();
  }

  // The class of the next box outlasts a reload.
  choose(name) {
    this.current = name;
    stored((storage, home) => storage.setItem(`class ${home}`, name));
  }

  colour(name) {
    return colourOf(this.indices.get(name));
  }

  // Returns whether the key was one of the classes'.
  press(key) {
    const found = key.length === 1 && this.classes[KEYS.indexOf(key)];
    if (found && this.chosen) this.chosen(found.name);
    else if (key === "/" && this.chosen && !this.search.hidden) this.search.focus();
    else return false;
    return true;
  }

  mark(name) {
    if (name === undefined || name === this.marked) return;
    this.marked = name;
    this.about.replaceChildren(...describe(this.classes[this.indices.get(name)], this.indices.get(name)));
    for (const button of this.list.children) button.setAttribute("aria-pressed", button.value === name);
  }

  render() {
    const sought = plain(this.search.value.trim());
    const rank = ({ name }) => (plain(name) === sought ? 0 : plain(name).startsWith(sought) ? 1 : 2);
    const found = this.classes.filter(({ name }) => plain(name).includes(sought)).sort((a, b) => rank(a) - rank(b));
    this.list.replaceChildren(...found.slice(0, MOST_LISTED).map(({ name }) => this.button(name)));
    if (found.length > MOST_LISTED) this.list.append(element("p", {}, `Search for the other ${found.length - MOST_LISTED}.`));
  }

  button(name) {
    const [swatch, key] = [element("i"), KEYS[this.indices.get(name)]];
    swatch.style.background = this.colour(name);
    const button = element("button", { type: "button", value: name, title: name }, ...(key ? [element("kbd", {}, key)] : []), swatch, element("span", {}, name));
    button.setAttribute("aria-pressed", name === this.marked);
    button.addEventListener("click", () => {
      button.blur();
      this.endSearch();
      this.chosen(name);
    });
    return button;
  }

  endSearch() {
    this.search.blur();
    if (!this.search.value) return;
    this.search.value = "";
    this.render();
  }
}
