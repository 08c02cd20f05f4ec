// Sessions, beside the one that is open. A chat can be carried on here; a primary session can only be read.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as drafts from "../lib/drafts.js";
import { ago, count, dotted, isActive, money, price } from "../lib/format.js";
import { go, link, spawnLink } from "../lib/route.js";
import { composer } from "../parts/composer.js";
import { attempt } from "../parts/dialogs.js";
import { statusOf } from "../parts/forest.js";
import { steer, undelivered, unread } from "../parts/reply.js";
import { transcript } from "../parts/transcript.js";
import { catchUp, plan, turn } from "../parts/turn.js";
import { button, choices, empty, facts, heading, row, showMore, split, statusIcon } from "../parts/widgets.js";

const PAGE = 50;
const TURNS_IN_FULL = 30;
const STREAM_PACE = 200;
const MODES = {
  "Ask before each change": { approval: "confirm" },
  "Change files freely": { sandbox: "workspace-write", approval: "auto" },
  "Read only": { sandbox: "read-only" },
};

export async function load({ id, query }) {
  const list = await api.read("sessions", { archived: query.archived, limit: query.limit ?? PAGE });
  if (!id || id === "new") return { list };
  const session = await api.read(`sessions/${id}`);
  const latest = session.latest_spawn_id;
  if (session.kind === "primary") return { list, session, log: await api.read(`spawns/${latest}/messages`) };
  const recent = session.turns.slice(-TURNS_IN_FULL).map(async ({ spawn_id }) => [spawn_id, await catchUp(spawn_id)]);
  const streams = new Map(await Promise.all(recent));
  const waiting = isActive(session) ? (await api.read(`spawns/${latest}/standing`)).unread : [];
  return { list, session, streams, waiting, pace: isActive(session) ? STREAM_PACE : undefined };
}

export function draw(data, route, overview) {
  const { list, session } = data;
  const rows = list.sessions.map((each) =>
    row({ ...route, id: session?.session_id }, each.session_id, {
      status: statusOf({ ...each, spawn_id: each.latest_spawn_id }, overview),
      title: each.title || "Untitled",
      under: dotted(each.kind, each.model, ago(each.updated_at)),
      side: [price(each.cost_usd, each.unpriced)],
    }),
  );
  const shelves = Object.entries({ Recent: undefined, Archived: "true" }).map(([label, archived]) => ({
    label,
    href: link({ ...route, query: { archived } }),
    current: archived === route.query.archived,
  }));
  const more = list.truncated && showMore(route, rows.length + PAGE);
  const none = route.query.archived
    ? empty("Nothing is archived")
    : empty("No sessions yet", "Chats and primary sessions show up here, wherever they began.");
  return split(route, {
    name: "Sessions",
    place: route.query.archived,
    tools: [choices("Shelf", shelves), button("New chat", newChat, { key: "n" })],
    rows: rows.length ? [rows, more] : none,
    detail: session ? [head(session, overview), data.log ? primary(data) : chat(data, overview)] : start(route),
  });
}

function newChat() {
  // While a row has the focus, no box takes it, and the first words would be taken for keys.
  document.activeElement.blur();
  drafts.fieldOf("new chat")?.focus();
  go({ view: "chat", id: "new" });
}

function start(route) {
  const options = h(
    "div.options",
    h(
      "select",
      { name: "mode", "aria-label": "Permission", "data-draft": "chat mode" },
      Object.keys(MODES).map((name) => h("option", { selected: name === drafts.read("chat mode") }, name)),
    ),
    h("input", {
      name: "model",
      value: drafts.read("chat model"),
      "data-draft": "chat model",
      "aria-label": "Model",
      placeholder: "Model: local, ollama:NAME, api:NAME",
    }),
  );
  const send = async ({ text, mode, model }) => {
    const { session_id } = await api.post("chat", { text, model: model.trim() || null, ...MODES[mode] });
    go({ view: "chat", id: session_id });
  };
  return [
    h("div.scroll", empty("Talk to the worker", "The worker is Meridian's own agent. It reads and edits this project, and can start other agents.")),
    composer({ draft: "new chat", label: "Message", verb: "Send", send, options, focus: route.id === "new" }),
  ];
}

function head(session, overview) {
  const { session_id: id, latest_spawn_id: latest, archived } = session;
  const shelve = () => attempt(() => api.post(`sessions/${id}/archive`, { restore: archived }));
  const stop = () => attempt(() => api.post(`spawns/${latest}/cancel`));
  const actions = [
    session.kind === "chat" && isActive(session) && button("Stop", stop, { steady: true }),
    button(archived ? "Restore" : "Archive", shelve, { steady: true }),
  ];
  const summary = facts({
    Model: session.model,
    Profile: session.agent,
    Length: session.kind === "chat" && count(session.turns.length, "turn"),
    Cost: money(session.cost_usd, session.unpriced),
    Latest: h("a", { href: spawnLink(latest) }, latest),
  });
  const status = statusOf({ ...session, spawn_id: latest }, overview);
  return heading({ id, title: session.title, status, actions }, summary);
}

const thread = (...content) => h("div.scroll.pane.thread", { tabindex: 0, "data-follow": true }, content);

function primary({ log }) {
  const earlier = log.total_messages - log.messages.length;
  const whole = link({ view: "spawns", id: log.spawn_id, tab: "transcript", query: { whole: log.spawn_id } });
  const messages = thread(
    earlier > 0 && h("a.more", { href: whole }, `Show ${count(earlier, "earlier message")}`),
    log.messages.length ? transcript(log.messages) : empty("No transcript is recorded"),
  );
  return [messages, h("p.composer.quiet", "A primary session runs in a terminal. Here you can only read it.")];
}

function chat({ session, streams, waiting }, overview) {
  const latest = session.latest_spawn_id;
  const asked = overview.approvals.filter((each) => each.spawn_id === latest);
  const draft = `chat ${session.session_id}`;
  const steps = streams.get(latest).plan;
  const send = ({ text }) =>
    isActive(session) ? steer(latest, text) : api.post("chat", { text, continue_from: latest });
  return [
    thread(
      session.turns.map((each) => [turn(each, streams.get(each.spawn_id)), undelivered(each.undelivered, draft)]),
      unread(waiting),
      isActive(session) &&
        h(
          "p.working",
          asked.length
            ? [statusIcon("waiting"), "Waiting for your approval, at the top of the page"]
            : [statusIcon(session.status), "Working"],
        ),
    ),
    steps?.length > 0 && plan(steps),
    composer({ draft, label: "Message", verb: "Send", send, focus: isActive(session) }),
  ];
}
