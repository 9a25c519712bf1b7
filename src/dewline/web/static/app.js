// Progressive enhancement: every page works without this file.

const REFRESH_INTERVAL_MS = 2000;

/** Replace the contents of `panel` periodically, and say so when the server stops responding. */
async function refreshPanel(panel) {
  const warning = document.querySelector("#disconnected");
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_INTERVAL_MS));
    if (document.hidden) continue;
    try {
      const response = await fetch(location.href, { signal: AbortSignal.timeout(15_000) });
      if (response.status === 401) return location.reload();
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      const children = page.querySelector("[data-refresh]").childNodes;
      if (!panel.contains(document.activeElement)) panel.replaceChildren(...children);
      warning.hidden = true;
    } catch {
      warning.hidden = false;
      for (const element of panel.querySelectorAll(".activity")) element.remove();
    }
    panel.classList.toggle("stale", !warning.hidden);
  }
}

/** Submit `form` when a control in `toolbar` is changed by pointer. Arrow keys only browse a menu. */
function submitOnChange(toolbar, form) {
  let isKeyboardInput = false;
  toolbar.addEventListener("pointerdown", () => (isKeyboardInput = false));
  toolbar.addEventListener("keydown", () => (isKeyboardInput = true));
  toolbar.addEventListener("change", () => isKeyboardInput || form.requestSubmit());
}

const queryForms = [...document.forms].filter((form) => form.method === "get");
for (const form of queryForms) {
  form.addEventListener("formdata", ({ formData }) => {
    for (const [name, value] of [...formData]) if (!value) formData.delete(name);
  });
}
// After Back, browsers restore the values that were chosen for the next page. Without the
// back-forward cache they do so after `pageshow`, hence the timeout.
addEventListener("pageshow", (event) => {
  const isHistoryNavigation = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  if (event.persisted || isHistoryNavigation) setTimeout(() => queryForms.forEach((form) => form.reset()));
});

const pageUrl = new URL(location.href);
if (pageUrl.searchParams.has("notice")) {
  pageUrl.searchParams.delete("notice");
  history.replaceState(null, "", pageUrl);
}

const toolbar = document.querySelector(".toolbar");
if (toolbar) submitOnChange(toolbar, document.forms.search);
document.querySelectorAll("[data-refresh]").forEach(refreshPanel);
addEventListener("click", (event) => {
  const question = event.target.closest("[data-confirm]")?.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});
