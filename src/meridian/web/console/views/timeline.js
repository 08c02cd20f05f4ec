// When each spawn ran.

import { h } from "../lib/dom.js";
import { dotted, elapsed, isActive, money } from "../lib/format.js";
import { spawnLink, withQuery } from "../lib/route.js";
import { inTreeOrder, PAGE, pager, statusOf } from "../parts/forest.js";
import { choices, empty, statusIcon } from "../parts/widgets.js";

const [SECOND, MINUTE, HOUR, DAY] = [1e3, 6e4, 36e5, 864e5];
const RANGES = { Latest: undefined, "15 min": "15", Hour: "60", Day: "1440", All: "all" };
const STEPS = [
  ...[SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((number) => number * unit)),
  ...[1, 2, 3, 6, 12].map((number) => number * HOUR),
];
const MOST_TICKS = 10;

export const filter = ({ query }) => ({ limit: PAGE, before: query.before });

export const load = async () => ({});

export function draw(_, route, overview) {
  const all = inTreeOrder(overview.spawns).map(withTimes).filter(({ from, to }) => from <= to);
  const ranges = Object.entries(RANGES).map(([label, range]) => ({
    label,
    href: withQuery(route, { range }),
    current: range === route.query.range,
  }));
  const chart = all.length ? lanes(all, span(all, route.query.range), overview) : empty("Nothing has run yet");
  return h("section.timeline", h("div.toolbar", choices("Range", ranges), pager(route, overview)), h("div.scroll", chart));
}

function withTimes(spawn) {
  const from = Date.parse(spawn.started_at);
  // Times are stored in whole seconds, and durations more finely.
  const ended = Math.max(Date.parse(spawn.finished_at) || from, from + spawn.duration_secs * SECOND);
  return { ...spawn, from, to: isActive(spawn) ? Math.max(from, Date.now()) : ended };
}

/** By default, the latest stretch of work: back to the first pause of an hour. */
function span(spawns, range) {
  const end = Math.max(...spawns.map((each) => each.to));
  if (Number(range) > 0) return [end - range * MINUTE, end];
  let start = end - 10 * SECOND;
  for (const { from, to } of spawns.toSorted((a, b) => b.to - a.to)) {
    if (range === "all" || to > start - HOUR) start = Math.min(start, from);
  }
  return [start, end];
}

function lanes(spawns, [start, end], overview) {
  const at = (time) => `${(100 * (Math.max(time, start) - start)) / (end - start)}%`;
  const tick = ({ time, label }) => h("span.tick-mark", { key: time, style: { left: at(time) } }, h("span", label));
  const lane = (spawn) => {
    const status = statusOf(spawn, overview);
    const bar = h("span.bar", { class: status, style: { "--from": at(spawn.from), "--to": at(spawn.to) } });
    return h(
      "a.lane",
      { key: spawn.spawn_id, href: spawnLink(spawn.spawn_id), "data-row": true, style: { "--depth": spawn.depth } },
      h("span.lane-name", statusIcon(status), h("span.id", spawn.spawn_id), h("span", spawn.title)),
      h("span.track", bar),
      h("span.lane-side", dotted(money(spawn.cost_usd, spawn.unpriced), elapsed(spawn))),
    );
  };
  const axis = h("div.axis", { "aria-hidden": true }, h("span"), h("span.track", ticks(start, end).map(tick)));
  return h("div.lanes", axis, spawns.filter((each) => each.to >= start).map(lane));
}

function ticks(start, end) {
  const least = (end - start) / MOST_TICKS;
  const step = STEPS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
  const zone = new Date(start).getTimezoneOffset() * MINUTE;
  const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...(step < MINUTE && { second: "2-digit" }) };
  const found = [];
  for (let time = Math.ceil((start - zone) / step) * step + zone; time <= end; time += step) {
    const style = step >= DAY || (time - zone) % DAY === 0 ? { month: "short", day: "numeric" } : clock;
    found.push({ time, label: new Date(time).toLocaleString(undefined, style) });
  }
  return found;
}
