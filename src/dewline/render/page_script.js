// Runs in each document before the page's own scripts. It tracks the work that the page has
// pending, and defines __dewlineSnapshot, which returns the DOM once that work is done.
(() => {
  const QUIET_MS = 100; // without a DOM change or a finished request
  const MAX_TIMER_MS = 1000; // a longer timer is not waited for ...
  const MAX_TIMER_MS_WHILE_EMPTY = 10000; // ... unless the page has nothing to read yet
  const MAX_TIMER_DEPTH = 5; // a longer chain of timers is a clock or a poll
  const MAX_ANIMATION_MS = 3000; // a DOM that changes for this long without requests is final
  const MAX_REQUESTS_PER_PATH = 20; // as in interception.py
  const MIN_TEXT_LENGTH = 50, MAX_PLACEHOLDER_PAGE_LENGTH = 1000;
  const { setTimeout, clearTimeout, fetch, Promise } = window;
  const getPath = () => location.origin + location.pathname, initialPath = getPath();
  const getTime = performance.now.bind(performance);

  // Requests from these are not intercepted. The browser's flags close them too.
  for (const name of ["RTCPeerConnection", "webkitRTCPeerConnection", "WebTransport", "SharedWorker"])
    delete window[name];
  delete Navigator.prototype.serviceWorker;

  let requestCount = 0, requestedAt = 0, changedAt = 0, timerDepth = 0;
  const timerDelays = new Map();
  const onRequestEnd = () => { requestCount--; changedAt = getTime(); };
  const trackPromise = (call) => function (...values) {
    const promise = call.apply(this, values);
    requestCount++;
    promise.then(onRequestEnd, onRequestEnd);
    return promise;
  };
  window.fetch = trackPromise(fetch);
  for (const name of ["arrayBuffer", "blob", "json", "text"])
    Response.prototype[name] = trackPromise(Response.prototype[name]);
  const { send } = XMLHttpRequest.prototype;
  XMLHttpRequest.prototype.send = function (body) {
    send.call(this, body);
    if (this.readyState === XMLHttpRequest.DONE) return; // synchronous
    requestCount++;
    this.addEventListener("loadend", onRequestEnd, { once: true });
  };
  window.setTimeout = (callback, delay, ...values) => {
    if (typeof callback !== "function") return setTimeout(callback, delay);
    const depth = timerDepth + 1;
    const id = setTimeout(() => {
      timerDelays.delete(id);
      timerDepth = depth;
      try { callback.apply(window, values); } finally { timerDepth = 0; }
    }, delay);
    if (depth <= MAX_TIMER_DEPTH) timerDelays.set(id, Number(delay) || 0);
    return id;
  };
  window.clearTimeout = (id) => { timerDelays.delete(id); clearTimeout(id); };
  new MutationObserver(() => { changedAt = getTime(); })
    .observe(document, { subtree: true, childList: true, characterData: true });
  const resourceUrls = new Set(), countsByPath = new Map();
  const onResources = (entries) => {
    for (const { name } of entries) {
      const path = name.split("?")[0];
      countsByPath.set(path, (countsByPath.get(path) ?? 0) + 1);
      const isPoll = resourceUrls.has(name) || countsByPath.get(path) > MAX_REQUESTS_PER_PATH;
      if (!isPoll) requestedAt = changedAt = getTime();
      resourceUrls.add(name);
    }
  };
  const resourceObserver = new PerformanceObserver((list) => onResources(list.getEntries()));
  resourceObserver.observe({ type: "resource" });

  const sleep = (delay) => new Promise((resolve) => setTimeout(resolve, delay));
  const isBusy = () => {
    onResources(resourceObserver.takeRecords());
    if (document.readyState !== "complete" || requestCount) return true;
    const idleTime = getTime() - requestedAt;
    const shortestDelay = Math.min(...timerDelays.values());
    const isChanging = shortestDelay <= MAX_TIMER_MS || getTime() - changedAt < QUIET_MS;
    if (isChanging && idleTime < MAX_ANIMATION_MS) return true;
    const text = document.body?.innerText.trim() ?? "";
    const isPlaceholder =
      !text || (text.length < MAX_PLACEHOLDER_PAGE_LENGTH && /^\W*loading\b/im.test(text));
    // An empty page may be waiting for an interval, an animation frame or a worker.
    if (isPlaceholder && idleTime < MAX_ANIMATION_MS) return true;
    const hasTimer = shortestDelay <= MAX_TIMER_MS_WHILE_EMPTY && idleTime < MAX_TIMER_MS_WHILE_EMPTY;
    return hasTimer && (isPlaceholder || text.length < MIN_TEXT_LENGTH);
  };

  // Copies `node` into `inert`, with each open shadow root in place of its host's children.
  const flatten = (node, inert) => {
    const copy = inert.importNode(node, false);
    const assigned = node.assignedNodes?.() ?? [];
    for (const child of assigned.length ? assigned : (node.shadowRoot ?? node).childNodes)
      copy.appendChild(flatten(child, inert));
    return copy;
  };
  const serialize = () => {
    let root = document.documentElement;
    if (!root) return "";
    if (Array.prototype.some.call(root.querySelectorAll("*"), (element) => element.shadowRoot))
      root = flatten(root, document.implementation.createHTMLDocument());
    for (const element of root.querySelectorAll("noscript")) element.remove();
    if (getPath() !== initialPath && !root.querySelector("base[href]")) {
      // The router has changed the URL that relative links are resolved against.
      const base = Object.assign(document.createElement("base"), { href: getPath() });
      root.querySelector("head")?.prepend(base);
    }
    return `<!doctype html>\n${root.outerHTML}`;
  };

  Object.defineProperty(window, "__dewlineSnapshot", {
    value: async (maxLength) => {
      changedAt = getTime();
      // Two checks in a row, so that tasks queued behind a long one run before the snapshot.
      for (let quietCount = 0; quietCount < 2; quietCount = isBusy() ? 0 : quietCount + 1)
        await sleep(quietCount ? 0 : QUIET_MS / 2);
      return [serialize().slice(0, maxLength).toWellFormed(), [...resourceUrls]];
    },
  });
})();
