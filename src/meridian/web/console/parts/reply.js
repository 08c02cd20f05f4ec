// What a person can say to a spawn: steer it while it runs, answer its question, or give it a further task.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as drafts from "../lib/drafts.js";
import { isActive } from "../lib/format.js";
import { openSpawn } from "../lib/route.js";
import * as comments from "./comments.js";
import { composer } from "./composer.js";
import { button, callout } from "./widgets.js";

const WAYS = {
  steer: { label: (id) => `Steer ${id}`, verb: "Send", noun: "a message", send: steer },
  answer: { label: (id) => `Answer ${id}`, verb: "Answer", noun: "the answer", send: (id, text) => goOn(`spawns/${id}/answer`, { text }) },
  continue: {
    label: (id) => `Give ${id} a further task`,
    verb: "Continue", noun: "a further task",
    send: (id, prompt) => goOn(`spawns/${id}/continue`, { prompt }),
  },
};

export async function steer(id, text) {
  const { status } = await api.post(`spawns/${id}/messages`, { text });
  if (status === "refused")
    throw new Error(`${id} takes no messages now, so yours was not sent. It is still in the box.`);
}

async function goOn(path, body) {
  const from = location.hash;
  const { spawn_id, continues } = await api.post(path, body);
  if (location.hash === from) openSpawn(spawn_id);
  return continues ? `${spawn_id} goes on with ${continues}.` : `Started ${spawn_id}.`;
}

/** The key of `WAYS` that applies to a spawn now, if any does. */
export function wayOf(spawn) {
  if (spawn.kind === "primary" || spawn.kind === "mission") return null;
  if (isActive(spawn)) return spawn.kind === "child" || spawn.kind === "chat" ? "steer" : null;
  if (spawn.continued_by || spawn.dealt_with === "answered") return null;
  if (spawn.question && spawn.dealt_with !== "discarded") return "answer";
  return spawn.kind === "chat" || spawn.mission_id ? null : "continue";
}

export function replyBox(spawn) {
  const [id, way] = [spawn.spawn_id, wayOf(spawn)];
  const isBegun = (other) => drafts.read(`${other} ${id}`) || document.activeElement.dataset.draft === `${other} ${id}`;
  const late = Object.keys(WAYS).find((other) => other !== way && isBegun(other));
  const work = comments.workOf(spawn);
  const attached = comments.on(work);
  if (late) return tooLate(spawn, late, way);
  if (!way) return comments.unsent(attached, spawn.branch && spawn.continued_by);
  const send = ({ text }) =>
    comments.sendWith(work, text, "Comments on lines of your change:", (message) => WAYS[way].send(id, message));
  const { label, verb } = WAYS[way];
  const summary = attached.length > 0 && comments.summary(attached, "will be sent, as one message");
  return composer({ draft: `${way} ${id}`, label: label(id), verb, send, attached: summary });
}

/** A message that was begun before the spawn moved on. It stays in its box until the person says what it is for. */
function tooLate(spawn, late, way) {
  const id = spawn.spawn_id;
  const draft = `${late} ${id}`;
  const next = spawn.continued_by;
  const moveTo = (other) => {
    if (other) drafts.append(other, drafts.read(draft));
    drafts.replace(draft, "");
    document.activeElement.blur();
    api.redraw();
  };
  const passOn = () => {
    moveTo(`continue ${next}`);
    openSpawn(next);
  };
  const cause = next ? `${next} went on with ${id}` : `${id} ${isActive(spawn) ? "is still at work" : "has ended"}`;
  const options = h(
    "div.options",
    h("span.waiting.toned", `${cause}, so this box sends nothing.`),
    way && button(`Make it ${WAYS[way].noun}`, () => moveTo(`${way} ${id}`)),
    next && button(`Take it to ${next}`, passOn),
    button("Clear it", () => moveTo(null), { steady: true }),
  );
  return composer({ draft, label: WAYS[late].label(id), options });
}

/** Messages that were sent, and that the agent has yet to read. */
export function unread(texts) {
  return texts.map((text) => h("div.said.user.unread", text, h("span.quiet.note", "Sent; not read yet")));
}

/** Messages that the agent never read. Each can be put back into the box that has the draft `draft`. */
export function undelivered(texts, draft) {
  const putBack = (text) => () => {
    drafts.append(draft, text);
    drafts.fieldOf(draft)?.focus();
  };
  const one = (text) => [h("p", text), draft && button("Put it back in the box", putBack(text))];
  return texts.length > 0 && callout("waiting", "Messages not delivered", texts.map(one));
}
