// Draws an order's progress. Everything is added as text, never as markup.
const byId = (id) => document.getElementById(id);
const euros = (cents) => (cents / 100).toLocaleString("en", { style: "currency", currency: "EUR" });
const titled = (word) => word[0].toUpperCase() + word.slice(1).replaceAll("_", " ");
const clock = (ms) => new Date(ms).toLocaleTimeString("en-GB");

const TONES = {
  captured: "good", succeeded: "good", refunded: "good",
  failed: "bad", declined: "bad", canceled: "bad",
};
const HEADLINES = {
  pending: ["Waiting for the provider", "Nothing has been charged yet."],
  unknown: ["Finding out what happened", "The answer was lost. ChargeOnce asks again, and tries no other provider meanwhile."],
  authorized: ["Authorized", "The money is held, and the capture is on its way."],
  captured: ["Paid", "Thank you for your order."],
  refunded: ["Refunded", "All of it has been given back."],
  failed: ["Not charged"],
  canceled: ["Not charged"],
};
let drawn;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children.filter(Boolean));
  return made;
}

export function showError(text) {
  Object.assign(byId("error"), { textContent: text, hidden: !text });
}

export function show({ payments, events, providers }, answers) {
  const state = JSON.stringify([payments, events, providers, answers]);
  if (state === drawn) return; // Redrawing would drop the visitor's selection.
  drawn = state;
  if (payments.length) showOutcome(payments[0]);
  const steps = [...answers.map(answerStep), ...events.map(eventStep)].sort((a, b) => a.at - b.at);
  byId("timeline").replaceChildren(...steps.map(stepItem));
  byId("books").replaceChildren(...Object.entries(providers).map(providerBooks));
}

function showOutcome(payment) {
  const [headline, detail] = payment.next_action
    ? ["Waiting for 3-D Secure", "Press Pay to go to the bank's page."]
    : HEADLINES[payment.status];
  byId("outcome").className = `outcome ${TONES[payment.status] ?? "open"}`;
  byId("headline").textContent = headline;
  byId("detail").textContent = detail ?? `${payment.failure.message} You can try another card.`;
  byId("refund").hidden = payment.status !== "captured";
}

function answerStep({ at, action, key, status, says, replayed }) {
  return {
    at: at * 1000,
    tone: TONES[says] ?? "open",
    title: [element("span", "badge", String(status)), says],
    note: `Answer to ${action}, key …${key.slice(-4)}${replayed ? ", replayed" : ""}`,
  };
}

function eventStep({ created_at, type, payment }) {
  return {
    at: Date.parse(created_at),
    tone: TONES[type.split(".")[1]] ?? "open",
    title: [element("code", "", type)],
    note: `Event, at ${titled(payment.provider)}`,
  };
}

function stepItem({ at, tone, title, note }) {
  const when = element("time", "", clock(at));
  return element("li", tone, element("div", "", ...title), when, element("small", "", note));
}

function providerBooks([name, { books, calls }]) {
  const charges = books.filter((entry) => entry.captured).length;
  const summary = `${charges || "No"} charge${charges > 1 ? "s" : ""}`;
  const badge = element("span", `badge ${["", "good"][charges] ?? "bad"}`, summary);
  const received = calls.length
    ? element("table", "calls", ...calls.map(callRow))
    : element("p", "hint", "Never called for this order.");
  const heading = element("h3", "", titled(name), badge);
  return element("article", name, heading, ...books.map(bookEntry), received);
}

function bookEntry(entry) {
  const figures = { Held: entry.held, Charged: entry.captured, Refunded: entry.refunded };
  const pairs = Object.entries(figures).map(([label, cents]) =>
    element("div", "", element("dt", "", label), element("dd", cents ? "" : "zero", euros(cents))));
  const status = entry.disputes.length ? "disputed" : entry.status;
  const head = element("p", "", element("code", "", entry.id), element("span", "", titled(status)));
  return element("div", "entry", head, element("dl", "", ...pairs));
}

function callRow({ kind, key, fault, status }) {
  return element("tr", "",
    element("td", "", kind),
    element("td", "hint", key && `key …${key.slice(-4)}`),
    element("td", fault ? "fault" : "", fault ? fault.replaceAll("_", " ") : String(status)));
}
