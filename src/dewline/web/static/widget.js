// Dewline's search dialog. Usage: <script src="https://search.example.org/widget.js" defer></script>
//
// It builds elements with DOM calls and styles them with a constructed stylesheet, so crawled text
// is never parsed as HTML, and a Content-Security-Policy needs no 'unsafe-inline'.
(() => {
  const script = document.currentScript;
  const { trigger: triggerSelector, filter = "", label = "Search", theme = "" } = script.dataset;
  const RESULT_LIMIT = 8;
  // At most 400 requests a minute, against a default rate limit of 600.
  const MIN_REQUEST_INTERVAL_MS = 150;
  const REQUEST_TIMEOUT_MS = 10_000;

  const STYLES = `
    :host { all: initial !important; }
    * { box-sizing: border-box; }
    dialog, .launcher {
      --background: var(--dewline-background, light-dark(#fff, #19211f));
      --text: var(--dewline-text, light-dark(#1b2423, #e7ecea));
      --muted: var(--dewline-muted, light-dark(#55615e, #a9b5b2));
      --accent: var(--dewline-accent, light-dark(#0a6b66, #6fd4c8));
      --selected: var(--dewline-selected, color-mix(in srgb, var(--accent) 12%, var(--background)));
      --border: var(--dewline-border, light-dark(#dcdad2, #364240));
      color-scheme: ${["light", "dark"].includes(theme) ? theme : "var(--dewline-color-scheme, light dark)"};
      border: 1px solid var(--border); background: var(--background); color: var(--text);
      font: 15px/1.4 var(--dewline-font, system-ui, sans-serif);
    }
    dialog {
      width: min(680px, 100vw - 32px); max-height: 80dvh; margin-top: 9dvh; padding: 0; overflow: hidden;
      border-radius: var(--dewline-radius, 12px); box-shadow: 0 16px 60px #0005;
    }
    dialog[open] { display: flex; flex-direction: column; }
    dialog::backdrop { background: #0b1110a0; }
    button { color: inherit; font: inherit; cursor: pointer; }
    :focus-visible { outline: 2px solid var(--accent); outline-offset: 1px; }
    .launcher {
      position: fixed; z-index: 1000; inset: auto 20px 20px auto; padding: 10px 18px;
      border-radius: 24px; box-shadow: 0 2px 12px #0003;
    }
    .query { display: flex; align-items: center; gap: 8px; padding: 4px 12px 4px 18px; border-bottom: 2px solid var(--border); }
    .query:has(input:focus) { border-color: var(--accent); }
    input { flex: 1; min-width: 0; height: 50px; padding: 0; border: 0; outline: 0 !important; background: none; color: inherit; font: inherit; font-size: 18px; }
    ::placeholder { color: var(--muted); }
    .close { min-height: 36px; padding: 0 12px; border: 1px solid var(--border); border-radius: 8px; background: none; font-size: 13px; }
    [role=status] { margin: 0; padding: 8px 18px; color: var(--muted); font-size: 13px; }
    [role=listbox] { padding: 0 8px 8px; overflow-y: auto; overscroll-behavior: contain; }
    [role=group] { margin-bottom: 6px; }
    a { display: block; padding: 7px 10px; border-radius: 8px; color: inherit; text-decoration: none; }
    a[aria-selected=true] { background: var(--selected); box-shadow: inset 3px 0 var(--accent); }
    a > span { display: block; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }
    .page .title, .all .title { font-weight: 600; }
    .all { color: var(--accent); }
    .section { margin-inline-start: 18px; }
    .detail { color: var(--muted); font-size: 13px; }
    a > .snippet { display: -webkit-box; -webkit-box-orient: vertical; -webkit-line-clamp: 2; white-space: normal; overflow-wrap: anywhere; }
    mark { background: none; color: var(--accent); font-weight: 600; }
    .keys { padding: 8px 18px; border-top: 1px solid var(--border); color: var(--muted); font-size: 12px; }
    kbd { margin-inline-start: 10px; color: var(--muted); font: inherit; font-size: 12px; }
    @media (width <= 600px) {
      dialog { width: 100vw; max-width: none; height: 100dvh; max-height: none; margin: 0; border: 0; border-radius: 0; }
      .keys, kbd { display: none; }
    }
    @media (forced-colors: active) { a[aria-selected=true] { outline: 2px solid Highlight; } }
    @media print { .launcher { display: none; } }`;

  function createElement(tag, attributes = {}, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  }

  const input = createElement("input", {
    role: "combobox", "aria-label": label, "aria-controls": "results", "aria-expanded": false,
    "aria-autocomplete": "list", placeholder: label, maxlength: 500, enterkeyhint: "go",
    autocomplete: "off", autocapitalize: "off", spellcheck: false, dir: "auto",
  });
  const closeButton = createElement("button", { class: "close", type: "button" }, "Close");
  const status = createElement("p", { role: "status" });
  const listbox = createElement("div", {
    id: "results", role: "listbox", "aria-label": "Results", hidden: "",
  });
  const dialog = createElement("dialog", { "aria-label": label },
    createElement("div", { class: "query" }, input, closeButton), status, listbox,
    createElement("div", { class: "keys" }, "↑ ↓ to select · Enter to open · Esc to close"));

  let options = [];
  let activeIndex = -1;
  let chosenUrl = null; // The option that the visitor has moved to since the input last changed.
  let formInput = null; // The host page's own search input, if that opened the dialog.
  let renderedQuery = "";
  let countedQuery = "";
  let pendingUpdate = null;
  let nextRequestTime = 0;

  const getQuery = () => input.value.trimStart();

  function buildUrl(path, query, parameters = {}) {
    const url = new URL(path, script.src);
    url.search = new URLSearchParams({ q: `${filter} ${query}`.trimStart(), ...parameters });
    return url.href;
  }

  /** Return the nodes of `text` with `ranges` marked. Ranges count code points, not UTF-16 units. */
  function highlightText(text, ranges = []) {
    const characters = [...text];
    const slice = (start, end) => characters.slice(start, end).join("");
    let position = 0;
    const nodes = ranges.flatMap(([start, end]) => {
      const before = slice(position, start);
      position = end;
      return [before, createElement("mark", {}, slice(start, end))];
    });
    return [...nodes, slice(position)];
  }

  function createOption(className, url, lines) {
    const spans = Object.entries(lines).map(([name, nodes]) =>
      createElement("span", { class: name, dir: "auto" }, ...nodes));
    const option = createElement("a", {
      id: `option-${options.length}`, class: className, role: "option", tabindex: -1,
      // A browser does not open file: URLs from a web page, so those lead to the stored copy.
      href: /^https?:\/\//.test(url) ? url : new URL(`copy?url=${encodeURIComponent(url)}`, script.src),
    }, ...spans);
    options.push(option);
    return option;
  }

  function createGroup(result) {
    const sections = result.sections.filter((section) => section.url !== result.url);
    // The first option of a page opens its best match, so Enter needs no arrow key first.
    const best = result.sections[0] ?? result;
    const page = createOption("page", best.url, {
      title: highlightText(result.title, result.title_highlights),
      detail: best.heading
        ? [best.breadcrumbs.slice(0, -1).map((name) => `${name} › `).join(""), ...highlightText(best.heading, best.heading_highlights)]
        : [result.url.replace(/^https?:\/\//, "")],
      "detail snippet": highlightText(best.snippet, best.highlights),
    });
    const others = sections.filter((section) => section !== best).map((section) =>
      createOption("section", section.url, {
        title: highlightText(section.heading, section.heading_highlights),
        detail: highlightText(section.snippet, section.highlights),
      }));
    return createElement("div", { role: "group", "aria-label": result.title }, page, ...others);
  }

  function renderResults(query, response) {
    options = [];
    const children = response?.results.map(createGroup) ?? [];
    if (children.length) {
      children.push(createOption("all", buildUrl("search", getQuery()), { title: ["See all results"] }));
    }
    listbox.replaceChildren(...children);
    listbox.hidden = !children.length;
    listbox.scrollTop = 0;
    input.ariaExpanded = children.length > 0;
    status.textContent = describeResults(query, response);
    renderedQuery = query;
    // Enter submits the host page's form unless the visitor has selected a result.
    const defaultIndex = formInput || !options.length ? -1 : 0;
    selectOption(Math.max(options.findIndex((option) => option.href === chosenUrl), defaultIndex));
  }

  function describeResults(query, response) {
    if (!query) return "Type to search.";
    if (!response) return "Search is unavailable. Try again in a moment.";
    if (!response.results.length) return `No results for “${query}”.`;
    const count = `${response.total.toLocaleString()} result${response.total === 1 ? "" : "s"}`;
    return response.corrected ? `${count} for “${response.corrected.replace(filter, "").trim()}”` : count;
  }

  function selectOption(index) {
    options[activeIndex]?.removeAttribute("aria-selected");
    activeIndex = index;
    if (index < 0) return input.removeAttribute("aria-activedescendant");
    options[index].ariaSelected = true;
    input.setAttribute("aria-activedescendant", options[index].id);
  }

  /** Select an option for the visitor. It stays selected when a late response replaces the list. */
  function chooseOption(index) {
    selectOption(index);
    chosenUrl = options[index].href;
  }

  function fetchResults(query, parameters = {}) {
    const url = buildUrl("api/search", query, { prefix: true, limit: RESULT_LIMIT, ...parameters });
    return fetch(url, { signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS), keepalive: true });
  }

  /** Fetch until the results match the input, with one request in flight at a time. */
  async function updateResults() {
    while (getQuery() !== renderedQuery) {
      await new Promise((resolve) => setTimeout(resolve, nextRequestTime - performance.now()));
      const query = getQuery();
      nextRequestTime = performance.now() + MIN_REQUEST_INTERVAL_MS;
      try {
        const response = query && (await fetchResults(query));
        if (response.status === 429) {
          status.textContent = "Too many searches. Retrying shortly…";
          nextRequestTime = performance.now() + 1000 * (Number(response.headers.get("Retry-After")) || 1);
        } else {
          renderResults(query, response.ok ? await response.json() : null);
        }
      } catch (error) {
        console.error(`Dewline: the search failed. Is the server started with --cors ${location.origin}?`, error);
        renderResults(query, null);
      }
    }
  }

  function scheduleUpdate() {
    listbox.ariaBusy = true;
    return (pendingUpdate ??= updateResults().finally(() => (listbox.ariaBusy = pendingUpdate = null)));
  }

  /** Report the query that the visitor ended on. The query report ignores those typed on the way. */
  function countQuery() {
    if (!renderedQuery || renderedQuery === countedQuery) return;
    countedQuery = renderedQuery;
    fetchResults(renderedQuery, { final: true }).catch(() => {});
  }

  function openDialog(trigger) {
    if (dialog.open) return;
    formInput = trigger?.matches("input") ? trigger : null;
    if (formInput) input.value = formInput.value;
    chosenUrl = null;
    const [start, end] = formInput ? [formInput.selectionStart, formInput.selectionEnd] : [0, Infinity];
    renderResults("", null);
    dialog.showModal();
    input.setSelectionRange(start, Math.min(end, input.value.length));
    scheduleUpdate();
  }

  async function submitQuery() {
    if (formInput?.form && activeIndex < 0) {
      countedQuery = renderedQuery; // The results page counts it.
      dialog.close();
      return formInput.form.requestSubmit();
    }
    await scheduleUpdate();
    options[Math.max(activeIndex, 0)]?.click();
  }

  input.addEventListener("input", () => {
    chosenUrl = null;
    listbox.querySelector(".all")?.setAttribute("href", buildUrl("search", getQuery()));
    if (formInput) {
      formInput.value = input.value;
      selectOption(-1);
    }
    scheduleUpdate();
  });
  input.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && options.length) {
      chooseOption((Math.max(activeIndex + step, -1) + options.length) % options.length);
      options[activeIndex].scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter") submitQuery();
    else return;
    event.preventDefault();
  });
  listbox.addEventListener("pointermove", (event) => {
    const index = options.indexOf(event.target.closest("a"));
    if (index >= 0 && !formInput) chooseOption(index);
  });
  dialog.addEventListener("click", (event) => {
    const isNewTab = event.ctrlKey || event.metaKey;
    if (event.target.closest("a, button") ? !isNewTab : event.target === dialog) {
      if (event.target.closest(".all")) countedQuery = renderedQuery; // The results page counts it.
      countQuery();
      dialog.close();
    }
  });
  dialog.addEventListener("close", countQuery);
  // Outside the shadow root these do not appear to come from an input, so they would fire the host
  // page's single-key shortcuts.
  for (const type of ["keydown", "keypress", "keyup"]) {
    dialog.addEventListener(type, (event) => event.stopPropagation());
  }

  function findTrigger(event) {
    return triggerSelector ? event.target.closest?.(triggerSelector) : null;
  }

  function handleShortcut(event) {
    const target = event.composedPath()[0];
    const hasModifier = event.ctrlKey || event.metaKey;
    const isEditing = target.isContentEditable || target.matches?.("input, textarea, select");
    if (hasModifier ? event.key?.toLowerCase() === "k" : event.key === "/" && !isEditing && !dialog.open) {
      event.preventDefault();
      event.stopPropagation();
      if (dialog.open) return dialog.close();
      openDialog(triggerSelector && document.querySelector(triggerSelector));
      input.select();
    } else if (isEditing && !hasModifier && event.key?.length === 1 && findTrigger(event)) {
      openDialog(target); // Focus moves before the character is inserted, so the dialog receives it.
    }
  }

  function mountWidget() {
    const host = createElement("dewline-search");
    const root = host.attachShadow({ mode: "open" });
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLES);
    root.adoptedStyleSheets = [sheet];
    root.append(dialog);
    if (triggerSelector === undefined) {
      const shortcut = createElement("kbd", { "aria-hidden": true }, /Mac/.test(navigator.platform) ? "⌘K" : "Ctrl K");
      const launcher = createElement("button", {
        class: "launcher", type: "button", "aria-haspopup": "dialog", "aria-keyshortcuts": "Control+K /",
      }, label, shortcut);
      launcher.addEventListener("click", () => openDialog());
      root.append(launcher);
    }
    document.body.append(host);
    addEventListener("keydown", handleShortcut, { capture: true });
    addEventListener("click", (event) => {
      const trigger = findTrigger(event);
      if (!trigger) return;
      event.preventDefault();
      event.stopPropagation();
      openDialog(trigger);
    }, { capture: true });
  }

  if (document.body) mountWidget();
  else addEventListener("DOMContentLoaded", mountWidget);
})();
