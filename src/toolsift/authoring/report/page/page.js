"use strict";
// The page is whole without this. It only sorts, filters, pages and folds, and writes no markup.

const root = document.documentElement;
root.classList.add("js");

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const collator = new Intl.Collator(undefined, { numeric: true });
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function button(text, onClick) {
  const made = Object.assign(document.createElement("button"), { type: "button", textContent: text });
  made.addEventListener("click", onClick);
  return made;
}

function setOpen(item, open) {
  item.classList.toggle("open", open);
  item.querySelector("[data-opens] button")?.setAttribute("aria-expanded", open);
}

// Only the items of the present page are in the document, so its size does not slow it down.
class List {
  constructor(holder) {
    this.holder = holder;
    this.size = Number(holder.dataset.items);
    this.items = [...(holder.tBodies ?? holder.children)];
    this.shown = this.items;
    this.texts = new Map();
    const scope = holder.closest("[data-list]");
    this.search = scope?.querySelector("[data-search]");
    this.filters = scope ? all("[data-filter]", scope) : [];
    scope?.addEventListener("input", () => this.filter());
    this.addPager();
    for (const heading of all("[data-sort]", holder)) {
      heading.replaceChildren(button(heading.textContent, () => this.sort(heading)));
    }
    this.filter();
  }

  addPager() {
    this.status = document.createElement("span");
    this.status.setAttribute("role", "status");
    this.previous = button("Previous", () => this.turn(-1));
    this.next = button("Next", () => this.turn(1));
    this.pager = Object.assign(document.createElement("div"), { className: "pager" });
    this.pager.append(this.status, this.previous, this.next);
    (this.holder.closest(".scroll") ?? this.holder).after(this.pager);
  }

  textOf(item) {
    if (!this.texts.has(item)) {
      const parts = item.matches("[data-text]") ? [item] : all("[data-text]", item);
      this.texts.set(item, folded(parts.map((part) => part.textContent).join(" ")));
    }
    return this.texts.get(item);
  }

  filter() {
    const words = folded(this.search?.value ?? "").split(/\s+/).filter(Boolean);
    const chosen = this.filters.filter((filter) => filter.value);
    this.matching = this.items.filter(
      (item) =>
        chosen.every((filter) => item.dataset[filter.dataset.filter].split(" ").includes(filter.value)) &&
        words.every((word) => this.textOf(item).includes(word)),
    );
    this.show(0);
  }

  only(key, value) {
    this.search.value = "";
    for (const filter of this.filters) filter.value = filter.dataset.filter === key ? value : "";
    this.filter();
  }

  sort(heading) {
    const now = heading.getAttribute("aria-sort");
    const down = now ? now === "ascending" : heading.classList.contains("num");
    for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", down ? "descending" : "ascending");
    const keyOf = (cell) =>
      "value" in cell.dataset ? parseFloat(cell.dataset.value) : cell.textContent.trim();
    const keys = new Map(this.items.map((item) => [item, keyOf(item.rows[0].cells[heading.cellIndex])]));
    this.items.sort((one, other) => {
      const [a, b] = [keys.get(one), keys.get(other)];
      if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) - Number.isNaN(b);
      return (typeof a === "number" ? a - b : collator.compare(a, b)) * (down ? -1 : 1);
    });
    this.filter();
  }

  turn(pages) {
    const start = this.start + pages * this.size;
    if (start >= 0 && start < this.matching.length) this.show(start);
  }

  show(start, size = this.size) {
    for (const item of this.shown) item.remove();
    this.start = start;
    this.shown = this.matching.slice(start, start + size);
    for (const item of this.shown) {
      const name = item.querySelector("[data-opens]");
      if (name && !name.firstElementChild) {
        name.replaceChildren(button(name.textContent, () => setOpen(item, !item.classList.contains("open"))));
        setOpen(item, false);
      }
      this.holder.append(item);
    }
    const [first, last, total] = [start + 1, start + this.shown.length, this.matching.length];
    this.status.textContent = total
      ? `${first.toLocaleString("en")}–${last.toLocaleString("en")} of ${total.toLocaleString("en")}`
      : "Nothing matches.";
    // Not `disabled`, which would drop the keyboard's focus on the last page.
    this.previous.setAttribute("aria-disabled", start === 0);
    this.next.setAttribute("aria-disabled", last >= total);
    this.previous.hidden = this.next.hidden = total <= this.size;
    this.pager.hidden = total <= this.size && total === this.items.length;
    this.holder.classList.add("ready");
  }

  reveal(item) {
    if (!this.matching.includes(item)) this.only();
    const position = this.matching.indexOf(item);
    this.show(position - (position % this.size));
    setOpen(item, true);
    item.scrollIntoView();
    (item.querySelector("[data-opens] button") ?? item).focus({ preventScroll: true });
  }
}

function setUpTheme() {
  const toggle = document.getElementById("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
  const update = () => toggle.setAttribute("aria-pressed", isDark());
  toggle.addEventListener("click", () => {
    root.dataset.theme = isDark() ? "light" : "dark";
    update();
  });
  system.addEventListener("change", update);
  update();
}

function setUpMap() {
  const map = document.querySelector(".map");
  const light = (event) => {
    const group = event.target.closest("[data-group]")?.dataset.group;
    map.classList.toggle("lit", group !== undefined);
    for (const each of all("[data-group]", map)) each.classList.toggle("lit", each.dataset.group === group);
  };
  for (const kind of ["pointerover", "pointerleave", "focusin"]) map?.addEventListener(kind, light);
}

function setUpLinks(lists) {
  const places = new Map(lists.flatMap((list) => list.items.map((item) => [`#${item.id}`, [list, item]])));
  places.delete("#");
  const follow = (hash) => {
    const [list, item] = places.get(hash) ?? [];
    list?.reveal(item);
    return Boolean(list);
  };
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (link?.dataset.show) {
      const tools = lists.find((list) => list.holder.closest("#tools"));
      tools.only(...link.dataset.show.split("="));
    } else if (link?.getAttribute("href") === location.hash && follow(location.hash)) {
      event.preventDefault();
    }
  });
  addEventListener("hashchange", () => follow(location.hash));
  follow(location.hash);
}

addEventListener("DOMContentLoaded", () => {
  const lists = all("[data-items]").map((holder) => new List(holder));
  setUpTheme();
  setUpMap();
  setUpLinks(lists);
  addEventListener("beforeprint", () => lists.forEach((list) => list.show(0, Infinity)));
  addEventListener("afterprint", () => lists.forEach((list) => list.show(0)));
});
