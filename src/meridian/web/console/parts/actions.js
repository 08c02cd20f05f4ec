// Start, cancel and resume spawns and missions.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { money } from "../lib/format.js";
import { go } from "../lib/route.js";
import { ask, dollarsField, field, numberField, tick } from "./dialogs.js";
import { button } from "./widgets.js";

const task = (name, label) => field(label, h("textarea", { name, rows: 5, required: true, autofocus: true }));
const model = () => field("Model", h("input", { name: "model", placeholder: "The default" }));
const check = () => field("A command that must pass", h("input.mono", { name: "checks", placeholder: "pytest -q" }));

const tokensField = (properties) => numberField("Limit in tokens", "max_tokens", { min: 1, placeholder: "No limit", ...properties });
const budget = () => h("div.pair", dollarsField(), tokensField());

export function newSpawn() {
  const profile = h("datalist", { id: "profiles" });
  // The dialog does not wait for the names, or the first words of the task would be taken for keys.
  api.read("agents").then(
    ({ agents }) => profile.append(...agents.map(({ name }) => h("option", name))),
    () => {},
  );
  const who = h(
    "div.pair",
    model(),
    field("Profile", h("input", { name: "agent", list: "profiles", placeholder: "The default" })),
  );
  const isolate = tick("Work in a worktree of its own, to merge later", { name: "worktree" });
  ask({
    title: "New spawn",
    body: [task("prompt", "Task"), who, profile, check(), budget(), isolate],
    verb: "Start",
    draft: "new spawn",
    async act(values) {
      const { spawn_id } = await api.post("spawns", { ...values, worktree: "worktree" in values });
      go({ view: "spawns", id: spawn_id });
      return `Started ${spawn_id}.`;
    },
  });
}

export function newMission() {
  ask({
    title: "New mission",
    body: [task("goal", "Goal, from which a planner writes the tasks"), h("div.pair", model(), check()), budget()],
    verb: "Start",
    draft: "new mission",
    async act(values) {
      const { mission_id } = await api.post("missions", values);
      go({ view: "missions", id: mission_id });
      return `Started ${mission_id}.`;
    },
  });
}

/** `collection` is "spawns" or "missions". */
export function cancelButton(collection, id) {
  const question = () => ({
    title: `Cancel ${id}?`,
    body: h("p", "It stops, with everything that it started. The files that it has changed stay as they are."),
    verb: `Cancel ${id}`,
    danger: true,
    async act() {
      const { status } = await api.post(`${collection}/${id}/cancel`);
      return status === "cancelled" ? `Cancelled ${id}.` : `${id} had already ${status}.`;
    },
  });
  return button("Cancel", () => ask(question()), { key: "x" });
}

/** `limits` has the plan's `max_cost` and `max_tokens`. One that is spent is offered at twice what was used. */
export function resumeButton(mission, limits) {
  const id = mission.mission_id;
  const offer = (name, used) => ({
    value: limits[name] && used >= limits[name] ? Number((2 * used).toFixed(6)) : limits[name],
    placeholder: limits[name] ? `As it is: ${limits[name]}` : "No limit",
  });
  const question = () => ({
    title: `Resume ${id}?`,
    body: [
      h("p", "The tasks that are not merged are tried again."),
      h(
        "p.quiet",
        `It has used ${money(mission.cost_usd, mission.unpriced) || "$0.00"} and ${mission.tokens.toLocaleString("en")} tokens. The limits include that.`,
      ),
      h(
        "div.pair",
        dollarsField(offer("max_cost", mission.cost_usd)),
        tokensField(offer("max_tokens", mission.tokens)),
      ),
    ],
    verb: `Resume ${id}`,
    draft: `resume ${id}`,
    async act(values) {
      const changed = Object.entries(values)
        .filter(([name, value]) => value !== limits[name]);
      const { status } = await api.post(`missions/${id}/resume`, Object.fromEntries(changed));
      return status === "running" ? `Resumed ${id}.` : `${id} has nothing left to do.`;
    },
  });
  return button("Resume", () => ask(question()), { kind: "primary" });
}
