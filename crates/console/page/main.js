// The frame around the views: entering, the side bar, the theme and the state of the connection.

import { enter, place } from "./api.js";
import { fill, h, icon, iconButton, notice, select } from "./dom.js";
import { compact } from "./format.js";
import { beat, fields, keepBeating, onBeat, server } from "./pulse.js";
import { channels } from "./views/channels.js";
import { commands } from "./views/commands.js";
import { keys } from "./views/keys.js";
import { metrics } from "./views/metrics.js";
import { slowLog } from "./views/slowlog.js";
import { topology } from "./views/topology.js";

/** @type {[string, string, import("./dom.js").Icon, (signal: AbortSignal) => HTMLElement][]} */
const VIEWS = [
  ["#keys", "Keys", "key", keys],
  ["#metrics", "Metrics", "chart", metrics],
  ["#slowlog", "Slow log", "clock", slowLog],
  ["#topology", "Topology", "nodes", topology],
  ["#channels", "Channels", "radio", channels],
  ["#commands", "Commands", "prompt", commands],
];
const THEME = "mooli-theme";

const links = VIEWS.map(([href, name, symbol]) => h("a", { href }, icon(symbol), name));
const [main, chooser, identity] = [h("main"), h("div"), h("div", { class: "identity" })];
const banner = h("div", { class: "banner", role: "alert" });
let leaving = new AbortController();

function showView() {
  const view = VIEWS.find(([href]) => href === location.hash) ?? VIEWS[0];
  links.forEach((link) => link.setAttribute("aria-current", String(link.hash === view[0])));
  document.title = `${view[1]} · ${server.target} · mooli`;
  leaving.abort();
  leaving = new AbortController();
  fill(main, view[3](leaving.signal));
}

/** Chooses a cluster's node, or a lone server's database. */
function showChooser() {
  if (chooser.contains(document.activeElement)) return;
  if (server.nodes.length) {
    const own = server.nodes.find(({ flags }) => flags.includes("myself"))?.address ?? "";
    fill(
      chooser,
      select(
        "Node",
        server.nodes.map(({ address }) => [address, address]),
        place.node ?? own,
        (node) => {
          [place.node, server.samples] = [node, []];
          showView();
        },
      ),
    );
    return;
  }
  const used = Object.keys(server.info).flatMap(
    (name) =>
      name
        .match(/^db(\d+)$/)
        ?.slice(1)
        .map(Number) ?? [],
  );
  /** @type {[string, string][]} */
  const options = [...new Set([...Array(16).keys(), ...used, place.database])].map((number) => {
    const count = fields(server.info[`db${number}`]).keys;
    return [String(number), `Database ${number}${count ? ` · ${compact(Number(count))}` : ""}`];
  });
  fill(
    chooser,
    select("Database", options, String(place.database), (number) => {
      place.database = Number(number);
      showView();
    }),
  );
}

function showStatus() {
  const { info, trouble, readOnly } = server;
  const product = ["mooli", "valkey", "redis"].find((name) => info[`${name}_version`]);
  const state = h(
    "span",
    { class: `state ${trouble ? "bad" : "good"}` },
    trouble ? "Disconnected" : "Connected",
  );
  const version = product && h("span", {}, `${product} ${info[`${product}_version`]}`);
  fill(
    identity,
    state,
    h("span", {}, server.target),
    version,
    readOnly && h("span", { class: "badge" }, "Read-only"),
  );
  const warning = trouble && `Disconnected: ${trouble}. Trying again every second.`;
  if (banner.textContent !== warning) banner.textContent = warning;
  document.body.classList.toggle("read-only", readOnly);
  showChooser();
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme
    ? dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
  localStorage.setItem(THEME, dataset.theme);
}

function open() {
  place.database = server.database;
  const brand = h(
    "div",
    { class: "brand" },
    h("img", { src: "/logo.svg", alt: "" }),
    "mooli",
    iconButton("theme", "Switch theme", switchTheme),
  );
  fill(
    document.body,
    h("aside", {}, brand, chooser, h("nav", {}, ...links), identity),
    h("div", { class: "stage" }, banner, main),
  );
  showView();
}

const linkCode = () => location.hash.match(/^#enter=(\w+)$/)?.[1];

document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? "";
const code = linkCode();
if (code) {
  history.replaceState(null, "", "#keys");
  // A browser that has entered before needs no code, and any other is told below.
  await enter(code).catch(() => {});
}
await beat();
onBeat(() => {
  if (server.lockedOut) {
    fill(
      document.body,
      notice(
        "key",
        "This page needs its link",
        "Open the newest link that mooli console printed. Each link works once.",
      ),
    );
    return;
  }
  if (server.target && !main.isConnected) open();
  if (!server.target)
    fill(document.body, notice("alert", "Waiting for the server", server.trouble));
  showStatus();
});
keepBeating();
addEventListener("hashchange", () => (linkCode() ? location.reload() : showView()));
addEventListener("keydown", (event) => {
  const typing =
    event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  links[Number(event.key) - 1]?.click();
  if (event.key === "/") {
    event.preventDefault();
    main.querySelector("input")?.focus();
  }
});
