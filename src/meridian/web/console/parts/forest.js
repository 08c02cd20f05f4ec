// The overview's rows as trees, and the links that page through them.

import { h } from "../lib/dom.js";
import { isActive } from "../lib/format.js";
import { withQuery } from "../lib/route.js";

export const PAGE = 100;

/** Each spawn with its `depth`, parents before children. Trees with something going on come first. */
export function inTreeOrder(spawns) {
  const number = (id) => Number(id.slice(1));
  const known = new Set(spawns.map((spawn) => spawn.spawn_id));
  const above = ({ parent_id, spawn_id }) => known.has(parent_id) && number(parent_id) < number(spawn_id) && parent_id;
  const children = Map.groupBy(spawns, above);
  const walk = (spawn, depth) => [
    { ...spawn, depth },
    ...(children.get(spawn.spawn_id) ?? []).toReversed().flatMap((child) => walk(child, depth + 1)),
  ];
  const trees = (children.get(false) ?? []).map((root) => walk(root, 0));
  return trees.sort((a, b) => b.some(isActive) - a.some(isActive)).flat();
}

export function pager(route, overview) {
  const newest = route.query.before && h("a", { href: withQuery(route, { before: null }) }, "← Newest");
  const older =
    overview.older && h("a", { href: withQuery(route, { before: overview.older }), rel: "next" }, "Older →");
  return (newest || older) && h("nav.pager", { "aria-label": "Pages" }, newest, older);
}

export function statusOf(spawn, overview) {
  if (spawn.failure_reason === "blocked") return "blocked";
  return overview.approvals.some((each) => each.spawn_id === spawn.spawn_id) ? "waiting" : spawn.status;
}

/** What has become of an ended spawn, if anything has. */
export function fateOf({ dealt_with, continued_by }) {
  if (dealt_with === "merged" || dealt_with === "discarded") return dealt_with;
  return continued_by ? `continued by ${continued_by}` : dealt_with;
}
