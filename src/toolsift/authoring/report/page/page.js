"use strict";
// The page is whole without this. It only sorts, filters, pages and folds, and writes no markup.

const root = document.documentElement;
root.classList.add("js");

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const collator = new Intl.Collator(undefined, { numeric: true });
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const nameOf = (filter) => `${filter.closest("[data-list]").id}.${filter.dataset.filter}`;

function button(text, onClick) {
  const made = Object.assign(document.createElement("button"), { type: "button", textContent: text });
  made.addEventListener("click", onClick);
  return made;
}

// A row or a `details` that folds.
const isOpen = (item) => item.hasAttribute("open");

function setOpen(item, open) {
  item.toggleAttribute("open", open);
  if (item.rows) item.querySelector("[data-opens] button")?.setAttribute("aria-expanded", open);
}

// Only the items of the present page are in the document, so its size does not slow it down.
class List {
  // `changed` is told what the reader changed: this list, or one of its items.
  constructor(holder, key, changed) {
    Object.assign(this, { holder, key, changed, order: "", page: 0, texts: new Map() });
    this.size = Number(holder.dataset.items);
    this.items = this.sorted = this.shown = [...(holder.tBodies ?? holder.children)];
    this.scope = holder.closest("[data-list]");
    this.filters = this.scope ? all("[data-filter]", this.scope) : [];
    this.headings = [...(holder.tHead?.rows[0].cells ?? [])];
    this.sortedAtFirst = holder.querySelector("[aria-sort]");
    this.firstDirection = this.sortedAtFirst?.getAttribute("aria-sort");
    this.scope?.addEventListener("input", () => this.update(0));
    for (const heading of all("[data-sort]", holder)) {
      heading.replaceChildren(button(heading.textContent, () => this.sortBy(heading)));
    }
    this.status = document.createElement("span");
    this.status.setAttribute("role", "status");
    this.previous = button("Previous", () => this.update(this.page - 1));
    this.next = button("Next", () => this.update(this.page + 1));
    this.pager = Object.assign(document.createElement("div"), { className: "pager" });
    this.pager.append(this.status, this.previous, this.next);
    (holder.closest(".scroll") ?? holder).after(this.pager);
  }

  read(view) {
    for (const filter of this.filters) {
      filter.value = view.get(nameOf(filter)) ?? "";
      if (filter.selectedIndex < 0) filter.value = "";
    }
    this.sort(view.get(`${this.key}.sort`) ?? "");
    this.show((parseInt(view.get(`${this.key}.page`)) || 1) - 1);
  }

  write(view) {
    for (const filter of this.filters) if (filter.value) view.set(nameOf(filter), filter.value);
    if (this.order) view.set(`${this.key}.sort`, this.order);
    if (this.page) view.set(`${this.key}.page`, this.page + 1);
  }

  update(page) {
    this.show(page);
    this.changed(this.scope ?? this.holder.closest("section"));
  }

  sortBy(heading) {
    const now = heading.getAttribute("aria-sort");
    const down = now ? now === "ascending" : heading.classList.contains("num");
    this.sort((down ? "-" : "") + heading.textContent);
    this.update(0);
  }

  // `order` is a column's name, after a minus if it descends.
  sort(order) {
    const down = order.startsWith("-");
    const heading = this.headings.find((each) => "sort" in each.dataset && each.textContent === order.slice(+down));
    for (const other of this.headings) other.removeAttribute("aria-sort");
    [this.order, this.sorted] = [heading ? order : "", this.items];
    if (!heading) return this.sortedAtFirst?.setAttribute("aria-sort", this.firstDirection);
    heading.setAttribute("aria-sort", down ? "descending" : "ascending");
    const keyOf = (cell) => ("value" in cell.dataset ? parseFloat(cell.dataset.value) : cell.textContent.trim());
    const keys = new Map(this.items.map((item) => [item, keyOf(item.rows[0].cells[heading.cellIndex])]));
    this.sorted = [...this.items].sort((one, other) => {
      const [a, b] = [keys.get(one), keys.get(other)];
      if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) - Number.isNaN(b);
      return (typeof a === "number" ? a - b : collator.compare(a, b)) * (down ? -1 : 1);
    });
  }

  textOf(item) {
    if (!this.texts.has(item)) {
      const parts = item.matches("[data-text]") ? [item] : all("[data-text]", item);
      this.texts.set(item, folded(parts.map((part) => part.textContent).join(" ")));
    }
    return this.texts.get(item);
  }

  matching() {
    const tests = this.filters.filter((filter) => filter.value).map(({ value, dataset: { filter } }) => {
      if (filter !== "find") return (item) => item.dataset[filter].split(" ").includes(value);
      const words = folded(value).split(/\s+/);
      return (item) => words.every((word) => this.textOf(item).includes(word));
    });
    return this.sorted.filter((item) => tests.every((test) => test(item)));
  }

  show(page, size = this.size) {
    const matching = this.matching();
    const total = matching.length;
    this.page = Math.max(0, Math.min(page, Math.ceil(total / size) - 1));
    const start = this.page * size;
    for (const item of this.shown) item.remove();
    this.shown = matching.slice(start, start + size);
    for (const item of this.shown) this.holder.append(this.prepared(item));
    const [first, last, of] = [start + 1, start + this.shown.length, total].map((n) => n.toLocaleString("en"));
    this.status.textContent = total ? `${first}–${last} of ${of}` : (this.holder.dataset.empty ?? "Nothing matches.");
    // Not `disabled`, which would drop the keyboard's focus on the last page.
    this.previous.setAttribute("aria-disabled", start === 0);
    this.next.setAttribute("aria-disabled", start + size >= total);
    this.previous.hidden = this.next.hidden = total <= size;
    this.pager.hidden = total <= size && total === this.items.length;
    (this.holder.closest(".scroll") ?? this.holder).hidden = !total;
    this.holder.classList.add("ready");
  }

  prepared(item) {
    // A narrow screen has no column for some cells, and names them instead.
    for (const cell of item.rows?.[0].cells ?? []) cell.dataset.label = this.headings[cell.cellIndex].textContent;
    const name = item.querySelector("[data-opens]");
    if (name && !name.querySelector("button")) {
      const toggle = () => {
        setOpen(item, !isOpen(item));
        this.changed(isOpen(item) ? item : (this.scope ?? this.holder.closest("section")));
      };
      const label = document.createElement("span");
      label.append(...name.childNodes);
      name.appendChild(button("", toggle)).append(label);
      setOpen(item, isOpen(item));
    }
    return item;
  }

  only(wanted = new URLSearchParams()) {
    for (const filter of this.filters) filter.value = wanted.get(filter.dataset.filter) ?? "";
    this.show(0);
  }

  turnTo(item) {
    if (!this.matching().includes(item)) this.only();
    this.show(Math.floor(this.matching().indexOf(item) / this.size));
  }
}

// The address holds the view, as `#place?list.filter=value&open=id`, so Back, a reload and a copied
// link all bring it back. The history entry adds how far it was scrolled, and which link left it.
class View {
  constructor() {
    this.lists = all("section").flatMap((section) =>
      all("[data-items]", section).map(
        (holder, n) => new List(holder, n ? `${section.id}-${n + 1}` : section.id, (at) => this.save(at.id)),
      ),
    );
    this.places = new Map(all("[id]").map((element) => [element.id, element]));
    this.folds = all("details[id], tbody[id]");
    this.owners = new Map(this.lists.flatMap((list) => list.items.map((item) => [item, list])));
    this.followed = [];
    history.scrollRestoration = "manual";
    document.addEventListener("click", (event) => this.click(event));
    addEventListener("popstate", () => this.load());
    addEventListener("beforeunload", () => this.keepScroll());
    addEventListener("scroll", () => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.keepScroll(), 200);
    });
    this.load();
  }

  load() {
    clearTimeout(this.timer);
    const [, place, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
    const view = new URLSearchParams(query);
    const open = new Set(view.getAll("open"));
    for (const fold of this.folds) setOpen(fold, open.has(fold.id));
    for (const list of this.lists) list.read(view);
    const target = this.places.get(place) ?? this.searchFor(place);
    this.reveal(target);
    if (history.state) {
      scrollTo(0, history.state.top);
      this.followed[history.state.link]?.focus({ preventScroll: true });
    } else if (target) {
      this.goTo(target);
    } else {
      scrollTo(0, 0);
    }
  }

  // A link to a tool that this report lacks looks for its name, so the reader sees why.
  searchFor(place) {
    const list = this.lists.find((each) => each.key === "tools");
    if (!list || !place.startsWith("tool-")) return undefined;
    list.only(new URLSearchParams(`find=${place.slice("tool-".length)}`));
    return list.scope;
  }

  address(place) {
    const view = new URLSearchParams();
    for (const list of this.lists) list.write(view);
    for (const fold of this.folds) if (isOpen(fold) && fold.id !== place) view.append("open", fold.id);
    return `#${place}${view.toString() && "?"}${view}`;
  }

  save(place) {
    history.replaceState({ top: scrollY }, "", this.address(place));
  }

  keepScroll(more) {
    history.replaceState({ ...history.state, top: scrollY, ...more }, "");
  }

  click(event) {
    const fold = event.target.closest("details[id] > summary")?.parentElement;
    if (fold) {
      event.preventDefault();
      setOpen(fold, !isOpen(fold));
      return this.save(isOpen(fold) ? fold.id : fold.closest("section").id);
    }
    const link = event.target.closest("a");
    const target = this.places.get(link?.getAttribute("href").slice(1));
    if (!target || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    this.keepScroll({ link: this.followed.push(link) - 1 });
    for (const list of this.lists) {
      const filtered = link.dataset.show || list.scope === target;
      if (filtered && target.contains(list.holder)) list.only(new URLSearchParams(link.dataset.show));
    }
    this.reveal(target);
    this.goTo(target);
    if (this.folds.includes(target)) target.querySelector("summary, [data-opens] button").focus({ preventScroll: true });
    const address = this.address(target.id);
    history[address === location.hash ? "replaceState" : "pushState"]({ top: scrollY }, "", address);
  }

  reveal(target) {
    this.owners.get(target)?.turnTo(target);
    if (this.folds.includes(target)) setOpen(target, true);
  }

  // The keyboard goes on from the target, as it does after the browser's own jump.
  goTo(target) {
    target.scrollIntoView();
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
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

function markSection() {
  const here = all("section").findLast((section) => section.getBoundingClientRect().top < innerHeight / 3);
  for (const link of all("nav a")) link.setAttribute("aria-current", link.hash === `#${here?.id}`);
}

addEventListener("DOMContentLoaded", () => {
  const view = new View();
  setUpTheme();
  setUpMap();
  markSection();
  addEventListener("scroll", markSection, { passive: true });
  let pages = [];
  addEventListener("beforeprint", () => {
    pages = view.lists.map((list) => list.page);
    for (const list of view.lists) list.show(0, list.items.length || 1);
  });
  addEventListener("afterprint", () => view.lists.forEach((list, n) => list.show(pages[n])));
});
