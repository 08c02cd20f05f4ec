// When each spawn waited, and when it ran. Every spawn of the page has a lane, whatever time is shown.

import { h } from "../lib/dom.js";
import { dotted, elapsed, isActive, price, when } from "../lib/format.js";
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
  const all = inTreeOrder(overview.spawns).map(withTimes);
  const ranges = Object.entries(RANGES).map(([label, range]) => ({
    label,
    href: withQuery(route, { range }),
    current: range === route.query.range,
  }));
  const chart = all.length
    ? lanes(
        all,
        span(
          all.filter(({ from, to }) => from <= to),
          route.query.range,
        ),
        overview,
      )
    : empty("Nothing has run yet");
  return h(
    "section.timeline",
    h("div.toolbar", choices("Range", ranges), pager(route, overview)),
    h("div.scroll", { "data-place": `timeline ${route.query.before}` }, chart),
  );
}

function withTimes(spawn) {
  const from = Date.parse(spawn.started_at);
  // Times are stored in whole seconds, and durations more finely.
  const ended = Math.max(Date.parse(spawn.finished_at) || from, from + spawn.duration_secs * SECOND);
  const to = isActive(spawn) ? Math.max(from, Date.now()) : ended;
  const began = spawn.status === "queued" ? to : Math.max(from, Date.parse(spawn.began_at) || from);
  return { ...spawn, from, began, to };
}

/** By default, the latest stretch of work: back to the first pause of an hour. */
function span(spawns, range) {
  if (!spawns.length) return [Date.now() - MINUTE, Date.now()];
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
    const bar = (kind, from, to) =>
      to >= start && h("span.bar", { key: kind, class: kind, style: { "--from": at(from), "--to": at(to) } });
    const bars = [
      (status === "queued" || spawn.began - spawn.from > 2 * SECOND) && bar("queued", spawn.from, spawn.began),
      status !== "queued" && bar(status, spawn.began, spawn.to),
      !(spawn.to >= start) && h("span.earlier", `← ${when(spawn.finished_at ?? spawn.started_at)}`),
    ];
    return h(
      "a.lane",
      { key: spawn.spawn_id, href: spawnLink(spawn.spawn_id), "data-row": true, style: { "--depth": spawn.depth } },
      h("span.lane-name", statusIcon(status), h("span.id", spawn.spawn_id), h("span", spawn.work_title)),
      h("span.track", { title: when(spawn.started_at) }, bars),
      h("span.lane-side", dotted(price(spawn.cost_usd, spawn.unpriced), elapsed(spawn))),
    );
  };
  const axis = h(
    "div.axis",
    { "aria-hidden": true },
    h("span.from", `From ${when(start)}`),
    h("span.track", ticks(start, end).map(tick)),
  );
  return h("div.lanes", axis, spawns.map(lane));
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
