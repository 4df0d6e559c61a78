/* global window, document, fetch, history, navigator, setTimeout, clearTimeout, DOMParser, EventSource, FormData, URLSearchParams */
// Every page works without this file. It adds live updates, and spares some page loads.

const pollMilliseconds = 2000;
const copiedMilliseconds = 2000;
const byId = (id) => document.getElementById(id);

function parse(markup) {
  const page = new DOMParser().parseFromString(markup, "text/html");
  page.querySelectorAll("noscript").forEach((element) => element.remove());
  return page;
}

// replace keeps the focus, and whichever sections the reader has opened or closed.
function replace(old, fresh) {
  const hadFocus = old.contains(document.activeElement);
  const focused = document.activeElement.id;
  const toggled = [...old.querySelectorAll("details[id][data-toggled]")];
  old.replaceWith(fresh);
  for (const { id, open } of toggled) {
    byId(id)?.toggleAttribute("open", open);
    byId(id)?.setAttribute("data-toggled", "");
  }
  if (hadFocus) (byId(focused) ?? byId("main")).focus({ preventScroll: true });
  showButtons();
}

function showButtons() {
  document.querySelectorAll("[data-copy]").forEach((button) => (button.hidden = !navigator.clipboard));
  document.querySelectorAll("[data-back]").forEach((button) => (button.hidden = history.length < 2));
}

let stopFollowing = () => {};

// follow keeps the page up to date, as its main element says. A hidden tab holds no connection: a browser has only six.
function follow() {
  stopFollowing();
  const { source, stream, state } = byId("main").dataset;
  if (!source || document.hidden) return;
  const poll = () => {
    const timer = setTimeout(redraw, pollMilliseconds);
    stopFollowing = () => clearTimeout(timer);
  };
  if (!stream) return poll();
  const events = new EventSource(stream);
  stopFollowing = () => events.close();
  events.onmessage = ({ data, lastEventId }) => {
    const news = JSON.parse(data);
    if (news.state !== state) return redraw();
    byId("main").dataset.stream = stream.replace(/\d+$/, lastEventId);
    showNews(news);
  };
  // The browser reconnects by itself, unless it was refused.
  events.onerror = () => events.readyState === EventSource.CLOSED && poll();
}

async function redraw() {
  stopFollowing();
  const response = await fetch(byId("main").dataset.source).catch(() => null);
  const markup = response?.status < 500 && (await response.text().catch(() => null));
  const page = markup && parse(markup);
  const fresh = page && page.getElementById("main");
  if (fresh && fresh.dataset.state !== byId("main").dataset.state) {
    replace(byId("main"), fresh);
    document.title = page.title;
    byId("announcer").textContent = byId("headline")?.textContent ?? "";
    showEndOfLog();
  }
  follow();
}

function showNews({ lines, rows, activity }) {
  if (activity !== undefined) byId("activity")?.replaceChildren(activity);
  for (const row of rows ? [...parse(rows).body.children] : []) {
    const known = byId(row.id);
    if (!known) {
      byId("steps").append(row);
      continue;
    }
    // The page's own row also has the preview's differences, and names the parent.
    row.querySelector(".what").replaceWith(known.querySelector(".what"));
    known.querySelector(".line").replaceWith(row.querySelector(".line"));
  }
  if (lines) {
    const log = byId("log");
    const wasAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    log.append(lines.join("\n") + "\n");
    if (wasAtEnd) showEndOfLog();
  }
}

function showEndOfLog() {
  byId("log")?.scrollTo(0, byId("log").scrollHeight);
}

let reshapings = 0;

// reshape gets the fields that fit a form's choices, and the button that was pressed, if any. Secrets stay in the browser meanwhile.
async function reshape(form, button) {
  const turn = ++reshapings;
  const read = () => {
    const values = new URLSearchParams(new FormData(form));
    form.querySelectorAll("[data-secret]").forEach((input) => values.delete(input.name));
    values.set("intent", "reshape");
    if (button) values.set(button.name, button.value);
    return values;
  };
  const body = read();
  form.setAttribute("aria-busy", "true");
  const response = await fetch(form.getAttribute("action"), { method: "POST", body }).catch(() => null);
  const fresh = response?.ok && parse(await response.text()).getElementById(form.getAttribute("id"));
  if (turn !== reshapings) return;
  form.removeAttribute("aria-busy");
  // Ignore a failure here: sending the form will say what is wrong.
  if (!fresh) return;
  if (read().toString() !== body.toString()) return reshape(form, button);
  const secrets = [...form.querySelectorAll("[data-secret]")];
  replace(form, fresh);
  for (const { id, value } of secrets) if (byId(id)) setSecret(byId(id), value);
  if (button?.name === "add") byId(button.id)?.previousElementSibling.querySelector("input:not([type=hidden]), select")?.focus();
}

// A password input would drop the line breaks of a key or a certificate, where no one can see it.
function setSecret(input, value) {
  if (input.type === "password" && value.includes("\n")) {
    const area = document.createElement("textarea");
    for (const name of input.getAttributeNames()) if (name !== "type") area.setAttribute(name, input.getAttribute(name));
    area.className = "code";
    input.replaceWith(area);
    input = area;
  }
  input.value = value;
  return input;
}

function pasteSecret(event) {
  const text = event.clipboardData.getData("text");
  if (!event.target.matches("input[data-secret]") || !text.trim().includes("\n")) return;
  event.preventDefault();
  setSecret(event.target, text).focus();
}

async function copy(button) {
  await navigator.clipboard.writeText(button.previousElementSibling.textContent);
  button.textContent = byId("announcer").textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), copiedMilliseconds);
}

document.addEventListener("change", ({ target }) => target.matches("[data-reshapes]") && reshape(target.form));
document.addEventListener("click", (event) => {
  const { target } = event;
  const reshaper = target.closest("[data-reshape]");
  if (reshaper) {
    event.preventDefault();
    reshape(reshaper.form, reshaper);
  }
  target.closest("summary")?.parentElement.setAttribute("data-toggled", "");
  if (target.matches("[data-copy]")) copy(target);
  if (target.matches("[data-back]")) history.back();
});
// After going back, the browser restores the user's choices into a form that was drawn for the default ones.
function reshapeRestored() {
  const isAsDrawn = (input) =>
    input.options ? [...input.options].every((option) => option.selected === option.defaultSelected) : input.checked === input.defaultChecked;
  const moved = [...document.querySelectorAll("[data-reshapes]")].find((input) => !isAsDrawn(input));
  if (moved) reshape(moved.form);
}

window.addEventListener("pageshow", () => setTimeout(reshapeRestored));
document.addEventListener("paste", pasteSecret);
document.addEventListener("visibilitychange", follow);

showButtons();
showEndOfLog();
follow();
// A page that the browser prerenders must not use up the sign-in link.
const signIn = () => document.querySelector("form[data-at-once]")?.submit();
if (document.prerendering) document.addEventListener("prerenderingchange", signIn);
else signIn();
