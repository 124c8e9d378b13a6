// Conveniences only: every page works without them.

document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-tick-all]")) return;
  for (const box of target.form.querySelectorAll("[name=id]")) box.checked = target.checked;
});

// The server acts once whatever happens, but the browser would show only the second answer,
// and a new API key is in the first.
const DOUBLE_CLICK_MS = 2000;
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (event.timeStamp - form.submittedAt < DOUBLE_CLICK_MS) event.preventDefault();
  else form.submittedAt = event.timeStamp;
});
