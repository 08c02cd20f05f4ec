// Missions, beside the one that is chosen.

import * as api from "../lib/api.js";
import { h } from "../lib/dom.js";
import { newMission } from "../parts/actions.js";
import { button, empty, problem, row, showMore, split } from "../parts/widgets.js";
import * as mission from "./mission.js";

const PAGE = 20;

export async function load(route) {
  const chosen = route.id && mission.load(route).catch((error) => error);
  return { list: await api.read("missions", { limit: route.query.limit ?? PAGE }), chosen: await chosen };
}

export function draw({ list, chosen }, route) {
  const inList = { ...route, query: { limit: route.query.limit } };
  const rows = list.missions.map((each) =>
    row(inList, each.mission_id, {
      status: mission.missionStatus(each),
      title: each.goal,
      under: h("progress", { value: each.merged, max: each.total || 1, "aria-label": "Tasks merged" }),
      side: [`${each.merged}/${each.total}`],
    }),
  );
  const welcome = empty("Many tasks, one branch", "Choose a mission to see its tasks, its graph and its diff.");
  return split(route, {
    name: "Missions",
    tools: [h("h2", "Missions"), button("New mission", newMission, { key: "n" })],
    rows: rows.length
      ? [rows, list.truncated && showMore(route, rows.length + PAGE)]
      : empty("No missions yet", "New mission has a planner split a goal into tasks."),
    detail: chosen instanceof Error ? problem(chosen) : chosen ? mission.draw(chosen, route) : welcome,
  });
}
