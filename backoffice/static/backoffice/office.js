function changed(event) {
  const field = event.target;
  if (field.matches("[data-tick-all]")) {
    for (const box of field.form.querySelectorAll("[name=id]")) box.checked = field.checked;
  }
  if (field.closest(".upload")) {
    document.getElementById("preview").replaceChildren(); // Only what was previewed is imported.
    event.stopPropagation(); // The theme would copy the file's name into the nearest text box.
  }
}
document.addEventListener("change", changed, { capture: true });

// A new page would forget the chosen file, so the preview is fetched into this one.
async function previewInPlace(form) {
  const place = document.getElementById("preview");
  place.textContent = "Reading the file…";
  try {
    const response = await fetch(form.action, { method: "POST", body: new FormData(form) });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const preview = page.getElementById("preview");
    if (preview) place.replaceWith(preview);
    else place.textContent = response.ok ? "Sign in again, then retry." : page.body.textContent;
  } catch {
    place.textContent = "The file could not be sent. Check its size, then try again.";
  }
}

// The server acts once whatever happens, but the browser would show only the second answer,
// and a new API key is in the first.
const DOUBLE_CLICK_MS = 1000;

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.submitter?.matches("[data-preview]")) {
    event.preventDefault();
    previewInPlace(form);
  } else if (form.method === "post") {
    if (event.timeStamp - form.submittedAt < DOUBLE_CLICK_MS) event.preventDefault();
    else form.submittedAt = event.timeStamp;
  }
});
