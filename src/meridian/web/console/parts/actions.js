// What a person can do to spawns and missions.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { go } from "../lib/route.js";
import { ask, field } from "./dialogs.js";
import { button } from "./widgets.js";

const task = (name, label) => field(label, h("textarea", { name, rows: 5, required: true }));
const model = () => field("Model", h("input", { name: "model", placeholder: "The default" }));
const check = () => field("A command that must pass", h("input.mono", { name: "checks", placeholder: "pytest -q" }));

export async function newSpawn() {
  const { agents } = await api.read("agents").catch(() => ({ agents: [] }));
  const profiles = [h("option", { value: "" }, "The default"), agents.map(({ name }) => h("option", name))];
  const isolate = h("label.tick", h("input", { type: "checkbox", name: "worktree" }), "Work in a worktree of its own");
  const who = h("div.pair", model(), field("Profile", h("select", { name: "agent" }, profiles)));
  ask({
    title: "New spawn",
    body: [task("prompt", "Task"), who, check(), isolate],
    verb: "Start",
    async act(values) {
      const { spawn_id, warning } = await api.post("spawns", { ...values, worktree: "worktree" in values });
      go({ view: "spawns", id: spawn_id });
      return `Started ${spawn_id}. ${warning ?? ""}`;
    },
  });
}

export function newMission() {
  ask({
    title: "New mission",
    body: [task("goal", "Goal, from which a planner writes the tasks"), h("div.pair", model(), check())],
    verb: "Start",
    async act(values) {
      const { mission_id } = await api.post("missions", values);
      go({ view: "missions", id: mission_id });
      return `Started ${mission_id}.`;
    },
  });
}

/** `collection` is "spawns" or "missions". */
export function cancelButton(collection, id) {
  const question = {
    title: `Cancel ${id}?`,
    body: h("p", "It stops, with everything that it started. The files that it has changed stay as they are."),
    verb: `Cancel ${id}`,
    danger: true,
    async act() {
      const { status } = await api.post(`${collection}/${id}/cancel`);
      return status === "cancelled" ? `Cancelled ${id}.` : `${id} had already ${status}.`;
    },
  };
  return button("Cancel", () => ask(question), { key: "x" });
}

export function mergeButton(collection, id, { branch, status }) {
  const question = {
    title: `Merge ${id}?`,
    body: [
      h("p", h("code", branch), " goes into the current branch, if the checks pass on the merged result."),
      status !== "succeeded" && h("p.complaint", `${id} did not succeed, so its work may be unfinished.`),
    ],
    verb: `Merge ${id}`,
    async act() {
      const { status, target, commit, checks } = await api.post(`${collection}/${id}/merge`);
      if (status !== "merged") return `Nothing to merge: ${target} already has the work of ${id}.`;
      const checked = checks.length ? `; ${count(checks.length, "check")} passed` : "";
      return `Merged ${id} into ${target} as ${commit.slice(0, 10)}${checked}.`;
    },
  };
  return button("Merge", () => ask(question), { key: "m", kind: status === "succeeded" && "primary" });
}

export async function steer(id, text) {
  const { status, detail } = await api.post(`spawns/${id}/messages`, { text });
  if (status === "refused") throw new Error(detail);
  return `Message ${status}. ${detail}`;
}
