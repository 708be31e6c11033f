// Places the panel on a page that a framework has taken over, renews it when the address changes, and
// reports each view. `npm run build` in tests/web makes panel.min.js of it, which is what is served.
(() => {
  // Turbo runs the script again with each body that it shows.
  const RUNNING = Symbol.for("awars");
  if (RUNNING in window) return;
  Object.assign(window, { [RUNNING]: true });

  // For this many milliseconds after a page appears, the reader has not yet settled on any of it.
  const SETTLING = 500;
  // A script of the site's own might move the panel back each time.
  const MAX_MOVES = 50;
  // React's flag for a part of the page whose hydration may yet start again.
  const HYDRATING = 4096;
  const PLACED = "awars-placed";

  const script = /** @type {HTMLScriptElement} */ (document.currentScript);
  const now = () => performance.now();
  const address = () => location.pathname + location.search;
  /** @param {Element} element */
  const box = (element) => element.getBoundingClientRect();

  /** The panels of earlier pages, for going back. @type {Map<string, string>} */
  const panels = new Map();
  let panel = script.parentElement;
  let page = address();
  let framework = script.dataset.framework;
  let shownAt = performance.getEntriesByType("paint")[0]?.startTime ?? now();
  let loadedAt = Infinity;
  let moves = 0;
  let isAnswered = false;
  let timer = 0;
  /** @type {Element | null | undefined} */
  let lastTarget;
  /** Keeps the panel's room free until hydration is over. @type {Animation | undefined} */
  let reservation;

  /** Whether a change at this height would move something that the reader is looking at. @param {number} y */
  const isWatched = (y) => y < innerHeight && now() > shownAt + SETTLING;

  /** @param {Element} target */
  function isHydrated(target) {
    for (let /** @type {any} */ node = target; node; node = node.parentNode) {
      if (node.__vue_app__ || node.__vue__) return !node.__vue_app__?.$nuxt?.isHydrating;
      let fiber = node[Object.keys(node).find((key) => key.startsWith("__reactFiber")) ?? ""];
      if (!fiber) continue;
      // React never looks inside markup that it was given as a string.
      if (node !== target && !fiber.memoizedProps.dangerouslySetInnerHTML) return false;
      while (fiber && !(fiber.flags & HYDRATING)) fiber = fiber.return;
      return !fiber;
    }
    return false;
  }

  function place() {
    if (!panel) return;
    /** @type {[string, InsertPosition][]} */
    const places = JSON.parse(panel.dataset.places ?? "[]");
    const [selector = "", position = "beforeend"] = places.find(([one]) => document.querySelector(one)) ?? [];
    const target = selector ? document.querySelector(selector) : null;
    // The next page's content may come long after its address.
    if (lastTarget !== undefined && lastTarget !== target) shownAt = now();
    lastTarget = target;
    const isPlaced = panel.classList.contains(PLACED);
    if (!target || (!isPlaced && isWatched(box(target)[position.endsWith("end") ? "bottom" : "top"]))) {
      if (!panel.isConnected) {
        panel.classList.remove(PLACED);
        document.body.append(panel);
      }
      return;
    }
    const neighbour = {
      beforebegin: target.previousElementSibling,
      afterbegin: target.firstElementChild,
      beforeend: target.lastElementChild,
      afterend: target.nextElementSibling,
    }[position];
    if ((isPlaced && neighbour === panel) || moves > MAX_MOVES) return;
    // A framework that leaves no sign is given time instead.
    if (framework && (isHydrated(target) || now() > loadedAt + (framework === "other" ? 500 : 10_000))) {
      framework = undefined;
      reservation?.cancel();
    }
    if (!framework || !reservation) {
      moves += 1;
      panel.classList.add(PLACED);
      target.insertAdjacentElement(position, panel);
    }
    if (framework) {
      // An animation changes the layout without changing the markup that the framework expects.
      const last = panel.previousElementSibling ?? panel;
      reservation ??= last.animate(
        { borderBottom: `${box(panel).bottom - box(last).bottom}px solid #0000`, marginBottom: 0 },
        { fill: "forwards" },
      );
      panel.remove();
      clearTimeout(timer);
      timer = setTimeout(update, 50);
    }
  }

  // Empties the panel and keeps its room.
  function clear() {
    if (!panel) return;
    panel.style.height = `${box(panel).height}px`;
    panel.replaceChildren();
  }

  /** @param {string} html */
  function show(html) {
    const holder = document.createElement("template");
    holder.innerHTML = html;
    const next = /** @type {HTMLElement | null} */ (holder.content.firstElementChild);
    panels.set(page, html);
    isAnswered = true;
    if (panel?.isConnected && panel.classList.contains(PLACED)) {
      const { top, height } = box(panel);
      const isInUse = isWatched(top) || panel.contains(document.activeElement);
      if (isInUse && !next) return clear();
      if (isInUse && panel.firstChild) return;
      if (isInUse && next) next.style.cssText = `height:${height}px;overflow:auto`;
      next?.classList.add(PLACED);
    } else if (reservation && framework) {
      next?.classList.add(PLACED);
    }
    panel?.replaceWith(...(next ? [next] : []));
    panel = next;
    if (!panel) reservation?.cancel();
    place();
  }

  /** Tells the proxy of a view, and shows the panel that it answers with. @param {string} source */
  async function report(source) {
    const reported = page;
    // No cache has an answer for a new address, whatever it makes of the headers.
    const path = `view/${Math.random().toString(36).slice(2)}${location.pathname}.json${location.search}`;
    const referrer = source.startsWith(`${location.origin}/`) ? source : "";
    const answer = await fetch(new URL(path, script.src), { referrer, referrerPolicy: "same-origin" })
      .then((response) => response.json())
      .catch(() => ({}));
    // With no word from the proxy, a panel that came with this page stays.
    if (page === reported && ("html" in answer || !panel?.firstChild)) show(answer.html ?? "");
  }

  /** @param {unknown} [cause] */
  function update(cause) {
    if (address() !== page) {
      const source = location.origin + page;
      // A site's filters and tabs change only the query.
      if (page.split("?")[0] !== location.pathname) clear();
      page = address();
      shownAt = now();
      moves = 0;
      isAnswered = false;
      const earlier = cause instanceof PopStateEvent ? panels.get(page) : undefined;
      if (earlier) show(earlier);
      else void report(source);
    }
    for (const other of document.querySelectorAll("nav#awars-panel")) {
      if (other === panel || !(other instanceof HTMLElement)) continue;
      if (isAnswered) {
        other.replaceWith(...(panel ? [panel] : []));
      } else {
        panel?.remove();
        panel = other;
      }
    }
    place();
  }

  // A stylesheet is loaded anew whenever its link moves, which would show the panel unstyled.
  const rules = panel?.querySelector("link")?.sheet?.cssRules ?? [];
  const sheet = new CSSStyleSheet();
  sheet.replaceSync([...rules].map((rule) => rule.cssText).join(""));
  document.adoptedStyleSheets.push(sheet);

  if (panel?.hidden) {
    panel.remove();
    panel = null;
  }
  panels.set(page, panel?.outerHTML ?? "");
  place();
  if ("reports" in script.dataset) {
    const start = () => void report(document.referrer);
    if (Reflect.get(document, "prerendering")) document.addEventListener("prerenderingchange", start);
    else start();
  }
  new MutationObserver(update).observe(document, { childList: true, subtree: true });
  addEventListener("popstate", update, true);
  addEventListener("scroll", update, true);
  addEventListener("load", () => (loadedAt = now()));
})();
