// Sends the visitor's choices to the shop's server, and watches the order.
import { show, showError } from "./progress.js";

const WATCH_MS = 500;
const order = location.pathname;
const form = document.getElementById("checkout");
// Kept in the tab, so that it outlasts the trip to the bank's page.
const tab = JSON.parse(sessionStorage.getItem(order)) ?? { key: newKey(), answers: [], choices: {} };
let payment;

function newKey() {
  return crypto.randomUUID().slice(-12);
}

function remember(changes) {
  sessionStorage.setItem(order, JSON.stringify(Object.assign(tab, changes)));
}

async function send(path, action, key, query = "") {
  showError("");
  try {
    const body = new FormData(form);
    const reply = await fetch(`${path}/${action}/${key}${query}`, { method: "POST", body });
    const outcome = await reply.json();
    const answers = outcome.answers.map((answer) => ({ ...answer, action, key }));
    remember({ answers: [...tab.answers, ...answers] });
    // After a decline the key is spent: the next try is a new request.
    if (answers.at(-1)?.status === 402) remember({ key: newKey() });
    showError(outcome.error ?? "");
    return outcome.next_action;
  } catch {
    showError("The shop did not answer. It is safe to try again.");
  }
}

async function watch() {
  try {
    if (document.hidden) return;
    const progress = await (await fetch(`${order}/progress`)).json();
    payment = progress.payments[0];
    show(progress, tab.answers);
  } finally {
    setTimeout(watch, WATCH_MS);
  }
}

form.addEventListener("change", ({ target }) => {
  remember({ key: newKey(), choices: { ...tab.choices, [target.name]: target.value } });
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const keys = { once: [tab.key], twice: [tab.key, tab.key], tabs: [newKey(), newKey()] };
  const sent = keys[event.submitter.value].map((key) => send(order, "pay", key));
  const action = (await Promise.all(sent)).find(Boolean);
  if (action) location.assign(action.url);
});

document.getElementById("refund").addEventListener("click", () => {
  send(`/shop/payments/${payment.id}`, "refund", `refund-${payment.id}`);
});

for (const [name, value] of Object.entries(tab.choices)) form.elements[name].value = value;
remember({});
watch();

const query = location.search;
const returned = new URLSearchParams(query).get("payment");
if (/^pay_\w+$/.test(returned)) {
  await send(`/shop/payments/${returned}`, "resume", `resume-${returned}`, query);
  history.replaceState(null, "", order);
}
